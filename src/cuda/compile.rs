//! From a build to a binary. A user's kernel goes to NVRTC, which is quick, and to nvcc if that fails.

use std::fmt::Write;

use super::nvrtc::{self, Program};
use super::{Binary, Build, Target, Unit, nvcc, signature, sources};
use crate::outcome::Trouble;
use crate::user::Source;

/// What a compiler gives.
#[derive(Default)]
pub struct Compiled {
    pub image: Vec<u8>,
    pub ptx: String,
    pub log: String,
    pub compiler: String,
}

/// Host headers that kernel files include, and NVRTC lacks.
const STANDARD_HEADERS: &str = "algorithm assert.h cassert cfloat chrono climits cmath cstddef cstdint cstdio cstdlib cstring ctime \
    float.h fstream iomanip iostream limits.h math.h memory random stddef.h stdint.h stdio.h stdlib.h string string.h sys/time.h \
    time.h unistd.h vector";

/// Host APIs of CUDA. Device code needs only the types that they bring along.
const API_HEADERS: [&str; 5] =
    ["cuda.h", "cuda_runtime.h", "cuda_runtime_api.h", "device_launch_parameters.h", "cublas_v2.h"];

/// Meant for a process of its own: it changes the working folder.
pub fn compile(build: &Build, target: &Target) -> Result<Binary, Trouble> {
    let (source, function) = match &build.unit {
        Unit::Own(name) => {
            let options = build.defines.iter().map(|(name, value)| format!("-D{name}={value}")).collect();
            let program = Program { name, text: sources::text(name), headers: sources::headers().collect(), options };
            return nvrtc::compile(&program, target).map(binary);
        }
        Unit::Kernel(source, function) | Unit::Launcher(source, function) => (source, function),
    };
    std::env::set_current_dir(&source.job_folder)
        .map_err(|error| Trouble::Error(format!("the job's folder is gone: {error}")))?;
    let is_kernel = matches!(build.unit, Unit::Kernel(..));
    let text = translation_unit(build, source, function, is_kernel);
    let compiled = if is_kernel { kernel(source, &text, target) } else { nvcc::library(source, &text, target) };
    let compiled =
        compiled.map_err(|trouble| if let Trouble::Compile(log) = trouble { refusal(&log) } else { trouble })?;
    if source.scan().0 != source.hash {
        return Err(Trouble::Error(format!(
            "a file that {} includes was changed during the run",
            source.path.display()
        )));
    }
    if let Some((name, _)) = build.defines.iter().find(|(name, _)| is_redefined(&compiled.log, name)) {
        let message = format!(
            "the source defines {name} again, so the job's value would be ignored. Put `#ifndef {name}` around that"
        );
        return Err(Trouble::Compile(message));
    }
    if !is_kernel {
        return Ok(binary(compiled));
    }
    let (entry, parameters) = signature::read(&compiled.ptx).ok_or_else(|| {
        Trouble::Compile(format!(
            "{function} is not a __global__ function. For a host function, write `launcher` in place of `entry`"
        ))
    })?;
    Ok(Binary { spilled_bytes: signature::spilled_bytes(&compiled.log, &entry), entry, parameters, ..binary(compiled) })
}

fn binary(compiled: Compiled) -> Binary {
    Binary { image: compiled.image, compiler: compiled.compiler, ..Binary::default() }
}

/// The job's macros, the user's text under its own name and line numbers, and what lets the runner call it.
fn translation_unit(build: &Build, source: &Source, function: &str, is_kernel: bool) -> String {
    let mut text = String::new();
    if !is_kernel {
        text += sources::text("user/runner.h");
    }
    let mentions = |word: &str| function.contains(word) || build.defines.iter().any(|(_, value)| value.contains(word));
    for (_, header) in [("__half", "fp16"), ("__nv_bfloat16", "bf16"), ("__nv_fp8", "fp8")]
        .into_iter()
        .filter(|(word, _)| mentions(word))
    {
        let _ = writeln!(text, "#include <cuda_{header}.h>");
    }
    for (name, value) in &build.defines {
        let _ = writeln!(text, "#define {name} {value}");
    }
    let body = source.without_definitions(|name| build.defines.iter().any(|(defined, _)| defined == name));
    let path = source.path.to_string_lossy().replace(|c: char| c == '"' || c == '\\' || c.is_control(), "_");
    let _ = writeln!(text, "#line 1 \"{path}\"\n{body}\n#line 1 \"runner's probe\"");
    let _ = match is_kernel {
        true => writeln!(
            text,
            "{}\n#line 1 \"the job's entry\"\n__device__ auto runner_entry = &{function};\n\
             __device__ auto runner_parameters = runner_probe::runner_list(decltype(runner_entry)(nullptr));",
            sources::text("user/probe.cuh")
        ),
        // A launch that fails says so only through the runtime's last error.
        false => writeln!(
            text,
            "#line 1 \"the job's launcher\"\nextern \"C\" int {}(const runner_gemm *runner_g) {{ \
             const int runner_s = {function}(runner_g), runner_e = cudaGetLastError(); return runner_s ? runner_s : runner_e; }}",
            super::launcher::SYMBOL
        ),
    };
    text
}

