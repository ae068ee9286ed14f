//! The kernels in tests/cases, carried inside the test binary.

use super::{Run, Sandbox};

macro_rules! cases {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../cases/", $name)))),*] };
}

/// A sandbox that holds them all.
pub fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    ["wild/parts", "python"].into_iter().for_each(|folder| std::fs::create_dir_all(sandbox.path(folder)).unwrap());
    let files = cases![
        "faults.cu",
        "faults.yaml",
        "fused.cu",
        "fused.yaml",
        "launchers.cu",
        "launchers.yaml",
        "odd.cu",
        "odd.yaml",
        "python/extension.py",
        "python/extension.yaml",
        "python/triton.yaml",
        "python/triton_kernels.py",
        "quantized.cu",
        "quantized.yaml",
        "shortcut_launchers.cu",
        "shortcuts.cu",
        "shortcuts.yaml",
        "streams.cu",
        "streams.yaml",
        "subtle.cu",
        "subtle.yaml",
        "tma.cu",
        "tma.yaml",
        "wild/wild.yaml",
        "wild/headers.cu",
        "wild/program.cu",
        "wild/launcher.cu",
        "wild/parts/shared.cuh",
        "wild/parts/sum.cuh",
    ];
    files.into_iter().for_each(|(name, text)| sandbox.write(name, text));
    sandbox
}

/// Runs a job file that is in the sandbox.
pub fn run(sandbox: &Sandbox, job: &str, options: &[&str]) -> Run {
    let run = sandbox.run(&[&[job, "--out", super::OUT, "--force"], options].concat());
    let csv = sandbox.path(super::OUT);
    Run { rows: if csv.exists() { super::read_csv(&csv) } else { Vec::new() }, ..run }
}
