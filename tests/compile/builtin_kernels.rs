//! The project's kernels build, with NVRTC and no GPU.

use std::collections::HashSet;
use std::sync::Arc;

use gemm_runner::backend::{PlanRequest, Processor, Registry, plan_point};
use gemm_runner::cuda::compile::{Build, SourceKind, Target, builtin};
use gemm_runner::cuda::discover::{DiscoveryRequest, discover};
use gemm_runner::cuda::driver::support_build;
use gemm_runner::device::{Device, Libraries};
use gemm_runner::problem::{DType, Op, Precision, Problem, Size, Transpose, Variant, axes};
use gemm_runner::worker::check_builds;

use rayon::prelude::*;

/// Sizes that reach every default tile, and at the smallest, every way that an operand can lie.
fn problems(precision: Precision) -> Vec<Problem> {
    let square = |side| Problem::new(Size::new(side, side, side), precision);
    let mut problems: Vec<Problem> = [32, 33, 1024, 1536, 8192].map(square).into();
    problems.extend([32, 33].map(|side| Problem { transpose: Transpose { a: Op::T, b: Op::T }, ..square(side) }));
    problems.push(Problem::new(Size::new(32, 32, 65_536), precision));
    problems.extend(precision.is_narrow_float().then(|| Problem { output: DType::F32, ..square(32) }));
    problems
}

/// Each form of the products of models, in a tile for many rows and in one for a few.
fn model_problems() -> Vec<Problem> {
    let forms: [&[(&str, &str)]; 12] = [
        &[("precision", "f32"), ("epilogue", "bias+gelu")],
        &[("precision", "f64"), ("epilogue", "gelu_erf")],
        &[("precision", "i8"), ("epilogue", "bias+relu")],
        &[("precision", "f16"), ("epilogue", "bias+silu"), ("groups", "8")],
        &[("precision", "e4m3"), ("scales", "row")],
        &[("precision", "e4m3"), ("scales", "block"), ("groups", "8")],
        &[("precision", "i8"), ("scales", "tensor")],
        &[("precision", "i8"), ("scales", "block")],
        &[("precision", "bf16"), ("weights", "i4")],
        &[("precision", "f16"), ("weights", "u4/32"), ("layout", "col")],
        &[("precision", "bf16"), ("weights", "mxfp4"), ("groups", "8")],
        &[("precision", "f16"), ("weights", "nvfp4")],
    ];
    let set = |problem: Problem, (column, text): &(&str, &str)| {
        axes::ALL.iter().find(|axis| axis.column == *column).unwrap().parse(text).unwrap().applied_to(&problem)
    };
    let in_each_form =
        |m| forms.map(|form| form.iter().fold(Problem::new(Size::new(m, 4096, 4096), Precision::F32), set));
    [16, 4096].into_iter().flat_map(in_each_form).collect()
}

/// The builds that the built-in backends plan for an architecture, in a fixed order.
fn builds(device: &Device) -> Vec<Arc<Build>> {
    let (registry, mut builds) = (Registry::new(), Vec::from(check_builds()));
    builds.push(Arc::new(support_build()));
    for backend in registry.all().filter(|backend| backend.spec().processor == Processor::Gpu) {
        for problem in Precision::ALL.into_iter().flat_map(problems).chain(model_problems()) {
            let request =
                PlanRequest { problem: &problem, variant: &Variant::of(backend.spec().name), device, limit: None };
            builds.extend(plan_point(backend, request).into_iter().flat_map(|plan| plan.builds));
        }
    }
    builds
}

fn file(build: &Build) -> &str {
    let SourceKind::Builtin(name) = &build.source else { panic!("{build} is not built in") };
    name
}

/// What decides which instructions a build has, as opposed to how many.
fn instructions(build: &Build) -> String {
    let names: &[&str] = match file(build) {
        "sm80/mma.cu" => &["INPUT", "HALF_BYTES", "WEIGHTS"],
        "sm90/wgmma.cu" => &["INSTRUCTION", "HALF_BYTES", "SWAP_AB", "BM", "WEIGHTS", "BLOCK_SCALED"],
        "simt/naive.cu" => &["ACTIVATION"],
        _ => &[],
    };
    format!(
        "{} {:?}",
        file(build),
        build.defines.iter().filter(|(name, _)| names.contains(&name.as_str())).collect::<Vec<_>>()
    )
}

/// Compiles the first build of each `kind`. Any remark of the compiler fails the test, such as ptxas's C7515, which
/// says that wgmma instructions are serialized.
fn assert_compile_cleanly(capability: u32, libraries: &Libraries, kind: fn(&Build) -> String) {
    let (device, mut kinds) = (Device::typical_gpu(capability), HashSet::new());
    let builds: Vec<_> = builds(&device).into_iter().filter(|build| kinds.insert(kind(build))).collect();
    let expected = [
        "simt/naive.cu",
        "simt/simt.cu",
        "common/support.cu",
        "verify/compare.cu",
        "verify/fill.cu",
        "verify/reference.cu",
        "simt/tiled.cu",
        "common/repack.cu",
        "sm80/mma.cu",
        "common/split_k_reduce.cu",
        "ozaki/guard.cu",
        "ozaki/planes.cu",
        "ozaki/rebuild.cu",
        "sm80/f16_split.cu",
        "common/pack_weights.cu",
        "sm90/wgmma.cu",
        "sm90/group_tiles.cu",
    ];
    let count = match capability {
        ..80 => 13,
        90 => 17,
        _ => 15,
    };
    assert_eq!(
        HashSet::<&str>::from_iter(builds.iter().map(|it| file(it))),
        HashSet::from_iter(expected[..count].iter().copied())
    );
    let target = Target::new(device.gpu.as_ref().unwrap(), libraries).expect("NVRTC");
    builds.par_iter().for_each(|build| {
        let compiled = builtin(file(build), build, &target).unwrap_or_else(|error| panic!("{build}: {error}"));
        assert!(compiled.image.starts_with(b"\x7fELF"), "{build}");
        assert_eq!(compiled.log.trim(), "", "{build} for sm_{capability}");
    });
    println!("{} builds for sm_{capability} with {}", builds.len(), target.nvrtc.version);
}

#[test]
#[ignore = "needs NVRTC"]
fn every_kernel_compiles_for_ampere_and_hopper_in_every_precision_and_default_tile() {
    let libraries = discover(DiscoveryRequest::default()).libraries;
    for capability in [80, 90] {
        assert_compile_cleanly(capability, &libraries, Build::to_string);
    }
}

#[test]
#[ignore = "needs NVRTC 12.4 or later"]
fn every_kernel_compiles_for_every_architecture_that_the_compiler_knows() {
    let libraries = discover(DiscoveryRequest::default()).libraries;
    let knows_blackwell = !libraries.nvrtc.as_ref().expect("NVRTC").version.starts_with("NVRTC 12.");
    for capability in [75, 80, 86, 89, 90, 100, 120].into_iter().filter(|&it| it < 100 || knows_blackwell) {
        assert_compile_cleanly(capability, &libraries, instructions);
    }
}
