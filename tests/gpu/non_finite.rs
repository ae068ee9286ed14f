//! Infinities and NaNs in the backends that emulate a precision. Job files refuse such inputs, so these tests call the
//! backends themselves.

use std::sync::Arc;

use gemm_runner::backend::{GpuKernel, PlanRequest, Registry, plan_point};
use gemm_runner::cuda::compile::{Target, compile};
use gemm_runner::cuda::discover::{DiscoveryRequest, discover};
use gemm_runner::cuda::driver::{Context, support_build};
use gemm_runner::device::Device;
use gemm_runner::problem::{Epilogue, LaunchArgs, Precision, Problem, Role, Size, Variant};
use gemm_runner::verify::{Contents, Matrices};
use gemm_runner::worker::{Copies, GpuMatrices};

/// One element of A or B is infinite, a NaN or `largest`. Finite results may differ by `tolerance`.
fn assert_alike(
    (context, device, target): (&'static Context, &Device, &Target),
    precision: Precision,
    backends: [&str; 2],
    largest: f64,
    tolerance: f64,
) {
    let registry = Registry::new();
    let (problem, dtype) = (Problem::new(Size::new(70, 50, 8), precision), precision.input());
    let [emulated, plain] = backends.map(|name| {
        let variant = Variant::of(name);
        let request = PlanRequest { problem: &problem, variant: &variant, device, limit: None };
        let plan = plan_point(registry.of(&variant), request).unwrap();
        let binaries = plan.builds.iter().map(|build| (build.id(), Arc::new(compile(build, target).unwrap())));
        plan.load_on_gpu(&problem, &binaries.collect(), context).unwrap()
    });
    let mut matrices = GpuMatrices::new(context, &problem, problem.bytes(), Copies::None, None).unwrap();
    let mut product = |kernel: &dyn GpuKernel, odd: Role, value: f64| {
        for role in [Role::A, Role::B] {
            let fill = |_: usize, bytes: &mut [u8]| {
                problem.generate(role, bytes);
                if role == odd {
                    dtype.set(bytes, 10, value.into());
                }
            };
            matrices.put(role, Contents::Experiment(&fill)).unwrap();
        }
        matrices.put(Role::C, Contents::Zeros).unwrap();
        kernel.enqueue(&LaunchArgs { tensors: matrices.addresses(), epilogue: Epilogue::IDENTITY }).unwrap();
        let mut c = Vec::new();
        let mut read = |_, bytes: &[u8]| c.extend((0..dtype.count_in(bytes.len())).map(|i| dtype.get(bytes, i)));
        matrices.read(Role::C, &mut read).unwrap();
        c.into_iter().flat_map(|z| [z.re, z.im]).collect::<Vec<_>>()
    };
    for odd in [Role::A, Role::B] {
        for value in [f64::INFINITY, f64::NEG_INFINITY, f64::NAN, largest] {
            let (ours, theirs) = (product(&*emulated, odd, value), product(&*plain, odd, value));
            assert!(theirs.iter().any(|x| !x.is_finite()) && theirs.iter().any(|x| x.is_normal()));
            let is_close = |x: f64, y: f64| y.is_finite() && (x - y).abs() <= tolerance * y.abs().max(1.0);
            let is_alike = |(&x, &y): (&f64, &f64)| x == y || x.is_nan() && y.is_nan() || is_close(x, y);
            assert!(ours.iter().zip(&theirs).all(is_alike), "{precision}: {value} in {odd}");
        }
    }
}

#[test]
#[ignore = "needs a GPU from sm_80 on"]
fn split_and_ozaki_give_infinities_and_nans_where_a_plain_kernel_does() {
    let found = discover(DiscoveryRequest::default());
    let gpu = found.gpus[0].gpu.as_ref().unwrap();
    let target = Target::new(gpu, &found.libraries).unwrap();
    let context = Context::open(gpu, &found.libraries, || compile(&support_build(), &target)).unwrap();
    let on = (&*Box::leak(Box::new(context)), &found.gpus[0], &target);
    assert_alike(on, Precision::F32, ["cuda-split", "cuda-simt"], f32::MAX.into(), 0.0);
    assert_alike(on, Precision::Cf32, ["cuda-split", "cuda-simt"], f32::MAX.into(), 0.0);
    assert_alike(on, Precision::F64, ["cuda-ozaki", "cuda-simt"], f64::MAX, 1e-14);
    assert_alike(on, Precision::Cf64, ["cuda-ozaki", "cuda-tiled"], f64::MAX, 1e-14);
}
