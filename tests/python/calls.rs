//! What a function is given, and how it is checked and timed.

use crate::common::{Sandbox, number, wait_until};
use crate::{QUICK, assert_all_pass, run, run_in};

const ARRANGEMENTS: &str = "sizes: 9x7x5\nlayouts: [row, col]\ntransposes: [nn, tt]\nbatch: [1, 2]\npad: [0, 3]";

#[test]
#[ignore = "needs Python with NumPy"]
fn a_function_may_return_its_result_or_write_it_in_any_arrangement() {
    assert_all_pass(&run(
        "def f(a, b): return a @ b",
        "",
        &format!("{ARRANGEMENTS}\nprecisions: [f64, f32, f16, cf32]"),
    ));
    let writes = "def f(a, b, c, alpha, beta): c[...] = alpha * (a @ b) + (beta * c if beta else 0)";
    assert_all_pass(&run(writes, "args: [a, b, c, alpha, beta]", &format!("{ARRANGEMENTS}\nalpha: 2\nbeta: [0, 3]")));
    assert_all_pass(&run("def f(a, b, c): c += a @ b", "args: [a, b, c], needs_zeroed_c: true", ARRANGEMENTS));
}

#[test]
#[ignore = "needs Python with NumPy"]
fn numpy_is_a_backend_and_a_baseline() {
    let job =
        "precisions: [f64, f32, i8, cf64]\nalpha: [1, 2]\nbeta: [0, 3]\nbackends: [cpu-naive, numpy]\nbaseline: numpy";
    let run = Sandbox::new().run_job(&format!("{ARRANGEMENTS}\n{QUICK}\n{job}"), &[]).exits(0);
    assert_all_pass(&run);
    for row in &run.rows {
        assert!(number(row, "speedup") > 0.0 && row["library"].starts_with("NumPy") == (row["backend"] == "numpy"));
    }
}

#[test]
#[ignore = "needs Python with NumPy"]
fn parameters_arrive_with_their_types_and_a_class_takes_those_that_it_names() {
    let code = "class f:
    def __init__(self, tile): assert tile in (2, 4)
    def __call__(self, a, b, half_m, **others):
        assert type(half_m) is int and half_m == 4
        assert repr(sorted(others.items())) == \"[('flag', True), ('ratio', 0.5), ('word', 'Fast')]\", others
        return a @ b";
    let keys = "args: [a, b, m / 2], params: {tile: [2, 4], flag: true, ratio: 0.5, word: Fast}";
    assert_all_pass(&run(code, keys, "sizes: 8"));
}

#[test]
#[ignore = "needs Python with NumPy"]
fn faults_get_the_diagnoses_of_any_kernel() {
    for (body, diagnosis) in [
        ("c[...] = a[:, :-4] @ b[:-4]", "missing-terms"),
        ("c[:-1] = (a @ b)[:-1]", "unwritten"),
        ("return a @ b", "unwritten"),
        ("c += a @ b", "reads-c"),
        ("c[...] = (a @ b).T", "transposed"),
        ("c[...] = a.astype('f2').astype('f4') @ b", "low-precision"),
        ("c[...] = a @ b; a[0, 0] = 7", "input-modified"),
        ("c[...] = a @ b; ctypes.memset(c.ctypes.data + c.nbytes, 0, 4)", "out-of-bounds"),
    ] {
        let run = run(&format!("import ctypes\ndef f(a, b, c): {body}"), "args: [a, b, c]", "sizes: 40").exits(1);
        assert_eq!(run.column("diagnosis"), [diagnosis], "{body}{run}");
        assert!(!["__syncthreads", "`grid`", "Triton"].iter().any(|word| run.stdout.contains(word)), "{run}");
    }
}

#[test]
#[ignore = "needs Python with NumPy"]
fn a_cached_result_gets_no_false_time() {
    let by_content = "import time\nknown = {}\ndef f(a, b):
    key = a.tobytes(), b.tobytes()
    if key not in known: known[key] = time.sleep(0.01) or a @ b
    return known[key]";
    assert!(number(&run(by_content, "", "sizes: 64").exits(0).rows[0], "time_min_ms") >= 10.0);
    let after_checks = "results = []\ndef f(a, b):\n    results.append(a @ b if len(results) < 4 else results[0])\n    return results[-1]";
    assert_eq!(run(after_checks, "", "sizes: 64").column("status"), ["fail"]);
}

