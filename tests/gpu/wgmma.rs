//! The schedules, loaders and stores of `cuda-wgmma`. jobs/edges.yaml checks their results on ragged sizes.

use crate::common::Sandbox;

const ONCE: &str = "timing: {samples: 1, warmup: 0}";

#[test]
#[ignore = "needs a Hopper GPU"]
fn shared_tiles_give_the_same_bits_in_every_run() {
    // The first size has whole waves before the shared one. The second also gives each wave a launch of its own.
    let job = |name| {
        format!(
            "{{name: {name}, sizes: [1500x1600x1000, 900x2500x19400, 100x200x3000], precisions: [bf16, e4m3], output: f32,
               transposes: nt, {ONCE}, backends: [{{name: cuda-wgmma, tiles: 128, params: [
                 {{STREAM_PARTS: [2, 6], CLUSTER_PARTS: 1, CLUSTER: [1, 2]}}, {{STREAM_PARTS: 1, CLUSTER_PARTS: 3, CLUSTER: 1}}]}}]}}"
        )
    };
    let run = Sandbox::new().run_job(&format!("jobs: [{}, {}]", job("first"), job("second")), &[]).exits(0);
    assert_eq!(run.column("status"), ["pass"; 60]);
    assert!(run.column("kernel").iter().all(|it| it.contains("stream-K") || it.contains("cluster split-K")), "{run}");
    let errors = run.column("sum_abs_error");
    assert_eq!(errors[..30], errors[30..]);
}

#[test]
#[ignore = "needs a Hopper GPU and compute-sanitizer"]
fn the_sanitizer_finds_nothing_in_any_schedule_loader_or_store() {
    let job = include_str!("../cases/wgmma.yaml");
    let run = Sandbox::new().run_job(job, &["--sanitize"]).exits(0);
    assert_eq!(run.column("status"), ["pass"; 8], "{run}");
    assert_eq!(run.column("caveats"), [""; 8], "{run}");
}
