//! The built-in CUDA kernels. Each backend chooses a [`Product`], which becomes a list of launches.

mod arguments;
mod auto;
mod cost_model;
mod epilogue;
mod f16_split;
mod fused_epilogue;
mod grid_launch;
mod launch_list;
mod loaded;
mod mma;
mod naive;
mod ozaki;
mod product;
mod repack;
mod request;
mod shape;
mod simt;
mod split_k_reduce;
mod tiled;
mod weights;
mod wgmma;

pub use auto::CudaAuto;
pub use f16_split::CudaSplit;
pub use launch_list::LaunchList;
pub use mma::CudaMma;
pub use naive::CudaNaive;
pub use ozaki::CudaOzaki;
pub use simt::CudaSimt;
pub use tiled::CudaTiled;
pub use wgmma::{CudaWgmma, fitting as wgmma_fitting};

use super::{Backend, BackendSpec, LaunchPlan, PlanRequest};
use crate::outcome::PointError;
use crate::problem::{Axis, Precision, axes};
use arguments::{Argument, Field, Pointer, Struct};
use epilogue::KernelEpilogue;
use grid_launch::typed_build;
use launch_list::{Launch, LaunchListBuilder, Work};
use product::{MainKernel, Operands, Product, Staging, TileScheduler};
use request::KernelRequest;
use shape::Shape;

/// The precisions of `cuda-naive` and `cuda-tiled`, which convert each element to the accumulator type as they read it.
const PLAIN_PRECISIONS: &[Precision] =
    &[Precision::F32, Precision::F64, Precision::Cf32, Precision::Cf64, Precision::F16, Precision::Bf16];

/// The depth along k of one stage of the tensor-core kernels, in bytes.
const LINE: usize = 128;

/// A backend that runs each point as one [`Product`]. The `Product` provides repacking, split-K and the epilogue.
trait BuiltinKernel: Send + Sync {
    const NAME: &str;
    const PRECISIONS: &[Precision];
    const HAS_TILES: bool = true;
    const PARAMETERS: &[&str] = &[];
    const AXES: &[&Axis] = axes::FUSED;

    /// The kernel and its tile for this task. The error says why the point is skipped.
    fn choose(task: KernelRequest) -> Result<Product, String>;
}

impl<T: BuiltinKernel> Backend for T {
    fn spec(&self) -> BackendSpec<'_> {
        BackendSpec { has_tiles: T::HAS_TILES, parameters: T::PARAMETERS, axes: T::AXES, ..BackendSpec::gpu(T::NAME) }
    }

    fn plan(&self, request: PlanRequest) -> Result<LaunchPlan, PointError> {
        let task = KernelRequest::new(request, T::NAME, T::PRECISIONS).map_err(PointError::Skip)?;
        let (product, mut list) = (T::choose(task).map_err(PointError::Skip)?, LaunchListBuilder::default());
        let added =
            product.add_to(&mut list, task, task.operands(), KernelEpilogue::Linear).map_err(PointError::Skip)?;
        let plan = list.finish(&product, vec![added], None);
        Ok(LaunchPlan { tile: plan.tile.filter(|_| T::HAS_TILES), ..plan })
    }
}
