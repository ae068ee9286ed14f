//! The built-in GPU backends.

use std::process::Command;

use crate::common::{JOB, OUT, Row, Run, Sandbox, binary, block_matrix, number, read_csv};

const EDGES: &str = include_str!("../../jobs/edges.yaml");
const OWN: [&str; 3] = ["cuda-naive", "cuda-tiled", "cuda-simt"];
const TENSOR: [&str; 3] = ["cuda-mma", "cuda-wgmma", "cuda-auto"];

fn passes(rows: &[Row], backend: &str) -> usize {
    rows.iter().filter(|row| row["backend"] == backend && row["status"] == "pass").count()
}

fn only(column: &str, values: &[&str]) -> Vec<String> {
    values.iter().map(|value| format!("--only={column}={value}")).collect()
}

/// Runs a job's points of these backends. Each has rows that pass, and the rest are skipped with a reason.
fn run_on(job: &str, backends: &[&str]) -> Run {
    let options = only("backend", backends);
    let run = Sandbox::new().run_job(job, &options.iter().map(String::as_str).collect::<Vec<_>>()).exits(0);
    backends.iter().for_each(|backend| assert!(passes(&run.rows, backend) > 0, "{backend}{run}"));
    assert!(run.rows.iter().all(|row| row["status"] == "pass" || !row["message"].is_empty()));
    run
}

#[test]
#[ignore = "needs a GPU"]
fn the_plain_backends_are_right_on_the_edges() {
    run_on(EDGES, &OWN);
}

#[test]
#[ignore = "needs a GPU"]
fn cublas_and_cublaslt_are_right_on_the_edges() {
    run_on(EDGES, &["cublas", "cublaslt"]);
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn the_tensor_core_backends_are_right_on_the_edges() {
    let run = run_on(EDGES, &TENSOR);
    assert!(
        ["repack", ", split-K", "cluster split-K", "stream-K", "cluster 2", "swap-AB", "cp.async"]
            .iter()
            .all(|way| run.column("kernel").iter().any(|kernel| kernel.contains(way)))
    );
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn split_is_right_on_the_edges() {
    run_on(EDGES, &["cuda-split"]);
}

#[test]
#[ignore = "needs a GPU"]
fn the_classic_jobs_pass() {
    run_on(include_str!("../../jobs/complex-tiled.yaml"), &["cuda-tiled"]);
    run_on(include_str!("../../jobs/sgemm-vs-cpu.yaml"), &["cpu-simd", "cublas"]);
    run_on(include_str!("../../jobs/large-naive.yaml"), &["cuda-naive", "cuda-tiled"]);
}

#[test]
#[ignore = "needs a GPU"]
fn the_block_matrix_has_its_exact_product() {
    block_matrix::assert_exact(&["cuda-tiled", "cuda-simt", "cublas"]);
}

#[test]
#[ignore = "needs a GPU with 12 GiB"]
fn offsets_beyond_31_bits_and_grids_beyond_65535_are_right() {
    let job = "{sizes: [46341x46341x8, 2000000x8x8, 8x2000000x8], timing: {samples: 1, warmup: 0},
                backends: [cuda-naive, cuda-tiled, cuda-simt, cublas]}";
    let run = Sandbox::new().run_job(job, &[]).exits(0);
    assert_eq!(run.column("status"), ["pass"; 12]);
    assert!(number(&run.rows[0], "checked_pct") < 1.0);
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn tensor_core_kernels_are_right_beyond_31_bits_and_on_long_positive_sums() {
    let job = "{defaults: {timing: {samples: 1, warmup: 0}}, jobs: [
        {sizes: [46341x46341x8, 2000000x8x8], precisions: bf16, backends: [cuda-mma, cuda-wgmma]},
        {sizes: 128x256x65536, precisions: [bf16, tf32, e4m3, e5m2], output: f32, inputs: [uniform 0..10, wide], backends: cuda-wgmma}]}";
    assert_eq!(Sandbox::new().run_job(job, &[]).exits(0).column("status"), ["pass"; 12]);
}

