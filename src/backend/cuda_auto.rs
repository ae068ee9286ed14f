//! `cuda-auto`: the fastest kind of the project's own kernels that can run the point. Each picks its own tile.

use std::sync::Arc;

use super::cuda_mma::CudaMma;
use super::cuda_simt::CudaSimt;
use super::cuda_tiled::CudaTiled;
use super::cuda_wgmma::CudaWgmma;
use super::{Backend, Kernel, Platform, Recipe, Request};
use crate::cuda::{Binary, Context};
use crate::outcome::Trouble;

pub struct CudaAuto;

fn choose(request: Request) -> Result<(&'static dyn Backend, Recipe), Trouble> {
    let kinds: [&dyn Backend; 4] = [&CudaWgmma, &CudaMma, &CudaSimt, &CudaTiled];
    let none = || Trouble::Skip(format!("none of the project's kernels has {} on this GPU", request.problem.precision));
    kinds.into_iter().find_map(|kind| Some((kind, kind.recipe(request).ok()?))).ok_or_else(none)
}

impl Backend for CudaAuto {
    fn name(&self) -> &str {
        "cuda-auto"
    }

    fn platform(&self) -> Platform {
        Platform::Cuda
    }

    fn recipe(&self, request: Request) -> Result<Recipe, Trouble> {
        choose(request).map(|(_, recipe)| recipe)
    }

    fn load<'a>(
        &self,
        request: Request,
        binaries: &[Arc<Binary>],
        gpu: Option<&'a Context>,
    ) -> Result<Kernel<'a>, Trouble> {
        choose(request)?.0.load(request, binaries, gpu)
    }
}
