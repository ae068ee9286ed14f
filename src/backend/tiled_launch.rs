//! What the project's CUDA kernels share: one block for each tile of a row-major C, and one argument.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::repack::{self, Feed};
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
pub struct Factor {
    pub data: u64,
    pub vector_step: usize,
    pub term_step: usize,
    pub batch_step: usize,
    pub conjugated: usize,
}

impl Factor {
    pub fn new(data: u64, side: &Storage) -> Self {
        let [vector_step, term_step] = side.steps();
        Self { data, vector_step, term_step, batch_step: side.stride(), conjugated: side.conjugated.into() }
    }
}

/// `Gemm` in kernels/common/gemm.cuh. With f32 scalars the kernel's is 8 bytes shorter.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Arguments {
    a: Factor,
    b: Factor,
    c: u64,
    ldc: usize,
    pub size: [usize; 3],
    first_block: usize,
    scalars: [u8; 16],
}

impl Arguments {
    pub fn new(by_rows: &Problem, [a, b]: [Factor; 2], c: u64, scalars: [f64; 2]) -> Self {
        let (size, real, ldc) =
            ([by_rows.size.m, by_rows.size.n, by_rows.size.k], real_format(by_rows), by_rows.storage(Operand::C).ld());
        let mut arguments = Self { a, b, c, ldc, size, first_block: 0, scalars: [0; 16] };
        real.encode(&mut arguments.scalars[..2 * real.width()], |i| scalars[i].into());
        arguments
    }
}

/// A file that includes common/gemm.cuh, with the macros that it asks for.
pub fn typed_build(name: &str, problem: &Problem, input: Format, [m, n]: [usize; 2]) -> Build {
    let build = Build::new(&format!("{name}.cu")).define("INPUT", input).define("OUTPUT", problem.output);
    build.define("REAL", real_format(problem)).define("BM", m).define("BN", n)
}

/// The sides of a row-major problem, each with its vectors as rows.
pub fn sides(by_rows: &Problem) -> [Storage; 2] {
    [by_rows.storage(Operand::A), by_rows.storage(Operand::B).transposed()]
}

/// The format of alpha and beta.
fn real_format(problem: &Problem) -> Format {
    match problem.precision.accumulator() {
        Format::Cf32 => Format::F32,
        Format::Cf64 => Format::F64,
        real => real,
    }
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
    /// How each side lies after repacking, if it is repacked.
    pub packed: [Option<Storage>; 2],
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
        let build = typed_build(self.name, problem, problem.precision.input(), self.block_tile);
        let build = self.defines.iter().fold(build, |build, (name, value)| build.define(name, value));
        let recipe = Recipe {
            kernel: self.name.into(),
            tile: Some(tile),
            tile_sides: self.block_tile.into(),
            ..Recipe::default()
        };
        let recipe = Recipe { source_hash: Some(build.source_hash()), builds: vec![build], ..recipe };
        Ok(repack::added_to(recipe, sides(&problem.restated(Layout::Row).0), self.packed))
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
        let feeds = Feed::pair(sides(&problem), self.packed, &binaries[1..])?;
        let enqueue = move |addresses: [u64; 3], scalars: [f64; 2]| {
            let [a, b] = [0, 1].map(|i| {
                feeds[i].enqueue(context, addresses[order[i] as usize]).map(|data| Factor::new(data, &feeds[i].storage))
            });
            let arguments = Arguments::new(&problem, [a?, b?], addresses[2], scalars);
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
