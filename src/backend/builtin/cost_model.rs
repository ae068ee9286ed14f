//! The cost model of `cuda-simt` and `cuda-mma`: estimates the time of a product, in order to choose the tile, the
//! split-K factor and the kernel. `cuda-wgmma` has a model of its own, in wgmma/cost.rs.
//!
//! The rates were measured on an H100, and are scaled by the device's clock, units and memory bandwidth. The latencies
//! are taken to be the same on every GPU.

use super::{KernelRequest, Staging, repack, split_k_reduce};
use crate::device::{Gpu, UnitRates};
use crate::problem::{Bytes, Storage};

/// The time that one more kernel launch adds to a sequence of launches.
pub const LAUNCH_NS: f64 = 2200.0;

/// What the events measure for a product of no size. The estimates leave it out.
pub const CALL_NS: f64 = 4100.0;

/// On an H100, the bandwidth from L2 to one multiprocessor, and that of device memory.
const COPY_BYTES_PER_NS: f64 = 85.0;
const MEMORY_BYTES_PER_NS: f64 = 2600.0;

/// The highest clock and the nominal memory bandwidth of that H100.
const MEASURED_CLOCK_MHZ: f64 = 1980.0;
const MEASURED_GB_PER_S: f64 = 3352.32;

/// How a device compares with the H100 on which the model's rates were measured.
#[derive(Clone, Copy)]
pub struct DeviceRates {
    pub units: UnitRates,
    /// The device's clock over the H100's.
    pub clock_ratio: f64,
    memory_bytes_per_ns: f64,
}

impl DeviceRates {
    pub fn of(gpu: &Gpu, model: &str) -> Self {
        // The drivers of some integrated GPUs report no clock.
        let ratio = |own: f64, measured: f64| if own > 0.0 { own / measured } else { 1.0 };
        Self {
            units: gpu.unit_rates(model),
            clock_ratio: ratio(gpu.clock_mhz, MEASURED_CLOCK_MHZ),
            memory_bytes_per_ns: MEMORY_BYTES_PER_NS * ratio(gpu.memory_gb_per_s, MEASURED_GB_PER_S),
        }
    }

    /// The multiply-adds per nanosecond of a kernel that had `measured` on the H100, on a unit that does `operations` in
    /// each cycle here. A faster unit than the H100's gains nothing, since the kernel cannot feed it faster.
    pub fn limited(&self, measured: f64, operations: usize) -> f64 {
        measured.min(operations as f64 / 2.0 * MEASURED_CLOCK_MHZ / 1e3) * self.clock_ratio
    }

    /// The device's memory bandwidth over the H100's.
    pub fn memory_ratio(&self) -> f64 {
        self.memory_bytes_per_ns / MEMORY_BYTES_PER_NS
    }

    /// The time of a memory-bound launch that reads or writes `bytes` in total.
    pub fn pass_ns(&self, bytes: Bytes) -> f64 {
        LAUNCH_NS + bytes.0 as f64 / self.memory_bytes_per_ns
    }
}

/// A tile that a kernel could use, with the numbers from which its time is estimated.
#[derive(Clone, Copy)]
pub struct Candidate {
    /// BM, BN and BK.
    pub tile: [usize; 3],
    /// The layout of each operand after repacking, or None if the operand is not repacked.
    pub packed: [Option<Storage>; 2],
    /// Multiply-adds per nanosecond on a busy multiprocessor.
    pub rate: f64,
    /// The least time that one stage of the main loop takes, because of memory latency.
    pub least_stage_ns: f64,
    /// The time that the epilogue takes for each element of the tile.
    pub store_ns: f64,
    /// The number of blocks that are resident on a multiprocessor at once.
    pub resident: usize,
    /// The number of blocks that it takes to give a warp to each of a multiprocessor's four warp schedulers.
    pub gang: usize,
}

impl Candidate {
    fn nanoseconds(&self, task: &KernelRequest, splits: usize) -> f64 {
        let (shape, multiprocessors, rates) = (&task.shape, task.gpu.multiprocessors, task.rates);
        let ([lines, across, terms], [m, n, k]) = (self.tile, shape.extents());
        let blocks = (shape.tiles(self.tile) as f64 * splits as f64 / multiprocessors as f64).ceil();
        let (rounds, area) = ((blocks / self.resident as f64).ceil(), (lines * across) as f64);
        // With their scales, 4-bit weights take under a third of the bytes.
        let share = |side| if shape.holds_weights(side) { 0.3 } else { 1.0 };
        let copy = (lines.min(m) as f64 * share(0) + across.min(n) as f64 * share(1))
            * (terms * shape.term_bytes()) as f64
            / (COPY_BYTES_PER_NS * rates.clock_ratio);
        let arithmetic = (blocks / self.gang as f64).ceil() * self.gang as f64 * area * terms as f64 / self.rate;
        let stage = arithmetic.max(blocks * copy).max(rounds * self.least_stage_ns);
        // If the rows of C are not aligned to 16 bytes, C is stored element by element.
        let per_element = self.store_ns + if splits == 1 && !repack::is_aligned(&shape.c) { 0.2 } else { 0.0 };
        let ends = rounds * 500.0 + blocks * area * per_element;
        // With split-K, the partial sums are written to memory and read back.
        let reduction = if splits > 1 { rates.pass_ns(split_k_reduce::storage(shape, splits).bytes()) } else { 0.0 };
        let repacking: f64 = self.packed.iter().flatten().map(|side| rates.pass_ns(side.bytes() * 2)).sum();
        let reading =
            (0..2).map(|i| shape.sides[i].bytes().0 as f64 * share(i)).sum::<f64>() / rates.memory_bytes_per_ns;
        (k.div_ceil(terms).div_ceil(splits) as f64 * stage).max(reading) + ends + reduction + repacking
    }
}

/// Chooses the fastest candidate and split-K factor. Returns the candidate's index, its staging and its estimated
/// nanoseconds. If the job sets the parameter `PARTS`, that is the split-K factor.
pub fn choose(task: &KernelRequest, candidates: &[Candidate]) -> Result<(usize, Staging, f64), String> {
    let (shape, multiprocessors, k) = (task.shape, task.gpu.multiprocessors, task.shape.extents()[2]);
    let stated = task.parameter("PARTS", 1..=1024)?;
    let choices = candidates.iter().enumerate().flat_map(|(index, candidate)| {
        // Split-K pays only if there are too few tiles to keep all multiprocessors busy.
        let useful = (2 * candidate.resident * multiprocessors / shape.tiles(candidate.tile)).max(1);
        let splits = stated.map_or(1..=useful.min(k.div_ceil(candidate.tile[2])), |splits| splits..=splits);
        splits.map(move |splits| (index, splits, candidate.nanoseconds(task, splits)))
    });
    let (index, splits, nanoseconds) = choices.min_by(|a, b| a.2.total_cmp(&b.2)).ok_or("no tile suits the point")?;
    let Candidate { tile, packed, .. } = candidates[index];
    Ok((
        index,
        Staging { packed, k_per_split: k.div_ceil(splits).next_multiple_of(tile[2]), weights: None },
        nanoseconds,
    ))
}
