//! Counts what a configuration has to do, for the cost model to put times on.

use super::config::{Config, Schedule, depth, promotes, slices, stages_per_tile};
use super::groups::GroupedRows;
use crate::backend::builtin::{KernelRequest, LINE, Shape};
use crate::problem::Storage;

/// The loads of one operand for one stage of an average tile.
#[derive(Clone, Copy, Debug)]
pub struct Loads {
    /// The bytes that reach each block.
    pub bytes: f64,
    /// The number of blocks that share each load.
    pub receivers: f64,
    /// The share of the lines that cross a cache line, and the share that do not start on a 32-byte sector.
    pub crossing: f64,
    pub unaligned: f64,
    /// The lines that one block's TMA loads, and the share of them that it fills with zeros beyond k.
    pub tma_lines: f64,
    pub filled: f64,
    /// The lines that a block copies with cp.async.
    pub copied_lines: f64,
    /// The number of lines that follow each other in memory.
    pub span: f64,
    /// The bytes of the whole operand, and whether several clusters read each of them.
    pub all_bytes: f64,
    pub is_shared: bool,
}

/// The stores of one tile.
#[derive(Clone, Copy, Debug)]
pub struct Stores {
    pub bytes: f64,
    /// The strips of each warp.
    pub strips: f64,
    pub has_narrow_strip: bool,
    /// Whether the kernel has the epilogue of `cuda-split`.
    pub undoes_scaling: bool,
    /// These three are as in `Loads`.
    pub span: f64,
    pub crossing: f64,
    pub unaligned: f64,
    /// The bytes of all tiles.
    pub all_bytes: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Workload {
    pub(super) config: Config,
    pub(super) loads: [Loads; 2],
    pub(super) stores: Stores,
    /// The tiles and the stages of the block that has the most, and the stages of all blocks.
    pub(super) tiles: f64,
    pub(super) stages: f64,
    pub(super) all_stages: f64,
    /// The stages that the ring buffer holds.
    pub(super) ring: f64,
    /// The blocks that run at once, in all and on one multiprocessor.
    pub(super) blocks: f64,
    pub(super) neighbours: f64,
    /// The number of blocks that share a tile, and the bytes of the sums that each of them holds.
    pub(super) parts: f64,
    pub(super) sum_bytes: f64,
    /// The wgmma instructions of a stage, over the usual four.
    pub(super) products: f64,
    /// The slices of a stage whose weights each consumer unpacks.
    pub(super) unpacked_slices: f64,
    pub(super) promotes: bool,
    /// The operands that are repacked, and the bytes that this reads and writes.
    pub(super) repacks: f64,
    pub(super) repacked_bytes: f64,
    pub(super) multiprocessors: f64,
    pub(super) l2_bytes: f64,
    /// The device's clock and memory bandwidth over those of the H100 that the model was fitted on.
    pub(super) clock_ratio: f64,
    pub(super) memory_ratio: f64,
}

/// The share of lines that do not start on a multiple of `unit` bytes, if they lie whole `steps` apart.
fn share_off(unit: usize, steps: [usize; 2]) -> f64 {
    1.0 - (1 << (steps[0] | steps[1] | unit).trailing_zeros()) as f64 / unit as f64
}

/// The bytes from one tile to the next along the lines of a matrix, or 0 if there is only one.
fn tile_step(matrix: &Storage, side: usize) -> usize {
    if matrix.line_len() > side { matrix.dtype.bytes(side) } else { 0 }
}

impl Loads {
    fn of(config: &Config, shape: &Shape, i: usize) -> Self {
        let (operands, side) = (config.operands(shape), config.block[i]);
        let (operand, k, depth, stages) = (operands[i], shape.extents()[2], depth(shape), stages_per_tile(shape));
        let terms = k as f64 / (stages * depth) as f64;
        let loaded = if config.cp_async[i] { side } else { config.lines(shape)[i] }.min(operand.rows);
        let lines = if operand.by_rows { loaded } else { loaded.next_multiple_of(depth) } as f64;
        let steps = [operand.line_bytes(), if operand.by_rows { 0 } else { tile_step(&operand, side) }];
        let (receivers, lines) = ([1, config.cluster][i], lines * slices(shape) as f64);
        let is_b = config.ordered([false, true])[i];
        let reads = GroupedRows::of(shape).filter(|_| is_b).map_or(1.0, |it| it.reads(config.cluster_tile()[0]));
        let plain = Self {
            bytes: (loaded * LINE * slices(shape)) as f64 * terms,
            receivers: receivers as f64,
            crossing: share_off(LINE, steps),
            unaligned: share_off(32, steps),
            tma_lines: if config.cp_async[i] { 0.0 } else { lines / receivers as f64 },
            filled: 1.0 - if operand.by_rows { (k / depth) as f64 / stages as f64 } else { terms },
            copied_lines: if config.cp_async[i] { lines } else { 0.0 },
            span: if operand.by_rows { 1.0 } else { side.div_ceil(depth) as f64 },
            all_bytes: operand.bytes().0 as f64 * reads,
            is_shared: operands[1 - i].rows > config.block[1 - i] * receivers,
        };
        let Some(packing) = config.packing(shape).filter(|_| i == 0) else { return plain };
        let (bytes, all_bytes) = (packing.stage_bytes() as f64, packing.bytes(shape).0 as f64);
        Self { bytes, all_bytes, crossing: 0.0, unaligned: 0.0, tma_lines: bytes / LINE as f64, filled: 0.0, ..plain }
    }
}

impl Stores {
    fn of(config: &Config, shape: &Shape) -> Self {
        let (c, [rows, cols, _]) = (config.staging(shape).inner(shape).c, config.tile(shape));
        let (width, steps) =
            (config.block[1].min(config.ordered([c.rows, c.cols])[1]), [c.line_bytes(), tile_step(&c, cols)]);
        Self {
            bytes: c.dtype.bytes(rows.min(c.rows) * cols.min(c.cols)) as f64,
            strips: c.dtype.bytes(width).div_ceil(LINE) as f64,
            span: c.dtype.bytes(cols).div_ceil(LINE) as f64,
            has_narrow_strip: !c.dtype.bytes(cols).is_multiple_of(LINE) || !rows.is_multiple_of(16),
            undoes_scaling: shape.halves.is_some() && !matches!(config.schedule, Schedule::SplitK(_)),
            crossing: share_off(LINE, steps),
            unaligned: share_off(32, steps),
            all_bytes: c.bytes().0 as f64,
        }
    }
}

impl Workload {
    pub(super) fn of(config: &Config, KernelRequest { shape, gpu, rates, .. }: &KernelRequest) -> Self {
        let (partition, per_tile) = (config.partition(shape, gpu), stages_per_tile(shape));
        let (waves, units) = (partition.tiles.div_ceil(partition.clusters) as f64, partition.work_units());
        let (part, whole) = (partition.part_stages as f64, per_tile as f64);
        let (tiles, stages, parts) = match config.schedule {
            Schedule::StreamK(_) => (waves + 1.0, waves * whole + part, (whole / part).ceil()),
            // The number of tiles is an estimate, so the last wave is taken to be half full.
            _ if shape.form.groups.is_some() => {
                let waves = (partition.tiles as f64 / partition.clusters as f64 + 0.5).max(1.0);
                (waves, waves * whole, 1.0)
            }
            _ => (waves, waves * part, partition.parts as f64),
        };
        let blocks = units.min(partition.clusters) * config.blocks_per_cluster(&partition);
        let packed = config.packed(shape).into_iter().flatten();
        let rows = config.block[0].min(config.ordered(shape.sides)[0].rows.next_multiple_of(16));
        Self {
            config: *config,
            loads: [0, 1].map(|i| Loads::of(config, shape, i)),
            stores: Stores::of(config, shape),
            tiles,
            stages,
            all_stages: config.tiles(shape) as f64 * config.cluster as f64 * whole,
            ring: config.default_stages(shape, gpu) as f64,
            blocks: blocks as f64,
            neighbours: blocks.div_ceil(gpu.multiprocessors) as f64,
            parts,
            sum_bytes: (rows * config.block[1] * size_of::<f32>()) as f64,
            products: if shape.halves.is_some() { 1.5 } else { slices(shape) as f64 },
            unpacked_slices: shape.form.weights.map_or(0.0, |_| slices(shape) as f64),
            promotes: promotes(shape),
            repacks: packed.clone().count() as f64,
            repacked_bytes: packed.map(|side| 2.0 * side.bytes().0 as f64).sum(),
            multiprocessors: gpu.multiprocessors as f64,
            l2_bytes: gpu.l2.0 as f64,
            clock_ratio: rates.clock_ratio,
            memory_ratio: rates.memory_ratio(),
        }
    }
}
