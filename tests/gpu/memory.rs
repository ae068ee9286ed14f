//! In place, in panels and split, on a real GPU.

use crate::common::{Run, Sandbox, number};

const ONCE: &str = "timing: {samples: 1, warmup: 0}";

#[track_caller]
fn assert_passes_within_its_limit(run: &Run) {
    for row in &run.rows {
        assert!(row["status"] == "pass" && number(row, "device_bytes") <= number(row, "memory_limit"), "{row:?}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn in_place_is_right_at_sizes_where_one_buffer_for_a_and_c_would_not_be() {
    let job = "{sizes: [1, 64, 333x130x130], precisions: [f32, f16], layouts: [row, col], batch: [1, 3], pad: [0, 1],
                in_place: true, memory_limit: 1GiB, backends: [cublas, cuda-auto], timing: {samples: 2, warmup: 0}}";
    assert_passes_within_its_limit(&Sandbox::new().run_job(job, &[]).exits(0));
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_that_writes_beside_its_panel_fails_in_place() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.cu",
        "__global__ void k(int n, const float *a, const float *b, float *c) {
        float sum = 0; for (int l = 0; l < n; l++) sum += a[blockIdx.x * n + l] * b[l * n + threadIdx.x];
        c[blockIdx.x * n + threadIdx.x] = sum; if (STRAY) c[-1] = 0; }",
    );
    let job = "{kernels: {k: {source: k.cu, entry: k, args: [n, a, b, c], params: {STRAY: [0, 1]}, block: n, grid: m}},
                sizes: 64, in_place: true, backends: k}";
    assert_eq!(sandbox.run_job(job, &[]).exits(1).column("diagnosis"), ["", "out-of-bounds"]);
}

#[test]
#[ignore = "needs a GPU"]
fn under_461_mib_8000_passes_streamed_and_6500_in_place() {
    let job = format!(
        "{{defaults: {{memory_limit: 461MiB, backends: [cublas, cuda-auto], {ONCE}}},
           jobs: [{{sizes: 8000, streamed: true}}, {{sizes: 6500, in_place: true}}]}}"
    );
    let run = Sandbox::new().run_job(&job, &[]).exits(0);
    assert_passes_within_its_limit(&run);
    assert!(number(&run.rows[0], "panels") > 1.0 && run.rows[3]["panels"].is_empty());
    println!("{:?}", ["gflops", "panels", "device_bytes", "kernel", "message"].map(|name| run.column(name)));
}

#[test]
#[ignore = "needs a GPU from sm_80 on"]
fn panels_are_right_in_every_form() {
    let job = format!(
        "{{sizes: 700x900x300, precisions: [f32, bf16], layouts: [row, col], transposes: [nn, tt], beta: [0, 2], batch: 2,
           streamed: true, memory_limit: 1500KB, backends: [cuda-auto, cuda-tiled], {ONCE}}}"
    );
    assert_passes_within_its_limit(&Sandbox::new().run_job(&job, &[]).exits(0));
}

#[test]
#[ignore = "needs a GPU"]
fn two_workers_on_one_gpu_share_a_product() {
    let job = include_str!("../../jobs/dual-gpu.yaml");
    for (devices, workers) in [("0,0", 2), ("0", 1)] {
        let run = Sandbox::new().run_job(job, &["--devices", devices]).exits(0);
        assert_passes_within_its_limit(&run);
        assert!(
            run.rows.iter().all(|row| row["kernel"].split(" + ").count() == workers && row["checked_pct"] == "100")
        );
        println!("{:?}", ["gflops", "panels", "kernel", "message"].map(|name| run.column(name)));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_probe_finds_most_of_the_free_memory() {
    let run = Sandbox::new().run(&["devices", "--probe-memory"]).exits(0);
    let line = run.stdout.lines().find(|line| line.trim_start().starts_with("f32 ")).unwrap();
    let sides: Vec<f64> = line.split_whitespace().skip(1).map(|side| side.parse().unwrap()).collect();
    assert!(sides[0] > 1000.0 && (sides[1] / sides[0] - 1.5f64.sqrt()).abs() < 0.02, "{run}");
    println!("{}", run.stdout);
}
