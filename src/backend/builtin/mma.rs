//! `cuda-mma`: chooses the tile, the warp tile and the stages of the mma.sync kernel, kernels/sm80/mma.cu.

use super::cost_model::{self, Candidate};
use super::weights::Packing;
use super::{BuiltinKernel, KernelRequest, LINE, MainKernel, Product, Staging, TileScheduler, repack, typed_build};
use crate::device::Gpu;
use crate::problem::{Axis, Precision, Role, Scales, axes};

const SIDES: [usize; 4] = [32, 64, 128, 256];

/// The tiles that the cost model chooses from, if their stages and warps fit in a block.
const TILES: [[usize; 2]; 6] = [[128, 256], [128, 128], [64, 128], [128, 64], [64, 64], [32, 32]];

pub struct CudaMma;

impl CudaMma {
    /// Whether `cuda-auto` should take this kernel where another can run. On most cards the f64 tensor cores are as slow
    /// as the token f64 units. In the other precisions, Hopper has `cuda-wgmma`, which is faster at every size.
    pub fn can_pay(precision: Precision, gpu: &Gpu, model: &str) -> bool {
        match precision {
            Precision::F64 | Precision::Cf64 => gpu.unit_rates(model).f64 >= 64,
            _ if gpu.capability == 90 => false,
            _ => gpu.has_tensor_cores(model),
        }
    }
}

fn oldest_capability(precision: Precision) -> u32 {
    match precision {
        Precision::F16 | Precision::I8 => 75,
        Precision::E4m3 | Precision::E5m2 => 89,
        _ => 80,
    }
}

/// Whether the GPU has cp.async. Without it, the next stage waits in registers.
fn copies_asynchronously(task: &KernelRequest) -> bool {
    task.gpu.capability >= 80
}

/// The largest warp tile. Its accumulators take 128 registers per lane. They take only 64 where the registers also hold
/// the next stage, or the high and low halves of `cuda-split` (f32), or the products of 8-bit floats before promotion.
fn largest_warp_tile(task: &KernelRequest) -> [usize; 2] {
    match task.shape.precision {
        Precision::Cf64 => [32, 32],
        Precision::F64 | Precision::F32 | Precision::E4m3 | Precision::E5m2 => [64, 32],
        _ if !copies_asynchronously(task) => [64, 32],
        _ => [64, 64],
    }
}

/// The warp tile and the number of threads for a block tile of m x n. None if a side is not supported, if the block
/// would have more than eight warps, or if it would have too few threads for the loader.
fn warps(task: &KernelRequest, [m, n]: [usize; 2]) -> Option<([usize; 2], usize)> {
    let [wm, wn] = largest_warp_tile(task);
    let own = [m, n].iter().all(|side| SIDES.contains(side)).then(|| [wm.min(m / 2), wn.min(n / 2)])?;
    let threads = 32 * (m / own[0]) * (n / own[1]);
    (threads <= 256 && m.max(n) <= threads).then_some((own, threads))
}

/// As many stages as leave shared memory for a second resident block, but at least three and at most six. A stated tile
/// gets two if three do not fit. Without cp.async, only one stage is ever in flight, so two are enough.
fn default_stages(task: &KernelRequest, [m, n]: [usize; 2]) -> usize {
    let fitting = task.gpu.limits.shared_per_block / (LINE * (m + n)).max(1);
    let is_tight = fitting < 3 && task.variant.tile.is_some();
    if is_tight || !copies_asynchronously(task) { 2 } else { (fitting / 2).clamp(3, 6) }
}

fn candidate(task: &KernelRequest, [m, n]: [usize; 2], stages: usize) -> Option<Candidate> {
    let (shape, width, units) = (task.shape, task.shape.term_bytes(), task.rates.units);
    let ([wm, wn], threads) = warps(task, [m, n])?;
    // A complex product takes four real ones, and a split product three.
    let (measured, operations) = match shape.precision {
        Precision::Cf64 => (62.0, units.tensor_f64 / 4),
        Precision::F64 => (245.0, units.tensor_f64),
        Precision::F32 => (600.0, units.f16 / 3),
        Precision::Tf32 => (1100.0, units.tf32),
        Precision::I8 => (4400.0, units.i8),
        Precision::E4m3 | Precision::E5m2 => (4400.0, units.fp8),
        _ => (2200.0, units.f16),
    };
    let peak = task.rates.limited(measured, operations);
    // Small warp tiles are limited by the bandwidth of shared memory.
    let rate = peak / (1.0 + (if width < 8 { 10.0 } else { 2.0 }) * (wm + wn) as f64 / (wm * wn) as f64);
    let resident_threads = if [wm, wn] == largest_warp_tile(task) { 256 } else { 512 };
    let resident = (task.gpu.limits.shared_per_block / (stages * LINE * (m + n))).clamp(1, resident_threads / threads);
    // f64 and cf64 operands are never repacked. Any other operand is repacked if it is not aligned. An 8-bit operand is
    // also repacked if it is MN-major, since the kernel cannot transpose it.
    let packed = [0, 1].map(|i| repack::packed(&shape, i, width > 1).filter(|_| width < 8));
    // A cf64 stage is so short that the barriers cost time, unless a second resident block hides them.
    let rate = if resident == 1 && width == 16 { rate * 0.95 } else { rate };
    let least_stage_ns = 100.0 + 500.0 / (stages - 1) as f64;
    Some(Candidate { tile: [m, n, LINE / width], packed, rate, least_stage_ns, store_ns: 0.08, resident, gang: 1 })
}

