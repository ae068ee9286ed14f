//! `cuda-split`: f32 and cf32 GEMM on tensor cores, as three f16 products. Depending on the inputs, the device falls
//! back to three tf32 products or to `cuda-simt`. docs/split.md describes the method.

mod launches;

pub(super) use launches::{nanoseconds, product_of_halves};

use std::sync::LazyLock;

use super::{
    BuiltinKernel, CudaMma, CudaSimt, CudaWgmma, KernelEpilogue, KernelRequest, LaunchListBuilder, Operands, Product,
};
use crate::backend::{Backend, BackendSpec, LaunchPlan, PlanRequest};
use crate::outcome::PointError;
use crate::problem::{Precision, Variant, axes};
use launches::{Path, Splitter};

const NAME: &str = "cuda-split";

/// Those of `cuda-wgmma`, whose swap-AB does not go with this epilogue, and the choice of the kernel.
static PARAMETERS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    CudaWgmma::PARAMETERS.iter().copied().filter(|&name| name != "SWAP_AB").chain(["WGMMA"]).collect()
});

/// The parameters that the kernel of `cuda-mma` lacks, each with the value that turns it off.
const WGMMA_ONLY: [(&str, usize); 6] =
    [("A_CP_ASYNC", 0), ("B_CP_ASYNC", 0), ("CLUSTER", 1), ("CLUSTER_PARTS", 1), ("RESIDENT", 1), ("STREAM_PARTS", 1)];

pub struct CudaSplit;

impl Backend for CudaSplit {
    fn spec(&self) -> BackendSpec<'_> {
        BackendSpec { has_tiles: true, parameters: &PARAMETERS, axes: axes::FUSED, ..BackendSpec::gpu(NAME) }
    }

    fn plan(&self, request: PlanRequest) -> Result<LaunchPlan, PointError> {
        plan(request).map_err(PointError::Skip)
    }
}

/// The variants of the two fallbacks: the tf32 split and `cuda-simt`. The fallbacks are nearly always skipped, and
/// skipping is cheapest if each is a single launch. So they use split-K only if k is over 2048. A `PARTS` that the job
/// sets still applies to the tf32 split.
fn fallback_variants(request: PlanRequest) -> [Variant; 2] {
    [request.variant.clone(), Variant::of(NAME)]
        .map(|variant| if request.problem.size.k <= 2048 { variant.with_default("PARTS", "1") } else { variant })
}

type ChooseProduct = fn(KernelRequest) -> Result<Product, String>;

/// The tensor-core kernel that multiplies the halves.
fn tensor_core_kernel(task: KernelRequest) -> Result<ChooseProduct, String> {
    if task.gpu.capability < 80 {
        return Err(format!("{NAME} needs sm_80 or later"));
    }
    if launches::real_terms(&task.shape) >= launches::MOST_TERMS {
        return Err(format!("{NAME} takes fewer than {} real terms in a sum", launches::MOST_TERMS));
    }
    let is_hopper = task.gpu.capability == 90;
    match task.parameter("WGMMA", 0..=is_hopper.into())?.map_or(is_hopper, |stated| stated == 1) {
        true => Ok(CudaWgmma::choose),
        false => {
            for (name, default) in WGMMA_ONLY {
                let stated = task.variant.params.0.get(name);
                if let Some(value) = stated.filter(|value| value.parse() != Ok(default)) {
                    return Err(format!("{name} is {value}; without wgmma it can only be {default}"));
                }
            }
            Ok(CudaMma::choose)
        }
    }
}

/// Plans the launches of all three GEMMs: f16, tf32 and SIMT. In each call, the device skips two of them.
fn plan(request: PlanRequest) -> Result<LaunchPlan, String> {
    let [tf32_variant, plain_variant] = &fallback_variants(request);
    let task = KernelRequest::new(request, NAME, &[Precision::F32, Precision::Cf32])?;
    let choose = tensor_core_kernel(task)?;
    let f16_task = task.with(product_of_halves(&task.shape, Precision::F16), task.variant);
    let tf32_task = task.with(product_of_halves(&task.shape, Precision::Tf32), tf32_variant);
    let plain_task = task.with(task.shape, plain_variant);
    let (f16, tf32, plain) = (choose(f16_task)?, choose(tf32_task)?, CudaSimt::choose(plain_task)?);

    let mut list = LaunchListBuilder::default();
    let splitter = Splitter::new(&mut list, task);
    let halves = Operands { sides: splitter.halves, ..task.operands() };
    splitter.add_splitting(&mut list);
    let f16_added = f16.add_to(&mut list, f16_task, halves, splitter.epilogue(Path::F16Split))?;
    splitter.add_repair(&mut list);
    let tf32_added = tf32.add_to(&mut list, tf32_task, halves, splitter.epilogue(Path::Tf32Split))?;
    let skippable = KernelEpilogue::Skippable(splitter.skip_flag(Path::Plain));
    let plain_added = plain.add_to(&mut list, plain_task, task.operands(), skippable)?;

    let labelled = [("split", f16_added), ("tf32 split", tf32_added), ("plain fallback", plain_added)];
    let products = labelled.map(|(label, added)| added.on_path(label));
    let plan = list.finish(&f16, products.into(), Some(splitter.path_counts));
    Ok(LaunchPlan { estimated_ns: plan.estimated_ns.map(|ns| ns + nanoseconds(&task)), ..plan })
}