#[test]
#[ignore = "needs a GPU with 12 GiB"]
fn more_blocks_than_one_grid_holds_are_all_launched() {
    let job = "{sizes: 46341x46341x1, precisions: f16, tiles: 1, backends: cuda-tiled, timeout: 2min, timing: {samples: 1, warmup: 0}}";
    assert_eq!(Sandbox::new().run_job(job, &[]).exits(0).column("status"), ["pass"]);
}

#[test]
#[ignore = "needs a GPU from sm_89 on"]
fn tensor_cores_stay_within_their_bounds_on_long_sums() {
    let job = "{sizes: [256x256x16, 256x256x256, 256x256x65536], precisions: [f64, f32, tf32, f16, bf16, e4m3, i8],
                output: f32, layouts: col, transposes: tn, inputs: [normal, uniform 0..10, wide, ones],
                backends: cublas, timing: {samples: 1, warmup: 0}}";
    assert_eq!(Sandbox::new().run_job(job, &[]).exits(0).column("status"), ["pass"; 84]);
}

#[test]
#[ignore = "needs a GPU"]
fn f32_stays_f32_whatever_the_environment_says() {
    let sandbox = Sandbox::new().env("NVIDIA_TF32_OVERRIDE", "1").env("CUBLAS_EMULATE_SINGLE_PRECISION", "1");
    let run = sandbox.run_job("{sizes: 1024, backends: cublas}", &[]).exits(0);
    assert!(number(&run.rows[0], "rel_l2_error") < 2e-6);
}

#[test]
#[ignore = "needs a GPU"]
fn what_does_not_fit_is_skipped_with_the_numbers() {
    let job = "jobs: [{sizes: 64, tiles: [64, 32x32x4096], backends: cuda-tiled}, {sizes: 1000000, backends: cublas}]";
    let run = Sandbox::new().run_job(job, &[]).exits(3);
    for (message, words) in run.column("message").iter().zip(["4096 threads", "of shared memory", "10.91 TiB"]) {
        assert!(message.contains(words), "{message}");
    }
}

#[test]
#[ignore = "needs a GPU and compute-sanitizer"]
fn the_sanitizer_finds_nothing_in_the_projects_kernels() {
    let sandbox = Sandbox::new();
    let edges = [only("backend", &OWN), only("layout", &["row"]), only("precision", &["f32", "cf32", "f16"])].concat();
    // Watching every shared access is slow, so racecheck gets few blocks, with several steps of k each.
    let races = "{sizes: [1x2x3, 67x35x70, 132x68x40], precisions: [f32, cf32], transposes: [nn, tt], timeout: 1min,
                  timing: {samples: 1, warmup: 0, cache: hot},
                  backends: [cuda-naive, {name: cuda-tiled, tiles: [7, 16]}, {name: cuda-simt, tiles: [8, 32x32x16, 128x128x8]}]}";
    for (tool, job, options) in [("racecheck", races, vec![]), ("memcheck", EDGES, edges)] {
        // This fills the compile cache, since the sanitizer may crash if it has many compilers to follow.
        sandbox.run_job(job, &options.iter().map(String::as_str).collect::<Vec<_>>()).exits(0);
        let output = Command::new("compute-sanitizer")
            .args(["--tool", tool, "--target-processes", "all", "--error-exitcode", "99"])
            .args([binary(), sandbox.path(JOB), "--out".into(), sandbox.path(OUT), "--force".into(), "-q".into()])
            .args(&options)
            .env("RUNNER_CACHE_DIR", sandbox.path("cache"))
            .output()
            .unwrap();
        let printed = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && printed.contains(" 0 errors") | printed.contains("(0 errors"), "{printed}");
        let rows = read_csv(&sandbox.path(OUT));
        println!("{tool}: {:?} points\n{printed}", OWN.map(|backend| passes(&rows, backend)));
        assert!(OWN.iter().all(|backend| passes(&rows, backend) > 0));
    }
}
