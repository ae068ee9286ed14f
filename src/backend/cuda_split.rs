//! `cuda-split`: f32 and cf32 from three f16 products, or from `cuda-simt` where those would lose accuracy.

use std::rc::Rc;
use std::sync::Arc;

use super::cuda_mma::CudaMma;
use super::cuda_simt::CudaSimt;
use super::cuda_wgmma::CudaWgmma;
use super::own::halves::{self, Halver};
use super::own::{Call, OwnBackend, Plan, Task};
use super::{Backend, GpuKernel, Kernel, Platform, Recipe, Request, no_gpu};
use crate::cuda::{Binary, Build, Chain, Context};
use crate::gemm::{Params, Precision, Variant};
use crate::outcome::{Taken, Trouble};

const NAME: &str = "cuda-split";

pub struct CudaSplit;

/// One of the two products, of which the device runs one.
struct Path<'a> {
    task: Task<'a>,
    plan: Plan,
    recipe: Recipe,
}

impl<'a> Path<'a> {
    fn new<T: OwnBackend>(task: Task<'a>, label: &str) -> Result<Self, String> {
        let plan = T::plan(task)?;
        let recipe = plan.recipe(task)?;
        Ok(Self { task, plan, recipe: Recipe { kernel: format!("{label}, {}", recipe.kernel), ..recipe } })
    }
}

/// The plain product is nearly always called off, which is quickest if it is one launch. So it splits k only if that is long.
fn plain_variant(request: Request) -> Variant {
    let whole = (request.problem.size.k <= 2048).then(|| ("PARTS".into(), "1".into()));
    Variant { params: Params(whole.into_iter().collect()), ..Variant::of(NAME) }
}

/// The product of the halves, with the job's tile and parameters, and the plain one, with those of `plain`.
fn paths<'a>(request: Request<'a>, plain: &'a Variant) -> Result<[Path<'a>; 2], String> {
    let task = Task::new(request, NAME, &[Precision::F32, Precision::Cf32])?;
    if task.gpu.capability < 80 {
        return Err(format!("{NAME} needs sm_80 or later"));
    }
    let (in_halves, is_hopper) = (task.with(halves::product(&task.shape), task.variant), task.gpu.capability == 90);
    let split = match task.parameter("WGMMA", 0..=is_hopper.into())?.map_or(is_hopper, |stated| stated == 1) {
        true => Path::new::<CudaWgmma>(in_halves, "split"),
        false if task.parameter("CLUSTER", 1..=2)? == Some(2) => Err("CLUSTER is 2; only wgmma has clusters".into()),
        false => Path::new::<CudaMma>(in_halves, "split"),
    };
    Ok([split?, Path::new::<CudaSimt>(task.with(task.shape, plain), "too wide to split")?])
}

impl Backend for CudaSplit {
    fn name(&self) -> &str {
        NAME
    }

    fn platform(&self) -> Platform {
        Platform::Cuda
    }

    fn has_tiles(&self) -> bool {
        true
    }

    fn parameters(&self) -> Vec<String> {
        CudaWgmma::PARAMETERS.iter().chain(&["WGMMA"]).map(|&name| name.into()).collect()
    }

    fn recipe(&self, request: Request) -> Result<Recipe, Trouble> {
        let variant = plain_variant(request);
        let [split, plain] = paths(request, &variant).map_err(Trouble::Skip)?;
        let (shape, split, plain) = (plain.task.shape, split.recipe, plain.recipe);
        let builds = [vec![halves::build(&shape)], split.builds, plain.builds].concat();
        Ok(Recipe {
            source_hash: Some(Build::joint_source_hash(&builds)),
            builds,
            workspace: halves::workspace(&shape) + split.workspace + plain.workspace,
            guessed_ns: split.guessed_ns.map(|product| product + halves::nanoseconds(&shape)),
            ..split
        })
    }

    fn load<'a>(
        &self,
        request: Request,
        binaries: &[Arc<Binary>],
        gpu: Option<&'a Context>,
    ) -> Result<Kernel<'a>, Trouble> {
        let (context, variant, layout) = (gpu.ok_or_else(no_gpu)?, plain_variant(request), request.problem.layout);
        let (paths, binaries) = (paths(request, &variant).map_err(Trouble::Skip)?, &mut binaries.iter());
        let halver = Rc::new(Halver::new(&paths[1].task.shape, binaries)?);
        let labels = paths.each_ref().map(|path| (path.recipe.kernel.clone(), path.recipe.tile));
        let [split, plain] = paths.map(|path| path.plan.load(path.task, binaries, context));
        let products = [split?, plain?];
        let (resources, judge) = (products.each_ref().map(|product| product.resources), halver.clone());
        let taken = move || {
            let index = usize::from(!judge.settle(context)?);
            let (kernel, tile) = labels[index].clone();
            Ok((Taken { kernel, tile }, resources[index]))
        };
        let enqueue = move |addresses, scalars| {
            let chain = Chain::new(context);
            let calls = halver.enqueue(&chain, Call::new(layout, addresses, scalars))?;
            products.iter().zip(calls).try_for_each(|(product, call)| product.enqueue(&chain, call))
        };
        Ok(Kernel::Gpu(GpuKernel { taken: Some(Box::new(taken)), ..GpuKernel::new(enqueue) }))
    }
}
