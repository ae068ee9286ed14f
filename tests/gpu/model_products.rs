//! Scales, 4-bit weights and groups on a GPU, and the epilogues of the built-in kernels.

use crate::common::{Run, Sandbox, cases};

const EDGES: &str = include_str!("../../jobs/model-edges.yaml");

/// Each job has rows that pass. No row is skipped for another reason than one of `reasons`.
fn assert_all_pass(run: &Run, reasons: &[&str]) {
    for row in &run.rows {
        let is_excused = row["status"] == "skipped" && reasons.iter().any(|it| row["message"].contains(it));
        assert!(row["status"] == "pass" || is_excused, "{row:?}");
    }
    let passes = |job: &String| run.rows.iter().any(|row| row["job"] == *job && row["status"] == "pass");
    assert!(run.rows.iter().all(|row| passes(&row["job"])), "{run}");
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn the_built_in_kernels_are_right_on_the_edges_of_every_form() {
    let run = Sandbox::new().run_job(EDGES, &[]).exits(0);
    assert_all_pass(&run, &["k must be even", " has no ", "is not defined for i8", "does not suit"]);
}

#[test]
#[ignore = "needs a GPU from sm_80 on"]
fn weights_and_epilogues_are_right_as_an_a100() {
    let options = ["--arch", "sm_80", "--only", "job=weight-sizes", "--only", "job=epilogue-sizes"];
    assert_all_pass(&Sandbox::new().run_job(EDGES, &options).exits(0), &["k must be even"]);
}

#[test]
#[ignore = "needs a GPU from sm_80 on, and nvcc"]
fn kernels_and_launchers_get_the_tensors_that_they_name_and_their_faults_are_named() {
    let run = cases::run(&cases::sandbox(), "quantized.yaml", &[]).exits(1);
    for row in &run.rows {
        let expected = match row["job"].split(' ').next().unwrap() {
            status @ ("pass" | "skipped") => [status, ""],
            diagnosis => ["fail", diagnosis],
        };
        assert_eq!([&row["status"], &row["diagnosis"]], expected, "{row:?}");
    }
}

#[test]
#[ignore = "needs a Hopper GPU, and PyTorch"]
fn cublaslt_and_torch_pass_with_the_scales_weights_and_groups_that_they_have() {
    let job = "defaults: {sizes: 80x384x512, transposes: nt, epilogue: [none, bias+relu], backends: torch, timing: {warmup: 0, samples: 2}}
jobs:
  - {name: scales, precisions: e4m3, scales: [tensor, row, block], backends: [cublaslt, torch]}
  - {name: columns, precisions: e4m3, scales: [tensor, row, block], layouts: col, transposes: tn, epilogue: none, backends: cublaslt}
  - {name: weights, precisions: bf16, weights: [i4, u4/32]}
  - {name: groups, precisions: bf16, groups: [4, 0+73+0+7]}
  - {name: scaled-groups, precisions: e4m3, scales: row, groups: 16+48+16}";
    assert_all_pass(&Sandbox::new().run_job(job, &[]).exits(0), &[]);
}

#[test]
#[ignore = "needs a Hopper GPU and compute-sanitizer"]
fn the_sanitizer_finds_nothing_in_the_loads_of_scales_weights_and_groups() {
    let run = Sandbox::new().run_job(include_str!("../cases/model-sanitize.yaml"), &["--sanitize"]).exits(0);
    assert_all_pass(&run, &[]);
    assert_eq!(run.column("caveats"), [""; 7], "{run}");
}
