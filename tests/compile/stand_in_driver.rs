//! Drivers and cards that are not at hand, as played by stand_in_driver.c. The kernels are built by a real NVRTC.

use crate::common::{Run, Sandbox};

const NAIVE: &str = "sizes: 24x20x12\nbackends: cuda-naive";
const USERS_KERNEL: &str =
    "kernels: {mine: {source: k.cu, entry: f, block: 1, grid: 1, args: [a, b, c]}}\nsizes: 8\nbackends: mine";

const MAJOR: &str = "GPU_ATTRIBUTE_75";
const MINOR: &str = "GPU_ATTRIBUTE_76";
const MPS: &str = "GPU_ATTRIBUTE_133";

/// A cuBLAS that has no kernel for any product.
const CUBLAS: &str = "int cublasGetProperty(int which, int *value) { *value = 13; return 0; }
int cublasCreate_v2(void) { return 0; }
int cublasSetStream_v2(void) { return 0; }
int cublasSetWorkspace_v2(void) { return 0; }
int cublasSetMathMode(void) { return 0; }
int cublasGemmEx_64(void) { return 15; }";

fn machine(settings: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_library("libcuda.so.1", include_str!("stand_in_driver.c"));
    sandbox.write("k.cu", "__global__ void f(float *a, float *b, float *c) {}");
    let folder = sandbox.path("");
    settings.iter().fold(sandbox.env("LD_LIBRARY_PATH", folder), |sandbox, (name, value)| sandbox.env(name, value))
}

fn run(sandbox: &Sandbox, job: &str, options: &[&str]) -> Run {
    sandbox.run_job(&format!("{job}\ntiming: {{warmup: 0, samples: 1}}"), options)
}

