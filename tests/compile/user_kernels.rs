//! `--dry-run` compiles users' kernels and checks their arguments.

use crate::common::{Run, cases};

fn dry_run(job: &str) -> Run {
    cases::sandbox().env("CUDA_VISIBLE_DEVICES", "").run(&[job, "--dry-run"])
}

fn dry_run_kernel(source: &str, keys: &str, job: &str) -> Run {
    let sandbox = cases::sandbox().env("CUDA_VISIBLE_DEVICES", "");
    sandbox.write("k.cu", source);
    sandbox.write("tile.h", "#define TILE 4\n");
    let kernels = format!("kernels: {{mine: {{source: k.cu, entry: f, block: 1, grid: 1, {keys}}}}}");
    sandbox.run_job(&format!("{kernels}\nsizes: 8\nbackends: mine\n{job}"), &["--dry-run"])
}

#[test]
#[ignore = "needs NVRTC and CUDA's headers"]
fn kernels_of_every_precision_compile_without_a_gpu() {
    assert_eq!(dry_run("odd.yaml").exits(0).stdout.matches("it compiles").count(), 154);
}

#[test]
#[ignore = "needs NVRTC and nvcc"]
fn files_with_host_headers_a_main_or_a_launcher_compile() {
    assert_eq!(dry_run("wild/wild.yaml").exits(0).stdout.matches("it compiles").count(), 11);
}

#[test]
#[ignore = "needs NVRTC"]
fn a_compile_error_names_the_file_and_the_line() {
    let run = dry_run_kernel(
        "\u{feff}// one\r\n__global__ void f(float *a, float *b, float *c) { oops; }\r\n",
        "args: [a, b, c]",
        "",
    );
    let run = run.exits(1);
    assert!(run.stdout.contains("k.cu(2)") && run.stdout.contains("oops"), "{run}");
}

#[test]
#[ignore = "needs NVRTC"]
fn args_are_held_against_the_kernels_parameters() {
    let source = "__global__ void f(short n, float alpha, const float *a, const float *b, float *c) {}";
    for (args, job, code, words) in [
        ("n, alpha, a, b, c", "", 0, "it compiles"),
        ("n, a, b, c", "", 1, "4 values for 5 parameters: f takes (int16_t, float, float *, float *, float *)"),
        ("a, alpha, n, b, c", "", 1, "argument 1 is a, but the parameter is int16_t"),
        ("alpha, n, a, b, c", "", 1, "argument 1 is alpha"),
        ("n / 3, alpha, a, b, c", "", 1, "write ceil(n / 3)"),
        ("n * 10000, alpha, a, b, c", "", 0, "cannot hold 80000"),
        ("n, alpha, a, b, c", "precision: f64", 0, "takes A as float *, and its elements are f64"),
    ] {
        let run = dry_run_kernel(source, &format!("args: [{args}]"), job).exits(code);
        assert!(run.stdout.contains(words), "{args}{run}");
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn what_would_mislead_is_refused() {
    let (kernel, keys) = ("void f(float *a, float *b, float *c)", "args: [a, b, c], params: {TILE: 100000}");
    for (source, code, words) in [
        (format!("#include \"tile.h\"\n__global__ {kernel} {{}}"), 1, "#ifndef TILE"),
        (format!("__device__ {kernel} {{}}"), 1, "not a __global__ function"),
        (
            format!("__global__ {kernel} {{ __shared__ float s[TILE]; s[int(*a)] = 1; *c = s[int(*b)]; }}"),
            0,
            "needs 400000 bytes",
        ),
    ] {
        let run = dry_run_kernel(&source, keys, "").exits(code);
        assert!(run.stdout.contains(words), "{source}{run}");
    }
}