impl BuiltinKernel for CudaMma {
    const NAME: &str = "cuda-mma";
    const PRECISIONS: &[Precision] = &[
        Precision::F16,
        Precision::Bf16,
        Precision::Tf32,
        Precision::E4m3,
        Precision::E5m2,
        Precision::I8,
        Precision::F64,
        Precision::Cf64,
    ];
    const PARAMETERS: &[&str] = &["PARTS", "STAGES"];
    const AXES: &[&Axis] = axes::ALL;

    fn choose(task: KernelRequest) -> Result<Product, String> {
        let (precision, capability) = (task.shape.precision, task.gpu.capability);
        if capability < oldest_capability(precision) {
            return Err(format!(
                "cuda-mma has {precision} from sm_{} on; this device is sm_{capability}",
                oldest_capability(precision)
            ));
        }
        let form = task.shape.form;
        if form.scales == Scales::Block || form.groups.is_some() {
            return Err("cuda-mma has no block scales and no groups".into());
        }
        if form.weights.is_some() && !copies_asynchronously(&task) {
            return Err(format!("cuda-mma has 4-bit weights from sm_80 on; this device is sm_{capability}"));
        }
        let (width, stated_stages) = (task.shape.term_bytes(), task.parameter("STAGES", 2..=8)?);
        let stages = |tile| stated_stages.unwrap_or_else(|| default_stages(&task, tile));
        let (depth, unsuited) = (LINE / width, |tile| {
            let ([wm, wn], name, depth) =
                (task.oriented(largest_warp_tile(&task)), &task.variant.backend, LINE / width);
            format!(
                "tile {tile} does not suit {name} in {precision}: M and N are 32, 64, 128 or 256, and K is {depth}. A warp takes half of each side, up to {wm}x{wn}, and a block has at most eight warps"
            )
        });
        let candidates = match task.stated_tile(|_| depth) {
            Some((stated, [m, n, k])) => {
                vec![candidate(&task, [m, n], stages([m, n])).filter(|_| k == depth).ok_or_else(|| unsuited(stated))?]
            }
            None => {
                let fits = |&[m, n]: &[usize; 2]| stages([m, n]) * LINE * (m + n) <= task.gpu.limits.shared_per_block;
                TILES.into_iter().filter(fits).filter_map(|tile| candidate(&task, tile, stages(tile))).collect()
            }
        };
        let (index, staging, nanoseconds) = cost_model::choose(&task, &candidates)?;
        let (tile @ [m, n, _], shape) = (candidates[index].tile, staging.inner(&task.shape));
        let ([wm, wn], threads) = warps(&task, [m, n]).ok_or_else(|| unsuited(task.shown(tile)))?;

        let stages = stages([m, n]);
        let mut build = typed_build("sm80/mma.cu", &shape, tile).define_all([
            ("WM", wm),
            ("WN", wn),
            ("STAGES", stages),
            ("TERM_BYTES", width),
            ("IS_FP8", precision.is_fp8().into()),
            ("HALF_BYTES", shape.half_bytes()),
        ]);
        for (name, side) in ["A", "B"].into_iter().zip(shape.sides) {
            build = build.define_all([
                (&*format!("{name}_K_MAJOR"), side.by_rows.into()),
                (&format!("{name}_COPY"), if repack::is_aligned(&side) { 16 } else { width }),
                (&format!("{name}_CONJUGATED"), side.conjugated.into()),
            ]);
        }
        let weights = Packing::new(&shape, [tile[shape.side_of(Role::B)], depth], 1);
        if weights.is_some() {
            build = build.define("WEIGHTS_ARE_A", u8::from(shape.holds_weights(0)));
        }
        let (details, shared_bytes) = (String::new(), stages * LINE * (m + n));
        let kernel =
            MainKernel { entry: "mma", details, build, tile, threads, shared_bytes, scheduler: TileScheduler::Grid };
        Ok(Product { staging: Staging { weights, ..staging }, kernel, nanoseconds: Some(nanoseconds) })
    }
}
