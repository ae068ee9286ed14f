//! `cuda-wgmma`: kernels/wgmma.cu.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::repack::{self, Feed};
use super::split_k::{self, Reducer};
use super::tiled_launch::{oriented, require_precision, sides};
use super::{Backend, GpuKernel, Kernel, Platform, Recipe, Request, no_gpu};
use crate::cuda::{Address, Binary, Build, Context, Launch, Module, TensorMap};
use crate::device::Gpu;
use crate::gemm::{Layout, Operand, Precision, Problem, Storage, Tile};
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
    has_map: i32,
    depth: i32,
}

/// A point as the kernel sees it, with C row-major.
struct Design {
    problem: Problem,
    order: [Operand; 2],
    /// Lines of C, and elements along one.
    tile: [usize; 2],
    stages: usize,
    cluster: usize,
    /// Terms in each part of k.
    depth: usize,
}

/// A guess at the nanoseconds of a product in `parts` parts of k.
fn cost(problem: &Problem, gpu: &Gpu, [m, n]: [usize; 2], parts: usize) -> f64 {
    let size = problem.size;
    let blocks = size.m.div_ceil(m) as f64 * size.n.div_ceil(n) as f64 * (problem.batch * parts) as f64;
    let stages = (size.k * problem.precision.input().width()).div_ceil(LINE).div_ceil(parts) as f64;
    // A stage takes as long as the slower of the tensor cores and the copies from L2.
    let per_stage = ((m * n) as f64 * 0.02).max((m.min(size.m) + n.min(size.n)) as f64 * 1.5).max(160.0);
    let per_tile = stages * per_stage + 500.0 + (m * n) as f64 * 0.04;
    // Parts take another launch, and go out to memory and back.
    let reduction = if parts > 1 { 4000.0 + problem.outputs() * parts as f64 * 0.004 } else { 0.0 };
    (blocks / gpu.multiprocessors as f64).ceil() * per_tile + reduction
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
            None => None,
            Some((stated, [m, n, k])) => Some(Some(oriented(request.problem, [m, n]))
                .filter(|[m, n]| k == depth && [64, 128].contains(m) && [64, 128, 256].contains(n))
                .ok_or_else(|| {
                    let ([m, n], precision) = (oriented(request.problem, [128, 256]), problem.precision);
                    format!("tile {stated} does not suit cuda-wgmma in {precision}: it takes powers of two from 64x64x{depth} to {m}x{n}x{depth}") })?),
        };
        let size = problem.size;
        let shapes = tile.map_or(vec![[128, 256], [128, 128], [64, 128], [128, 64], [64, 64]], |tile| vec![tile]);
        let choices = shapes.into_iter().flat_map(|tile| {
            let tiles = size.m.div_ceil(tile[0]).saturating_mul(size.n.div_ceil(tile[1])).saturating_mul(problem.batch);
            // Splitting pays only while multiprocessors would stand idle.
            (1..=(2 * gpu.multiprocessors / tiles).clamp(1, size.k.div_ceil(depth))).map(move |parts| (tile, parts))
        });
        let cost = |&(tile, parts): &([usize; 2], usize)| cost(&problem, gpu, tile, parts);
        let (tile, parts) = choices.min_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap_or(([64, 64], 1));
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
        let mut design =
            Self { problem, order, tile, stages: 0, cluster: 1, depth: size.k.div_ceil(parts).next_multiple_of(depth) };
        let most_stages =
            gpu.limits.shared_per_block.saturating_sub(design.shared_bytes()) / (LINE * (tile[0] + tile[1]) + 16);
        design.stages = parameter("STAGES", 2..=most_stages, most_stages.min(8))?;
        // A pair shares B, unless half of it would often have no rows, or one wave is too short to repay its start.
        let pairs_well = tile[0] == 128
            && tile[1] >= 128
            && tiles > 2 * gpu.multiprocessors
            && (size.m.div_ceil(tile[0]).is_multiple_of(2) || size.m > 4096);
        design.cluster = parameter("CLUSTER", 1..=(tile[1] / 64).min(2), 1 + usize::from(pairs_well))?;
        Ok(design)
    }

    /// The ring with its barriers, and two strips of 16 lines for each 16 rows.
    fn shared_bytes(&self) -> usize {
        self.stages * (LINE * (self.tile[0] + self.tile[1]) + 16) + 2 * self.tile[0] * LINE
    }

    /// The hardware transposes only 16-bit operands.
    fn packed(&self) -> [Option<Storage>; 2] {
        sides(&self.problem).map(|side| repack::packed(&side, side.format.width() == 2))
    }

    fn parts(&self) -> usize {
        self.problem.size.k.div_ceil(self.depth)
    }

    /// What the kernel writes: C, or the parts' sums.
    fn result(&self) -> Storage {
        if self.parts() > 1 { split_k::storage(&self.problem, self.parts()) } else { self.problem.storage(Operand::C) }
    }

    fn build(&self) -> Build {
        let (precision, output) = (self.problem.precision, self.result().format);
        let instruction = match precision {
            Precision::I8 => "k32.s32.s8.s8".into(),
            _ => format!("k{}.f32.{precision}.{precision}", 32 / precision.input().width()),
        };
        let [a, b] = [0, 1].map(|i| usize::from(self.packed()[i].unwrap_or(sides(&self.problem)[i]).by_rows));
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
        let build = Build::new("wgmma.cu").define("INSTRUCTION", instruction).define("OUTPUT", output);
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
        let ([m, n], depth, build) =
            (oriented(request.problem, design.tile), LINE / request.problem.precision.input().width(), design.build());
        let mut recipe = Recipe {
            kernel: format!("wgmma, {} stages, cluster {}", design.stages, design.cluster),
            tile: request.variant.tile.or(Some(Tile::Block(m as u32, n as u32, depth as u32))),
            source_hash: Some(build.source_hash()),
            builds: vec![build],
            tile_sides: design.tile.into(),
            ..Recipe::default()
        };
        if design.parts() > 1 {
            recipe.kernel += &format!(", k in {} parts", design.parts());
            recipe.builds.push(split_k::build(&design.problem));
            recipe.workspace = design.result().bytes();
        }
        Ok(repack::added_to(recipe, sides(&design.problem), design.packed()))
    }

    fn load<'a>(
        &self,
        request: Request,
        binaries: &[Arc<Binary>],
        gpu: Option<&'a Context>,
    ) -> Result<Kernel<'a>, Trouble> {
        let (context, gpu) = gpu.zip(request.device.gpu.as_ref()).ok_or_else(no_gpu)?;
        let design = Design::new(request).map_err(Trouble::Skip)?;
        let (function, is_split) = (Module::load(&binaries[0])?.function("wgmma")?, design.parts() > 1);
        let reducer = is_split.then(|| Reducer::new(&binaries[1], &design.problem, design.parts())).transpose()?;
        let feeds = Feed::pair(sides(&design.problem), design.packed(), &binaries[1 + usize::from(is_split)..])?;
        let (size, c) = (design.problem.size, design.result());
        let groups = size.m.div_ceil(design.tile[0] * design.cluster) * size.n.div_ceil(design.tile[1]) * c.batch;
        let blocks = groups.min(gpu.multiprocessors / design.cluster) * design.cluster;
        let launch =
            Launch { shared_bytes: design.shared_bytes() as u32, ..Launch::linear(blocks, 128 + 2 * design.tile[0]) };
        let (resources, precision) = (function.reserve(launch, context)?, design.problem.precision);
        let has_map = [c.ld(), c.line_len()].iter().all(|length| (length * c.format.width()).is_multiple_of(16));
        let enqueue = move |addresses: [Address; 3], scalars: [f64; 2]| {
            let [a, b] = [0, 1].map(|i| {
                let address = feeds[i].enqueue(context, addresses[design.order[i] as usize])?;
                TensorMap::new(address, &feeds[i].storage, 64, precision == Precision::Tf32)
            });
            let (result, factors) =
                reducer.as_ref().map_or((addresses[2], scalars), |reducer| (reducer.partial.address, [1.0, 0.0]));
            let map = if has_map { TensorMap::new(result, &c, 16, false)? } else { TensorMap::unused() };
            let extents = [size.m, size.n, size.k, design.problem.batch].map(|extent| extent as i32);
            let mut arguments = Arguments {
                c: result,
                ldc: c.ld(),
                extents,
                scalars: [0; 8],
                has_map: has_map.into(),
                depth: design.depth as i32,
            };
            precision.accumulator().encode(&mut arguments.scalars, |i| factors[i].into());
            function.launch(
                &context.stream,
                launch,
                &[a?.bytes(), b?.bytes(), map.bytes(), bytemuck::bytes_of(&arguments)],
            )?;
            reducer.as_ref().map_or(Ok(()), |reducer| reducer.enqueue(context, addresses[2], scalars))
        };
        Ok(Kernel::Gpu(GpuKernel { resources: Some(resources), ..GpuKernel::new(enqueue) }))
    }
}
