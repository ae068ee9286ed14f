//! `runner devices`, and NVIDIA drivers that are old or broken.

use std::process::Command;

use crate::rig::{ROOMY, Rig};
use crate::{quick, sandbox};

const RECENT: &str = "int cuDriverGetVersion(int *version) { *version = 12080; return 0; }\n";

/// With a libcuda.so.1 built from `source`, the CPU's row passes and the GPU's are skipped for `reason`.
#[track_caller]
fn assert_survives(source: &str, reason: &str) {
    let sandbox = sandbox();
    sandbox.write("driver.c", source);
    let folder = sandbox.path("");
    let built =
        Command::new("cc").args(["-shared", "-fPIC", "driver.c", "-o", "libcuda.so.1"]).current_dir(&folder).status();
    assert!(built.unwrap().success());
    let sandbox = sandbox.env("LD_LIBRARY_PATH", folder);

    let run = sandbox.run_job(&quick("sizes: 8\nbackends: [cpu-naive, cuda-naive, cuda-tiled, cublas]"), &[]).exits(0);
    assert_eq!(run.column("status"), ["pass", "skipped", "skipped", "skipped"]);
    assert!(run.rows[1..].iter().all(|row| row["message"].contains(reason)), "{run}");
    assert_eq!(run.stderr.lines().filter(|line| line.contains(reason)).count(), 1, "{run}");

    let devices = sandbox.run(&["devices"]).exits(0);
    assert!(devices.stdout.contains(reason), "{devices}");
}

#[test]
fn a_driver_that_is_too_old_skips_the_gpu_rows() {
    assert_survives("int cuDriverGetVersion(int *version) { *version = 11040; return 0; }", "CUDA 11.4");
}

#[test]
fn a_driver_with_no_functions_skips_the_gpu_rows() {
    assert_survives("int unrelated;", "cuDriverGetVersion");
}

#[test]
fn a_driver_that_lacks_a_later_function_skips_the_gpu_rows() {
    assert_survives(&format!("{RECENT}int cuInit(unsigned flags) {{ return 0; }}"), "cuDeviceGetCount");
}

#[test]
fn a_driver_that_fails_to_start_with_an_unknown_code_skips_the_gpu_rows() {
    assert_survives(&format!("{RECENT}int cuInit(unsigned flags) {{ return 12345; }}"), "12345");
}

#[test]
fn a_driver_that_aborts_skips_the_gpu_rows() {
    assert_survives(&format!("#include <stdlib.h>\n{RECENT}int cuInit(unsigned flags) {{ abort(); }}"), "SIGABRT");
}

#[test]
fn devices_without_a_gpu_shows_the_cpu_and_the_libraries() {
    let sandbox = sandbox();
    let run = sandbox.run(&["devices"]).exits(0);
    for part in ["GPU: none", "CPU: ", "Driver: ", "NVRTC", "cuBLAS", sandbox.path("cache").to_str().unwrap()] {
        assert!(run.stdout.contains(part), "no {part} in {run}");
    }
}

#[test]
fn devices_numbers_each_gpu_and_gives_its_uuid_and_memory() {
    let run = Rig::new(&[("Big", ROOMY, 0), ("Small", 1 << 20, 0)]).run(&["devices"]).exits(0);
    for part in ["GPU 0: Big", "SIM-0", "1 GiB", "GPU 1: Small", "SIM-1", "1 MiB"] {
        assert!(run.stdout.contains(part), "no {part} in {run}");
    }
}