fn kernel(source: &Source, text: &str, target: &Target) -> Result<Compiled, Trouble> {
    let types = "#if __has_include(<cuComplex.h>)\n#include <cuComplex.h>\n#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n#endif\n";
    let mut headers: Vec<_> =
        STANDARD_HEADERS.split(' ').map(|name| (name, "#include <runner_standard.h>\n")).collect();
    headers.extend(
        API_HEADERS.map(|name| (name, if name == "cublas_v2.h" { types } else { "#include <runner_standard.h>\n" })),
    );
    headers.retain(|(name, _)| !source.folders.iter().any(|folder| folder.join(name).is_file()));
    headers.push(("runner_standard.h", sources::text("user/standard.h")));
    let folders = source.folders.iter().chain(&target.headers).map(|folder| format!("-I{}", folder.display()));
    let options = ["-default-device", "--ptxas-options=-v"]
        .map(String::from)
        .into_iter()
        .chain(folders)
        .chain(source.options.clone());
    // nvcc brings these along with the C library.
    let prefixed =
        format!("typedef unsigned uint; typedef unsigned short ushort; typedef unsigned long ulong;\n{text}");
    let program = Program { name: "runner's prelude", text: &prefixed, headers, options: options.collect() };
    let log = match nvrtc::compile(&program, target) {
        Err(Trouble::Compile(log)) if !log.contains(TOO_MUCH_SHARED) => log,
        other => return other,
    };
    let Err(missing) = &target.nvcc else { return nvcc::cubin(source, text, target) };
    let has_host_code = ["<<<", "cudaMalloc", "main(", "main (", "std::"].iter().any(|sign| source.text.contains(sign));
    let lacks_header = log.contains("cannot open source file");
    let advice = match () {
        () if lacks_header && target.headers.is_empty() => {
            "CUDA's own headers were not found: run `pip install nvidia-cuda-runtime nvidia-cuda-crt nvidia-cuda-cccl`, or set CUDA_HOME".into()
        }
        () if lacks_header || has_host_code => format!("Host code and host headers need nvcc, but there is {}. {}", missing.reason, missing.cure),
        () => return Err(Trouble::Compile(log)),
    };
    Err(Trouble::Compile(format!("{log}\n{ADVICE}{advice}")))
}

const TOO_MUCH_SHARED: &str = "uses too much shared data";
const ADVICE: &str = "note from runner: ";

/// The first errors of a compiler's log, each with the source line that it quotes.
fn refusal(log: &str) -> Trouble {
    if let Some((_, numbers)) = log.split_once(TOO_MUCH_SHARED) {
        let mut sizes =
            numbers.split("0x").skip(1).filter_map(|hex| u64::from_str_radix(hex.split(' ').next()?, 16).ok());
        if let Some((needed, most)) = sizes.next().zip(sizes.next()) {
            return Trouble::Skip(format!(
                "needs {needed} bytes of static shared memory per block; {most} are allowed"
            ));
        }
    }
    let lines: Vec<&str> = log.lines().collect();
    let is_error = |line: &str| {
        ["error:", "error :", "error   :", "fatal", "undefined reference"].iter().any(|sign| line.contains(sign))
    };
    let with_quote = |i: usize| match lines.get(i + 1).filter(|next| next.starts_with("  ") && !is_error(next)) {
        Some(quote) => format!("{} [{}]", lines[i].trim(), quote.trim()),
        None => lines[i].trim().to_owned(),
    };
    let mut errors: Vec<String> = (0..lines.len()).filter(|&i| is_error(lines[i])).take(3).map(with_quote).collect();
    if errors.is_empty() {
        return Trouble::Compile(log.trim().into());
    }
    errors.extend(lines.iter().filter_map(|line| line.strip_prefix(ADVICE)).map(String::from));
    Trouble::Compile(errors.join("\n"))
}

/// Both compilers only warn when a macro is given another value.
fn is_redefined(log: &str, name: &str) -> bool {
    log.lines().any(|line| {
        line.contains("redefin") && [format!("\"{name}\""), format!("'{name}'")].iter().any(|name| line.contains(name))
    })
}
