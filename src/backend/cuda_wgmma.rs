//! `cuda-wgmma`: kernels/wgmma.cu.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::repack::{self, Repacker};
use super::tiled_launch::{oriented, require_precision, sides};
use super::{Backend, GpuKernel, Kernel, Platform, Recipe, Request, no_gpu};
use crate::cuda::{Address, Binary, Build, Context, Launch, Module, TensorMap};
use crate::device::Gpu;
use crate::gemm::{Format, Layout, Operand, Precision, Problem, Storage, Tile};
use crate::outcome::Trouble;

const PRECISIONS: [Precision; 6] =
    [Precision::F16, Precision::Bf16, Precision::Tf32, Precision::E4m3, Precision::E5m2, Precision::I8];

/// The copy engine's coordinates are 32-bit, and a tile may reach past the matrix.
const LARGEST_EXTENT: usize = (1 << 31) - 1024;

/// Bytes of terms in a stage.
const LINE: usize = 128;

pub struct CudaWgmma;

/// `Gemm` in the kernel.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    c: Address,
    ldc: usize,
    extents: [i32; 4],
    scalars: [u8; 8],
    has_map: u64,
}

/// A point as the kernel sees it, with C row-major.
struct Design {
    problem: Problem,
    order: [Operand; 2],
    /// Lines of C, and elements along one.
    tile: [usize; 2],
    stages: usize,
    cluster: usize,
}

/// The tile whose waves of blocks end soonest. Smaller tiles fetch more for each product, which costs as if they were larger.
fn default_tile(problem: &Problem, gpu: &Gpu) -> [usize; 2] {
    let cost = |&[m, n]: &[usize; 2]| {
        let tiles = problem.size.m.div_ceil(m) as f64 * problem.size.n.div_ceil(n) as f64 * problem.batch as f64;
        (tiles / gpu.multiprocessors as f64).ceil() * (m * n).max(76 * (m + n)) as f64
    };
    [[128, 256], [128, 128], [64, 128], [128, 64], [64, 64]]
        .into_iter()
        .min_by(|a, b| cost(a).total_cmp(&cost(b)))
        .unwrap_or_default()
}

impl Design {
    fn new(request: Request) -> Result<Self, String> {
        require_precision(request, &PRECISIONS)?;
        let gpu = request
            .device
            .gpu
            .as_ref()
            .filter(|gpu| gpu.capability == 90)
            .ok_or("cuda-wgmma needs a Hopper GPU (sm_90)")?;
        let ((problem, order), depth) =
            (request.problem.restated(Layout::Row), LINE / request.problem.precision.input().width());
        let tile = match request.variant.tile.map(|tile| (tile, tile.extents(|_| depth))) {
            None => default_tile(&problem, gpu),
            Some((stated, [m, n, k])) => Some(oriented(request.problem, [m, n]))
                .filter(|[m, n]| k == depth && [64, 128].contains(m) && [64, 128, 256].contains(n))
                .ok_or_else(|| {
                    let ([m, n], precision) = (oriented(request.problem, [128, 256]), problem.precision);
                    format!("tile {stated} does not suit cuda-wgmma in {precision}: it takes powers of two from 64x64x{depth} to {m}x{n}x{depth}")
                })?,
        };
        let size = problem.size;
        let tiles = size.m.div_ceil(tile[0]).saturating_mul(size.n.div_ceil(tile[1])).saturating_mul(problem.batch);
        if size.m.max(size.n).max(size.k).max(tiles) > LARGEST_EXTENT {
            return Err(format!("cuda-wgmma takes m, n, k and the count of tiles up to {LARGEST_EXTENT}"));
        }
        let parameter =
            |name: &str, range: std::ops::RangeInclusive<usize>, default| match request.variant.params.0.get(name) {
                None => Ok(default),
                Some(text) => (text.parse().ok().filter(|value| range.contains(value))).ok_or(format!(
                    "{name} is {text}; with this tile it is from {} to {}",
                    range.start(),
                    range.end()
                )),
            };
        let mut design = Self { problem, order, tile, stages: 0, cluster: 1 };
        let most_stages =
            gpu.limits.shared_per_block.saturating_sub(design.shared_bytes()) / (LINE * (tile[0] + tile[1]) + 16);
        design.stages = parameter("STAGES", 2..=most_stages, most_stages.min(8))?;
        // A pair shares B, unless half of it would often have no rows.
        let pairs_well = tile == [128, 256] && (size.m.div_ceil(tile[0]).is_multiple_of(2) || size.m > 4096);
        design.cluster = parameter("CLUSTER", 1..=(tile[1] / 64).min(2), 1 + usize::from(pairs_well))?;
        Ok(design)
    }

    /// The ring with its barriers, and two strips of 16 lines for each 16 rows.
    fn shared_bytes(&self) -> usize {
        self.stages * (LINE * (self.tile[0] + self.tile[1]) + 16) + 2 * self.tile[0] * LINE
    }

    /// Each side as it lies, and as it is repacked if it must be.
    fn sides(&self) -> [(Storage, Option<Storage>); 2] {
        sides(&self.problem).map(|side| (side, repack::packed(&side)))
    }

