//! `cuda-split` over the whole range of f32.

use std::sync::Arc;

use gemm_runner::backend::{Kernel, Registry, Request};
use gemm_runner::cuda::{Context, Copies, GpuMatrices, SurveyRequest, Target, compile, support_build, survey};
use gemm_runner::gemm::random::Key;
use gemm_runner::gemm::{Operand, Precision, Problem, Size, Variant};
use gemm_runner::verify::{Image, Matrices, TrialKind};

use crate::common::{Sandbox, number};

const SIDE: usize = 200;
const ONCE: &str = "timing: {samples: 1, warmup: 0}";

fn normal(seed: u64, row: usize, col: usize) -> f64 {
    Key::new(seed).at(row).at(col).normal()
}

/// A magnitude from 1 to 2, with a full mantissa.
fn level(seed: u64, row: usize, col: usize) -> f64 {
    let key = Key::new(seed).at(row).at(col);
    key.sign() * (1.0 + key.unit())
}

/// Passes in both layouts and on both kinds of tensor core, and says whether the halves were multiplied.
fn is_split(a: impl Fn(usize, usize) -> f64, b: impl Fn(usize, usize) -> f64) -> bool {
    let sandbox = Sandbox::new();
    for (name, element) in [("a.csv", &a as &dyn Fn(usize, usize) -> f64), ("b.csv", &b)] {
        let line = |row| (0..SIDE).map(|col| format!("{:e}", element(row, col))).collect::<Vec<_>>().join(",") + "\n";
        sandbox.write(name, &(0..SIDE).map(line).collect::<String>());
    }
    let backends = "[{name: cuda-split, params: {WGMMA: [0, 1]}}]";
    let job = format!("{{inputs: {{a: a.csv, b: b.csv}}, layouts: [row, col], backends: {backends}, {ONCE}}}");
    let run = sandbox.run_job(&job, &[]).exits(0);
    assert_eq!(run.column("status"), ["pass"; 4], "{run}");
    let paths: Vec<bool> = run.column("kernel").iter().map(|kernel| kernel.starts_with("split")).collect();
    assert_eq!(paths, [paths[0]; 4]);
    println!("error ratios {:?}", run.column("error_ratio"));
    paths[0]
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn split_takes_any_scale_of_a_row_or_column() {
    for scale in [1e-30, 1e30, 1e-36] {
        assert!(is_split(|i, j| normal(1, i, j) * scale, |i, j| normal(2, i, j) / scale), "{scale}");
    }
    let scale = |vector: usize| 10f64.powi(vector as i32 % 29 - 14);
    assert!(is_split(|i, j| normal(1, i, j) * scale(i), |i, j| normal(2, i, j) * scale(j)));
    // Near the top of the range, against subnormals.
    assert!(is_split(|i, j| level(1, i, j) * 1.5e38, |i, j| normal(2, i, j) * 1e-40));
    // Zero vectors, and answers among the subnormals.
    assert!(is_split(|i, j| normal(1, i, j) * [0.0, 1e-30, 1.0][i % 3], |i, j| normal(2, i, j) * [0.0, 1e-11][j % 2]));
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn split_is_not_blinded_by_a_huge_element_that_meets_only_zeros() {
    for (huge, holds) in [(30_000.0, true), (1e9, false), (1e30, false)] {
        let a = |i, j| if j == 7 { huge } else { level(1, i, j) * f64::from(j != 9) };
        let b = |i, j| if i == 9 { 30_000.0 } else { level(2, i, j) * f64::from(i != 7) };
        assert_eq!(is_split(a, b), holds, "{huge}");
    }
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn split_keeps_a_tiny_element_that_is_the_whole_answer() {
    let a = |i, j| level(1, i, j) * if i == j { 1e-9 } else { 1.0 };
    assert!(!is_split(a, |i, j| f64::from(i == j)));
    assert!(is_split(a, |i, j| normal(2, i, j)));
}

#[test]
#[ignore = "needs a GPU from sm_80 on"]
fn split_has_no_more_error_than_cublas() {
    let job = format!(
        "{{sizes: [1536, 2048], precisions: [f32, cf32], inputs: [normal, uniform 0..10], layouts: col,
           backends: [cublas, cuda-split], {ONCE}}}"
    );
    let run = Sandbox::new().run_job(&job, &[]).exits(0);
    assert_eq!(run.column("status"), ["pass"; 16]);
    for pair in run.rows.chunks(2) {
        assert!(pair[1]["kernel"].starts_with("split"));
        assert!(number(&pair[1], "rel_l2_error") <= number(&pair[0], "rel_l2_error"), "{pair:?}");
    }
}

/// Job files refuse such inputs, so this calls the backends itself.
#[test]
#[ignore = "needs a GPU from sm_80 on"]
fn split_gives_infinities_and_nans_where_a_plain_kernel_does() {
    let found = survey(SurveyRequest { cublas: false, free_memory: false });
    let (device, registry) = (&found.gpus[0], Registry::new());
    let gpu = device.gpu.as_ref().unwrap();
    let target = Target::new(gpu.capability, &found.libraries).unwrap();
    let context = Context::open(gpu, &found.libraries, || compile(&support_build(), &target)).unwrap();
    for precision in [Precision::F32, Precision::Cf32] {
        let problem = Problem::new(Size::new(70, 50, 8), precision);
        let [split, plain] = ["cuda-split", "cuda-simt"].map(|name| {
            let variant = Variant::of(name);
            let (backend, request) =
                (registry.of(&variant), Request { problem: &problem, variant: &variant, device, limit: None });
            let builds = backend.recipe(request).unwrap().builds;
            let binaries: Vec<_> = builds.iter().map(|build| Arc::new(compile(build, &target).unwrap())).collect();
            backend.load(request, &binaries, Some(&context)).unwrap()
        });
        let mut matrices = GpuMatrices::new(&context, &problem, problem.bytes(), Copies::None).unwrap();
        let mut product = |kernel: &Kernel, odd: Operand, value: f32| {
            for operand in [Operand::A, Operand::B] {
                let fill = |_: usize, bytes: &mut [u8]| {
                    problem.generate(operand, bytes);
                    if operand == odd {
                        bytes[40..44].copy_from_slice(&value.to_le_bytes());
                    }
                };
                matrices.put(operand, Image::Of(TrialKind::Experiment, &fill)).unwrap();
            }
            matrices.put(Operand::C, Image::Zeros).unwrap();
            let (Kernel::Gpu(kernel), mut c) = (kernel, Vec::<f32>::new()) else { unreachable!() };
            (kernel.enqueue)(matrices.addresses(), [1.0, 0.0]).unwrap();
            matrices.read(Operand::C, &mut |_, bytes| c.extend(bytemuck::cast_slice(bytes))).unwrap();
            c
        };
        for odd in [Operand::A, Operand::B] {
            for value in [f32::INFINITY, f32::NEG_INFINITY, f32::NAN, f32::MAX] {
                let (ours, theirs) = (product(&split, odd, value), product(&plain, odd, value));
                assert!(theirs.iter().any(|x| !x.is_finite()) && theirs.iter().any(|x| x.is_finite()));
                let alike = |(x, y): (&f32, &f32)| x == y || x.is_nan() && y.is_nan();
                assert!(ours.iter().zip(&theirs).all(alike), "{precision}: {value} in {odd}");
            }
        }
    }
}