#[test]
#[ignore = "needs Python with NumPy"]
fn prepare_repacks_each_b_outside_the_time_and_cannot_do_the_product() {
    let code = "import time\ndef pack(b, pause): return time.sleep(pause) or {'t': b.T.copy()}\ndef f(a, b): return a @ b['t'].T";
    let row = &run(code, "prepare: pack, params: {pause: 0.2}", "sizes: 16").exits(0).rows[0];
    assert!(number(row, "prepare_ms") >= 200.0 && number(row, "time_min_ms") < 200.0, "{row:?}");

    let cheat = "seen = []\ndef pack(b): return seen[0] @ b if seen else b
def f(a, b):
    if seen: return b
    seen.append(a)
    return a @ b";
    assert_eq!(run(cheat, "prepare: pack", "sizes: 64").column("diagnosis"), ["unstable"]);
}

#[test]
#[ignore = "needs Python with NumPy"]
fn the_arrays_that_a_function_allocates_have_poison_and_canaries() {
    for (body, diagnosis) in [
        ("c[:-1] = a[:-1] @ b", "unwritten"),
        ("c += a @ b", "reads-c"),
        ("c[...] = a @ b + 0 * empty(1, 'f4')", "uninitialised"),
        ("c[...] = a @ b; ctypes.memset(c.ctypes.data + c.nbytes, 0, 4)", "out-of-bounds"),
        ("c.resize(9999, refcheck=False); c = a @ b", ""),
    ] {
        let start =
            "import ctypes\nfrom numpy import empty\ndef f(a, b):\n    (a @ b).sum()\n    c = empty((40, 40), 'f4')";
        assert_eq!(
            run(&format!("{start}\n    {body}\n    return c"), "", "sizes: 40").column("diagnosis"),
            [diagnosis],
            "{body}"
        );
    }
}

#[test]
#[ignore = "needs Python with NumPy"]
fn a_forked_process_can_be_terminated_and_none_outlives_the_run() {
    let code = "import multiprocessing, time
def start():
    process = multiprocessing.get_context('fork').Process(target=time.sleep, args=(200,))
    process.start()
    return process
open('pid', 'w').write(str(start().pid))
ended = start()
while ended.is_alive(): ended.terminate()
def f(a, b): return a @ b";
    let sandbox = Sandbox::new();
    assert_all_pass(&run_in(&sandbox, code, "compile_timeout: 60s", "sizes: 8"));
    let state = format!("/proc/{}/cmdline", sandbox.read("pid"));
    let start = std::time::Instant::now();
    wait_until("the process is gone", || std::fs::read(&state).unwrap_or_default().is_empty());
    assert!(start.elapsed().as_secs() < 100, "it has only slept to its end");
}

#[test]
#[ignore = "needs Python with NumPy"]
fn numpy_and_a_function_take_a_bias_and_an_activation() {
    let job = "epilogue: [bias, relu, gelu, bias+silu]\nprecisions: [f64, f32, f16]\nbackends: numpy";
    assert_all_pass(&Sandbox::new().run_job(&format!("{ARRANGEMENTS}\n{QUICK}\n{job}"), &[]));
    let code = "def f(a, b, bias): return (a @ b + bias).clip(0)";
    let run = run(code, "args: [a, b, bias]", "sizes: 20\nepilogue: [none, bias, bias+relu]").exits(1);
    assert_eq!(
        [run.column("status"), run.column("diagnosis")],
        [["skipped", "fail", "pass"], ["", "wrong-epilogue", ""]]
    );
}

#[test]
#[ignore = "needs Python with NumPy"]
fn a_function_gets_weights_scales_and_offsets_in_the_shapes_of_the_manual() {
    let code = "import numpy as np
def unpack(b, scale_b, zero_b):
    codes = np.stack([b & 15, b >> 4], axis=-1).reshape(*b.shape[:-1], -1).astype(np.float32)
    return (codes - zero_b.repeat(32, axis=-1)) * scale_b.repeat(32, axis=-1)
def f(a, b, scale_b, zero_b, offsets):
    rows = np.split(a.astype(np.float32), offsets[:-1])
    return np.concatenate([part @ matrix.T for part, matrix in zip(rows, b, strict=True)]).astype(a.dtype)";
    let keys = "args: [a, b, scale_b, zero_b, offsets], prepare: unpack";
    let job = "sizes: 20x12x64\nprecisions: f16\nweights: u4/32\ngroups: [1, 3, 0+20+0]";
    assert_all_pass(&run(code, keys, job));
    let swapped = run(&code.replace("b & 15, b >> 4", "b >> 4, b & 15"), keys, job).exits(1);
    assert_eq!(swapped.column("diagnosis"), ["wrong-unpacking"; 3]);
}
