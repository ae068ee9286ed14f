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
    let none = || {
        Trouble::Skip(format!(
            "none of the project's kernels can run it: {}",
            kinds
                .iter()
                .filter_map(|kind| kind.recipe(request).err())
                .take(2)
                .map(|it| it.to_string())
                .collect::<Vec<_>>()
                .join("; ")
        ))
    };
    let able: Vec<_> = kinds.into_iter().filter_map(|kind| Some((kind, kind.recipe(request).ok()?))).collect();
    // Repacking takes memory that a plainer kernel does without.
    let fits = able.iter().position(|(_, recipe)| recipe.memory(request.problem) <= request.device.memory);
    able.into_iter().nth(fits.unwrap_or(0)).ok_or_else(none)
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