#[test]
#[ignore = "needs NVRTC"]
fn guards_get_weaker_with_the_driver_and_the_run_says_so_once() {
    for (setting, options, guards) in [
        (("GPU_ADDRESS_GIB", "1024"), &[][..], "full"),
        // Enough for the probe of 48 GiB, but not for the third matrix.
        (("GPU_ADDRESS_GIB", "48"), &[], "small"),
        (("GPU_ADDRESS_GIB", "40"), &[], "small"),
        (("GPU_ADDRESS_GIB", "0"), &[], "canaries"),
        (("GPU_ATTRIBUTE_102", "0"), &[], "canaries"),
        (("GPU_MAP_ERROR", "801"), &[], "canaries"),
        (("GPU_ADDRESS_GIB", "1024"), &["--guards", "canaries"], "canaries"),
    ] {
        let run = run(&machine(&[setting]), "sizes: [8, 9]\nbackends: cuda-naive", options).exits(0);
        assert_eq!([run.column("status"), run.column("guards")], [["pass"; 2], [guards; 2]], "{setting:?}{run}");
        assert_eq!(run.stderr.matches("check of memory is weaker").count(), usize::from(guards != "full"), "{run}");
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn canaries_catch_a_write_past_the_end() {
    for overrun in ["1", "60000"] {
        let run = run(&machine(&[("GPU_ATTRIBUTE_102", "0"), ("GPU_OVERRUN", overrun)]), NAIVE, &[]).exits(1);
        assert_eq!(run.column("diagnosis"), ["out-of-bounds"], "{run}");
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn a_gpu_that_ran_nothing_is_not_a_working_one() {
    let job = "sizes: 8\nbackends: [cpu-naive, cuda-naive]";
    let (full, required) = (machine(&[("GPU_FREE_MIB", "0")]), &["--require-gpus", "1"]);
    assert_eq!(run(&full, job, &[]).exits(0).column("status"), ["pass", "skipped"]);
    let idle = run(&full, job, required).exits(3);
    assert!(idle.stdout.contains("every row was skipped"), "{idle}");
    run(&machine(&[]), job, required).exits(0);
    run(&full, "sizes: 8\nbackends: cpu-naive", required).exits(0);
}

#[test]
#[ignore = "needs NVRTC"]
fn mps_gets_a_warning_before_a_users_kernel_and_only_then() {
    let warns = |sandbox: &Sandbox, job| run(sandbox, job, &["-q"]).stderr.contains("MPS");
    let shared = machine(&[(MPS, "1")]);
    assert_eq!([warns(&shared, USERS_KERNEL), warns(&shared, NAIVE)], [true, false]);
    assert!(!warns(&machine(&[]), USERS_KERNEL));

    let old_driver = machine(&[(MPS, "-1")]);
    let folder = old_driver.path("");
    let old_driver = old_driver.env("CUDA_MPS_PIPE_DIRECTORY", folder);
    assert!(!warns(&old_driver, USERS_KERNEL));
    old_driver.write("control", "");
    assert!(warns(&old_driver, USERS_KERNEL));
}

#[test]
#[ignore = "needs NVRTC"]
fn the_page_cache_counts_as_free_where_the_gpu_shares_its_memory_with_linux() {
    let has_free_memory = |attribute, value| {
        let devices = machine(&[("GPU_FREE_MIB", "0"), (attribute, value)]).run(&["devices"]).exits(0);
        !devices.stdout.contains(" 0 B free")
    };
    let (integrated, is_numa_node) = ("GPU_ATTRIBUTE_18", "GPU_ATTRIBUTE_130");
    assert!(has_free_memory(integrated, "1"));
    assert!(!has_free_memory(integrated, "0") && !has_free_memory(is_numa_node, "-1"));
    assert_eq!(
        has_free_memory(is_numa_node, "1"),
        std::path::Path::new("/sys/devices/system/node/node0/meminfo").exists()
    );
}

#[test]
#[ignore = "needs NVRTC"]
fn a_search_runs_each_variant_once_as_its_build_ends_or_fails() {
    let sandbox = machine(&[]);
    sandbox.write("k.cu", "static_assert(X % 2); __global__ void f(float *a, float *b, float *c) {}");
    let job = USERS_KERNEL.replace("grid: 1", "grid: 1, params: {X: 1..6}") + "\nsearch: {budget: 9}";
    assert_eq!(run(&sandbox, &job, &[]).exits(1).column("status"), ["fail", "error"].repeat(3));
}

#[test]
#[ignore = "needs NVRTC"]
fn leaked_tensor_memory_is_a_crash() {
    assert_eq!(run(&machine(&[("GPU_KERNEL_ERROR", "721")]), NAIVE, &[]).exits(1).column("status"), ["crash"]);
}

#[test]
#[ignore = "needs NVRTC"]
fn an_in_place_product_needs_no_2d_copy_of_the_drivers() {
    let job = "sizes: 37x12x12\nlayouts: [row, col]\npad: 1\nin_place: true\nbackends: cuda-naive";
    assert_eq!(run(&machine(&[]), job, &[]).exits(0).column("status"), ["pass"; 2]);
}

#[test]
#[ignore = "needs NVRTC"]
fn cublas_itself_is_asked_for_i8_in_any_transpose_and_for_bf16_on_turing() {
    let turing = machine(&[(MAJOR, "7"), (MINOR, "5")]);
    turing.write_library("libcublas.so.13", CUBLAS);
    turing.write_library("libcublasLt.so.13", "int unused;");
    let run = run(&turing, "sizes: 16\nprecisions: [i8, bf16]\ntransposes: [nn, tt]\nbackends: cublas", &[]).exits(3);
    assert_eq!(
        run.column("message").iter().filter(|it| it.contains("cublasGemmEx_64: not supported")).count(),
        4,
        "{run}"
    );
}

#[test]
#[ignore = "needs NVRTC"]
fn an_older_architecture_runs_through_ptx_and_is_never_compared_with_the_native_one() {
    let hopper = machine(&[("GPU_NAME", "NVIDIA H100")]);
    let native = run(&hopper, NAIVE, &["--arch", "sm_90a"]).exits(0);
    assert_eq!((&*native.rows[0]["device"], native.rows[0]["peak_pct"].is_empty()), ("NVIDIA H100", false));
    assert!(hopper.read("images").lines().all(|image| image == "cubin"));
    std::fs::rename(hopper.path("out.csv"), hopper.path("native.csv")).unwrap();

    hopper.write("images", "");
    let older = run(&hopper, NAIVE, &["--arch", "8.6"]).exits(0);
    assert_eq!([&older.rows[0]["device"], &older.rows[0]["peak_pct"]], ["NVIDIA H100 as sm_86", ""]);
    assert_eq!(hopper.read("images"), ".target sm_86\n".repeat(2));
    let compared = hopper.run(&["compare", "native.csv", "out.csv"]);
    assert!(compared.code != Some(0) && !compared.stdout.contains("1 unchanged"), "{compared}");
    let resumed = hopper.run(&[crate::common::JOB, "--out", "native.csv", "--resume", "--arch", "sm_86"]).exits(0);
    assert!(resumed.stderr.contains("had another --arch"), "{resumed}");
}

#[test]
#[ignore = "needs NVRTC 13.0 or older"]
fn ptx_comes_from_an_nvrtc_that_is_no_newer_than_the_driver() {
    let sandbox = machine(&[("RUNNER_NVRTC", "")]);
    // This one is the newest, and cannot compile anything.
    let source = "int nvrtcVersion(int *major, int *minor) { *major = 13, *minor = 99; return 0; }";
    sandbox.write_library("libnvrtc.so.13", source);
    assert_ne!(run(&sandbox, NAIVE, &[]).column("status"), ["pass"]);
    assert_eq!(run(&sandbox, NAIVE, &["--arch", "sm_86"]).exits(0).column("status"), ["pass"]);
}

#[test]
#[ignore = "needs NVRTC"]
fn what_cannot_run_under_arch_is_skipped_with_the_reason() {
    let reason = |settings, arch| run(&machine(settings), NAIVE, &["--arch", arch]).exits(3).rows[0]["message"].clone();
    assert!(reason(&[], "sm_120").contains("an sm_90 GPU cannot run code for sm_120"));
    assert!(reason(&[(MAJOR, "12")], "sm_90").contains("that architecture alone"));
    assert!(reason(&[("GPU_LOAD_ERROR", "222")], "sm_80").contains("Update the driver"));
}

/// Plays compute-sanitizer. It lists its tools in `tools`, and its log is the file that has the tool's name, if any.
const SANITIZER: &str = r#"#!/bin/sh
tool=$2
echo $tool >> tools
while [ "$1" != --log-file ]; do shift; done
cat $tool > "$2" 2>/dev/null || echo "========= ERROR SUMMARY: 0 errors" > "$2"
shift 2
"$@"
"#;

#[test]
#[ignore = "needs NVRTC"]
fn a_finding_of_the_sanitizer_fails_each_row_of_its_build_and_a_broken_tool_leaves_the_run_incomplete() {
    let race = "========= COMPUTE-SANITIZER\n========= Warning: Race reported between Write access at f+0x90 in k.cu:41\n\
                =========     and Read access at f+0x100 in k.cu:51 [508 hazards]\n========= \n\
                ========= RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)\n";
    for (log, exit, tools, [diagnosis, caveats], words) in [
        (None, 0, 4, ["", ""], ""),
        (
            Some(race),
            1,
            2,
            ["unstable", ""],
            "racecheck at 256x8x8: Warning: Race reported between Write access at f in k.cu:41 and Read",
        ),
        (
            Some("========= Error: Device not supported\n"),
            3,
            2,
            ["", "not-sanitized"],
            "under racecheck, Error: Device not supported",
        ),
        (Some("========= COMPUTE-SANITIZER\n"), 3, 2, ["", "not-sanitized"], "the log does not say"),
    ] {
        let sandbox = machine(&[]);
        std::fs::create_dir(sandbox.path("bin")).unwrap();
        sandbox.write("script", SANITIZER);
        sandbox.shell("install script bin/compute-sanitizer", &[]).finish().exits(0);
        log.inspect(|log| sandbox.write("racecheck", log));
        let home = sandbox.path("");
        let sandbox = sandbox.env("CUDA_HOME", home);
        let run = run(&sandbox, "sizes: [512x8x8, 768x8x8]\nbackends: cuda-naive\nsanitize: true", &[]).exits(exit);
        assert_eq!([run.column("diagnosis"), run.column("caveats")], [[diagnosis; 2], [caveats; 2]], "{run}");
        assert!(run.column("message").iter().all(|message| message.contains(words)), "{run}");
        assert_eq!(sandbox.read("tools").lines().count(), tools);
    }
}

/// A machine whose driver also runs the real kernels that vary the inputs, make the probes and compare their results.
fn machine_with_kernels() -> Sandbox {
    let (sandbox, root) = (machine(&[]), env!("CARGO_MANIFEST_DIR"));
    let mut compiler = std::process::Command::new("cc");
    compiler.args([
        "-shared",
        "-fPIC",
        "-O1",
        "-w",
        "-std=gnu++20",
        "-ffp-contract=off",
        "-fno-strict-aliasing",
        "-Ikernels",
    ]);
    compiler.args(["tests/compile/stand_in_driver.c", "tests/compile/stand_in_kernels.cpp", "-lstdc++", "-lm", "-o"]);
    assert!(compiler.arg(sandbox.path("libcuda.so.1")).current_dir(root).status().unwrap().success());
    sandbox
}

#[test]
#[ignore = "needs NVRTC and a C++ compiler"]
fn the_gpus_own_kernels_vary_the_timed_calls_and_make_the_probes_as_the_host_expects() {
    let job =
        "defaults: {backends: cuda-naive, inputs: [normal, uniform 0..1], timing: {samples: 9, warmup: 0, cache: hot}}
jobs:
- {sizes: [24x20x12, 7x5x33], layouts: [row, col], transposes: [nn, tt], beta: [0, 2], pad: [0, 4]}
- {sizes: [520x516x3, 3x2x600000], beta: [0, 2]}
- {sizes: 64, in_place: true}
- {sizes: 200, memory_limit: 300KiB, streamed: true, beta: [0, 2]}";
    let sandbox = machine_with_kernels();
    let run = sandbox.run_job(job, &[]).exits(0);
    assert_eq!([run.column("status"), run.column("caveats")], [["pass"; 78], [""; 78]], "{run}");
    let kernels = sandbox.read("kernels");
    assert!(["shuffle", "fill_one_sign", "compare_one_sign"].iter().all(|name| kernels.contains(name)));
}

#[test]
#[ignore = "needs NVRTC and a C++ compiler"]
fn a_wrong_call_is_found_in_any_slot_of_a_burst() {
    let mut sandbox = machine_with_kernels();
    for call in [5, 30, 61, 92, 99] {
        sandbox = sandbox.env("GPU_WRONG_CALL", call.to_string());
        let run = sandbox.run_job(&format!("{NAIVE}\ntiming: {{samples: 100, warmup: 0}}"), &["--force"]).exits(1);
        assert_eq!(run.column("diagnosis"), ["unstable"], "{run}");
    }
}

/// Launchers for the stand-in driver, whose memory the host can reach.
const LAUNCHERS: &str = r#"
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
int remembers(const runner_gemm *g) {
  static long first_k;
  first_k = first_k ?: g->k;
  const float *a = g->a, *b = g->b;
  for (long i = 0; i < g->m * g->n; i++) {
    float sum = 0;
    for (long l = 0; l < first_k; l++) sum += a[i / g->n * g->k + l] * b[l * g->n + i % g->n];
    ((float *)g->c)[i] = sum;
  }
  return puts("multiplied"), 0;
}
int exits(const runner_gemm *g) { fputs("no workspace\n", stderr), exit(7); }
int asserts(const runner_gemm *g) { assert(g->m % 128 == 0); }
int refuses(const runner_gemm *g) { return printf("%d is too few rows\n", (int)g->m), 5; }
int quietly(const runner_gemm *g) { abort(); }
"#;

#[test]
#[ignore = "needs NVRTC"]
fn a_launcher_starts_each_point_afresh_and_its_last_words_reach_the_row() {
    let (sandbox, names) = (machine(&[]), ["remembers", "exits", "asserts", "refuses", "quietly"]);
    sandbox.write_library("mine.so", &[include_str!("../../kernels/user/runner.h"), LAUNCHERS].concat());
    let kernels = names.map(|name| format!("{name}: {{library: mine.so, launcher: {name}}}")).join(", ");
    let jobs = "[{sizes: [8, 9], backends: remembers}, {sizes: 10, backends: [exits, asserts, refuses, quietly]}]";
    let run = sandbox
        .run_job(&format!("kernels: {{{kernels}}}\ndefaults: {{timing: {{samples: 1, warmup: 0}}}}\njobs: {jobs}"), &[])
        .exits(1);
    assert_eq!(run.column("status"), ["pass", "pass", "crash", "crash", "error", "crash"], "{run}");
    let last_words: Vec<_> =
        run.column("message").iter().map(|it| it.split_once("Its last output: ").map(|it| it.1)).collect();
    assert_eq!([last_words[2], last_words[4], last_words[5]], [Some("no workspace"), Some("10 is too few rows"), None]);
    assert!(last_words[3].unwrap().contains("g->m % 128 == 0") && run.stderr.contains("multiplied\n"), "{run}");
}

#[test]
#[ignore = "needs NVRTC"]
#[cfg(target_arch = "x86_64")]
fn the_text_of_a_launchers_exception_reaches_its_row() {
    let sandbox = machine(&[]);
    sandbox
        .write("k.cpp", "#include <stdexcept>\nextern \"C\" int f() { throw std::runtime_error(\"no such tile\"); }");
    let mut compiler = std::process::Command::new("c++");
    compiler.args(["-shared", "-fPIC", "k.cpp", "-o", "k.so"]).current_dir(sandbox.path(""));
    assert!(compiler.status().unwrap().success());
    let run = run(&sandbox, "kernels: {mine: {library: k.so, launcher: f}}\nsizes: 8\nbackends: mine", &[]).exits(1);
    assert!(run.column("message")[0].ends_with("no such tile"), "{run}");
}