    fn build(&self) -> Build {
        let (precision, output) = (self.problem.precision, self.problem.output);
        let instruction = match precision {
            Precision::I8 => "k32.s32.s8.s8".into(),
            _ => format!("k{}.f32.{precision}.{precision}", 32 / precision.input().width()),
        };
        let [a, b] = self.sides().map(|(side, packed)| usize::from(packed.unwrap_or(side).by_rows));
        let numbers = [
            ("BM", self.tile[0]),
            ("BN", self.tile[1]),
            ("STAGES", self.stages),
            ("CLUSTER", self.cluster),
            ("WIDTH", precision.input().width()),
            ("IS_INTEGER", output.is_integer().into()),
            ("PROMOTES", precision.is_fp8().into()),
            // Promotion holds a piece's sums beside the tile's, and the registers have room for 128 columns more.
            ("PIECE", if precision.is_fp8() { self.tile[1].min(128) } else { self.tile[1] }),
            ("A_ALONG_TERMS", a),
            ("B_ALONG_TERMS", b),
        ];
        let build = Build::new("wgmma.cu")
            .define("INSTRUCTION", instruction)
            .define("OUTPUT", if output == Format::I32 { "int" } else { output.name() });
        numbers.into_iter().fold(build, |build, (name, value)| build.define(name, value))
    }
}

impl Backend for CudaWgmma {
    fn name(&self) -> &str {
        "cuda-wgmma"
    }

    fn platform(&self) -> Platform {
        Platform::Cuda
    }

    fn has_tiles(&self) -> bool {
        true
    }

    fn parameters(&self) -> Vec<String> {
        vec!["CLUSTER".into(), "STAGES".into()]
    }

    fn recipe(&self, request: Request) -> Result<Recipe, Trouble> {
        let design = Design::new(request).map_err(Trouble::Skip)?;
        let repacked: Vec<_> = design.sides().into_iter().filter_map(|(side, packed)| Some((side, packed?))).collect();
        let ([m, n], depth, build) =
            (oriented(request.problem, design.tile), LINE / request.problem.precision.input().width(), design.build());
        Ok(Recipe {
            kernel: format!(
                "{}wgmma, {} stages, cluster {}",
                "repack, ".repeat(repacked.len()),
                design.stages,
                design.cluster
            ),
            tile: request.variant.tile.or(Some(Tile::Block(m as u32, n as u32, depth as u32))),
            source_hash: Some(build.source_hash()),
            builds: [build].into_iter().chain(repacked.iter().map(|(side, _)| repack::build(side))).collect(),
            workspace: repacked.iter().map(|(_, packed)| packed.bytes()).sum(),
            tile_sides: design.tile.into(),
            ..Recipe::default()
        })
    }

    fn load<'a>(
        &self,
        request: Request,
        binaries: &[Arc<Binary>],
        gpu: Option<&'a Context>,
    ) -> Result<Kernel<'a>, Trouble> {
        let (context, gpu) = gpu.zip(request.device.gpu.as_ref()).ok_or_else(no_gpu)?;
        let design = Design::new(request).map_err(Trouble::Skip)?;
        let (function, mut others) = (Module::load(&binaries[0])?.function("wgmma")?, binaries[1..].iter());
        let [a, b] = design.sides().map(|(side, packed)| {
            let repacker = packed.and_then(|packed| Some(Repacker::new(others.next()?, side, packed))).transpose();
            repacker.map(|repacker| (packed.unwrap_or(side), repacker))
        });
        let (sides, size, c) = ([a?, b?], design.problem.size, design.problem.storage(Operand::C));
        let groups = size.m.div_ceil(design.tile[0] * design.cluster) * size.n.div_ceil(design.tile[1]) * c.batch;
        let blocks = groups.min(gpu.multiprocessors / design.cluster) * design.cluster;
        let launch =
            Launch { shared_bytes: design.shared_bytes() as u32, ..Launch::linear(blocks, 128 + 2 * design.tile[0]) };
        let (resources, precision) = (function.reserve(launch, context)?, design.problem.precision);
        let has_map = [c.ld(), c.line_len()].iter().all(|length| (length * c.format.width()).is_multiple_of(16));
        let enqueue = move |addresses: [Address; 3], scalars: [f64; 2]| {
            let [a, b] = [0, 1].map(|i| {
                let ((storage, repacker), address) = (&sides[i], addresses[design.order[i] as usize]);
                let address = repacker.as_ref().map_or(Ok(address), |repacker| repacker.enqueue(context, address))?;
                TensorMap::new(address, storage, 64, precision == Precision::Tf32)
            });
            let map = if has_map { TensorMap::new(addresses[2], &c, 16, false)? } else { TensorMap::unused() };
            let extents = [size.m, size.n, size.k, c.batch].map(|extent| extent as i32);
            let mut arguments =
                Arguments { c: addresses[2], ldc: c.ld(), extents, scalars: [0; 8], has_map: has_map.into() };
            precision.accumulator().encode(&mut arguments.scalars, |i| scalars[i].into());
            function.launch(
                &context.stream,
                launch,
                &[a?.bytes(), b?.bytes(), map.bytes(), bytemuck::bytes_of(&arguments)],
            )
        };
        Ok(Kernel::Gpu(GpuKernel { resources: Some(resources), ..GpuKernel::new(enqueue) }))
    }
}
