//! What the project's CUDA kernels share: one block for each tile of a row-major C, and one argument.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::{Backend, GpuKernel, Kernel, Platform, Recipe, Request, no_gpu};
use crate::cuda::{Binary, Build, Context, Launch, Module};
use crate::gemm::{Bytes, Format, Layout, Operand, Precision, Problem, Storage, Tile};
use crate::outcome::Trouble;

/// The precisions of the kernels that convert each element as they read it.
pub const PLAIN_PRECISIONS: &[Precision] =
    &[Precision::F32, Precision::F64, Precision::Cf32, Precision::Cf64, Precision::F16, Precision::Bf16];

/// Says so if the backend lacks the point's precision.
pub fn require_precision(request: Request, supported: &[Precision]) -> Result<(), String> {
    if supported.contains(&request.problem.precision) {
        return Ok(());
    }
    let names: Vec<_> = supported.iter().map(|precision| precision.name()).collect();
    Err(format!("{} has no {}; it has {}", request.variant.backend, request.problem.precision, names.join(", ")))
}

/// `Factor` in kernels/common/gemm.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Factor {
    data: u64,
    vector_step: usize,
    term_step: usize,
    batch_step: usize,
    conjugated: usize,
}

/// `Gemm` in kernels/common/gemm.cuh. With f32 scalars the kernel's is 8 bytes shorter.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    a: Factor,
    b: Factor,
    c: u64,
    ldc: usize,
    size: [usize; 3],
    first_block: usize,
    scalars: [u8; 16],
}

/// The sides of a row-major problem, each with its vectors as rows.
pub fn sides(by_rows: &Problem) -> [Storage; 2] {
    [by_rows.storage(Operand::A), by_rows.storage(Operand::B).transposed()]
}

/// The format of alpha and beta.
fn real_format(problem: &Problem) -> Format {
    if problem.precision.accumulator().digits() == 53 { Format::F64 } else { Format::F32 }
}

/// A pair that is stated along m and n, as the kernel sees it: column-major problems are transposed.
pub fn oriented(problem: &Problem, [m, n]: [usize; 2]) -> [usize; 2] {
    if problem.layout == Layout::Row { [m, n] } else { [n, m] }
}

pub struct TiledLaunch {
    /// The kernel's function, and the stem of its file.
    pub name: &'static str,
    pub tile: Tile,
    /// A block's part of C, as the kernel sees it.
    pub block_tile: [usize; 2],
    pub threads: usize,
    pub shared_bytes: usize,
    pub defines: Vec<(&'static str, usize)>,
}

impl TiledLaunch {
    /// The recipe, if the device can launch it.
    fn recipe(&self, request: Request) -> Result<Recipe, String> {
        let (problem, tile) = (request.problem, self.tile);
        let limits = request.device.gpu.as_ref().map(|gpu| gpu.limits).unwrap_or_default();
        if self.threads > limits.threads_per_block {
            let (threads, most) = (self.threads, limits.threads_per_block);
            let side = (most * (self.block_tile[0] * self.block_tile[1] / threads)).isqrt();
            return Err(format!(
                "tile {tile} needs {threads} threads per block; this device allows {most}. Use {side} or less"
            ));
        }
        if self.shared_bytes > limits.shared_per_block {
            let [needed, most] = [self.shared_bytes, limits.shared_per_block].map(Bytes::from);
            return Err(format!(
                "tile {tile} needs {needed} of shared memory per block; this device allows {most}. Use a smaller tile"
            ));
        }
        let build = Build::new(&format!("{}.cu", self.name))
            .define("INPUT", problem.precision.input())
            .define("OUTPUT", problem.output)
            .define("REAL", real_format(problem))
            .define("BM", self.block_tile[0])
            .define("BN", self.block_tile[1]);
        let build = self.defines.iter().fold(build, |build, (name, value)| build.define(name, value));
        Ok(Recipe {
            kernel: self.name.into(),
            tile: Some(tile),
            source_hash: Some(build.source_hash()),
            builds: vec![build],
            tile_sides: self.block_tile.into(),
            ..Recipe::default()
        })
    }

    fn load<'a>(
        &self,
        request: Request,
        binaries: &[Arc<Binary>],
        gpu: Option<&'a Context>,
    ) -> Result<Kernel<'a>, Trouble> {
        let (context, description) = gpu.zip(request.device.gpu.as_ref()).ok_or_else(no_gpu)?;
        let function = Module::load(&binaries[0])?.function(self.name)?;
        let (threads, shared_bytes, most_blocks) = (self.threads, self.shared_bytes as u32, description.limits.grid[0]);
        let resources = function.reserve(Launch { shared_bytes, ..Launch::linear(1, threads) }, context)?;
        let (problem, order) = request.problem.restated(Layout::Row);
        let size = [problem.size.m, problem.size.n, problem.size.k];
        let blocks = size[0].div_ceil(self.block_tile[0]) * size[1].div_ceil(self.block_tile[1]) * problem.batch;
        let enqueue = move |addresses: [u64; 3], scalars: [f64; 2]| {
            let [a, b] = [0, 1].map(|i| {
                let side = sides(&problem)[i];
                let ([vector_step, term_step], conjugated) = (side.steps(), side.conjugated.into());
                Factor {
                    data: addresses[order[i] as usize],
                    vector_step,
                    term_step,
                    batch_step: side.stride(),
                    conjugated,
                }
            });
            let ldc = problem.storage(Operand::C).ld();
            let mut arguments = Arguments { a, b, c: addresses[2], ldc, size, first_block: 0, scalars: [0; 16] };
            let real = real_format(&problem);
            real.encode(&mut arguments.scalars[..2 * real.width()], |i| scalars[i].into());
            (0..blocks).step_by(most_blocks).try_for_each(|first_block| {
                let launch = Launch { shared_bytes, ..Launch::linear(most_blocks.min(blocks - first_block), threads) };
                function.launch(&context.stream, launch, &[bytemuck::bytes_of(&Arguments { first_block, ..arguments })])
            })
        };
        Ok(Kernel::Gpu(GpuKernel { resources: Some(resources), ..GpuKernel::new(enqueue) }))
    }
}

/// A backend whose points are one [`TiledLaunch`] each.
pub trait TiledBackend: Send + Sync {
    const NAME: &str;
    const PRECISIONS: &[Precision];
    const HAS_TILES: bool = true;
    const PARAMETERS: &[&str] = &[];

    fn launch(request: Request) -> Result<TiledLaunch, String>;
}

impl<T: TiledBackend> Backend for T {
    fn name(&self) -> &str {
        T::NAME
    }

    fn platform(&self) -> Platform {
        Platform::Cuda
    }

    fn has_tiles(&self) -> bool {
        T::HAS_TILES
    }

    fn parameters(&self) -> Vec<String> {
        T::PARAMETERS.iter().map(|&name| name.into()).collect()
    }

    fn recipe(&self, request: Request) -> Result<Recipe, Trouble> {
        let recipe = require_precision(request, T::PRECISIONS)
            .and_then(|()| T::launch(request)?.recipe(request))
            .map_err(Trouble::Skip)?;
        Ok(Recipe { tile: recipe.tile.filter(|_| T::HAS_TILES), ..recipe })
    }

    fn load<'a>(
        &self,
        request: Request,
        binaries: &[Arc<Binary>],
        gpu: Option<&'a Context>,
    ) -> Result<Kernel<'a>, Trouble> {
        T::launch(request).map_err(Trouble::Skip)?.load(request, binaries, gpu)
    }
}
