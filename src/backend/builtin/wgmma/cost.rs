//! The cost model of `cuda-wgmma`. Each unit that could limit the main loop gets a time, and the slowest one prevails.
//! The start, the last store, the reduction and any repacking are added to that.

use super::coefficients::Coefficients;
use super::config::Schedule;
use super::workload::{Loads, Workload};

/// Unpacking one slice of 4-bit weights: the time that a consumer waits for, and the time that it keeps others waiting.
const UNPACK_LATENCY_NS: f64 = 70.0;
const UNPACK_NS: f64 = 60.0;

/// The time of work that overlaps: the longest of `times`, and somewhat more if others come close to it.
fn overlapped<const N: usize>(times: [f64; N]) -> f64 {
    times.iter().map(|time| time.powi(4)).sum::<f64>().sqrt().sqrt()
}

fn only_if(holds: bool, value: f64) -> f64 {
    if holds { value } else { 0.0 }
}

impl Workload {
    fn over_operands(&self, time: impl Fn(&Loads) -> f64) -> f64 {
        self.loads.iter().map(time).sum()
    }

    /// The time in which a multiprocessor receives one stage for each of its blocks.
    fn load_ns(&self, c: &Coefficients) -> f64 {
        let time = |it: &Loads| {
            let slow_lines = it.tma_lines * (c.unaligned_line * it.unaligned + c.filled_line * it.filled);
            c.load_per_byte * it.bytes + slow_lines + c.copied_line * it.copied_lines
        };
        self.neighbours * self.over_operands(time)
    }

    /// The columns of a stage's wgmma instructions, over all consumers.
    fn columns(&self) -> f64 {
        (self.config.consumers() * self.config.block[1]) as f64 * self.products
    }

    fn stage_ns(&self, c: &Coefficients) -> f64 {
        let (width, multicasts) = (self.config.block[1] as f64, self.config.cluster > 1);
        let tensor = self.neighbours
            * self.columns()
            * c.tensor_per_column
            * (1.0 + only_if(self.promotes, c.promotion_penalty));
        let issue = c.issue
            + width * (c.issue_per_column * self.products + only_if(self.promotes, c.promotion_per_column))
            + only_if(self.config.cp_async.contains(&true), c.issue_with_cp_async)
            + only_if(multicasts, c.issue_with_multicast);
        let refill = c.refill * (1.0 + only_if(multicasts, c.multicast_refill_penalty)) / self.ring;
        let unpacking =
            self.unpacked_slices * UNPACK_LATENCY_NS.max(UNPACK_NS * self.neighbours * self.config.consumers() as f64);
        overlapped([tensor, issue, unpacking, self.load_ns(c), only_if(self.stages > self.ring, refill)])
    }

    fn store_ns(&self, c: &Coefficients) -> f64 {
        let (stores, config) = (&self.stores, &self.config);
        let strip =
            c.strip + only_if(config.swaps_ab, c.swapped_strip) + only_if(stores.undoes_scaling, c.unscaled_strip);
        let copy = stores.bytes * c.store_per_byte * (1.0 + c.store_unaligned_penalty * stores.unaligned);
        c.store + stores.strips * strip + only_if(stores.has_narrow_strip, c.narrow_strip) + copy
    }

    fn l2_ns(&self, c: &Coefficients) -> f64 {
        let time = |it: &Loads| {
            let penalty = c.l2_crossing_penalty * it.crossing + c.l2_unaligned_penalty * it.unaligned;
            c.l2_per_byte * it.bytes / it.receivers * (1.0 + penalty) + c.l2_per_line * it.tma_lines
        };
        // Neighbouring blocks share the kernel's B, which is better if that is the larger operand.
        let [a, b] = &self.loads;
        let penalty = only_if(matches!(self.config.schedule, Schedule::ClusterSplitK(_)), c.l2_cluster_split_penalty)
            + only_if(a.is_shared && a.all_bytes > b.all_bytes, c.l2_tall_penalty);
        self.all_stages * self.over_operands(time) * (1.0 + penalty)
    }

    fn memory_ns(&self, c: &Coefficients) -> f64 {
        let multicasts = self.config.cluster > 1;
        let read = |it: &Loads| {
            let penalty = c.read_crossing_penalty * it.crossing / it.span
                + only_if(it.is_shared && multicasts, c.multicast_read_penalty);
            it.all_bytes * c.read_per_byte * (1.0 + penalty)
        };
        // Each half of L2 may keep its own copy of a line.
        let (stores, held) = (&self.stores, self.l2_bytes / 2.0);
        let write = stores.all_bytes * c.write_per_byte + (stores.all_bytes - held).max(0.0) * c.write_back_per_byte;
        let penalty =
            c.write_crossing_penalty * stores.crossing / stores.span + c.write_unaligned_penalty * stores.unaligned;
        c.memory + (self.over_operands(read) + write * (1.0 + penalty)) / self.memory_ratio
    }

    fn reduction_ns(&self, c: &Coefficients) -> f64 {
        match self.config.schedule {
            Schedule::WholeTiles => 0.0,
            Schedule::SplitK(_) => {
                c.split_k + c.split_k_per_part * self.parts + c.split_k_per_byte * self.stores.all_bytes
            }
            Schedule::ClusterSplitK(_) => c.cluster_per_part * self.parts + c.cluster_per_byte * self.sum_bytes,
            Schedule::StreamK(_) => c.stream_k + c.stream_k_per_byte * self.sum_bytes * self.parts,
        }
    }

    /// The time of one call, as the events measure it with a cold cache.
    pub fn nanoseconds(&self, c: &Coefficients) -> f64 {
        let start = c.start
            + c.start_per_block * self.blocks
            + c.start_per_consumer * self.config.consumers() as f64
            + only_if(self.config.cluster > 1, c.start_of_multicast);
        let (ramp, store) = (c.ramp + c.ramp_per_block * self.blocks + self.load_ns(c), self.store_ns(c));
        let busiest_block = ramp + self.stages * self.stage_ns(c) + (self.tiles - 1.0) * store;
        let all_tensor_cores = self.all_stages * self.columns() * c.busy_tensor_per_column / self.multiprocessors;
        let on_chip = overlapped([busiest_block, all_tensor_cores, self.l2_ns(c)]);
        let main_loop = overlapped([on_chip / self.clock_ratio, self.memory_ns(c)]);
        let repacking = c.repack * self.repacks + c.repack_per_byte * self.repacked_bytes / self.memory_ratio;
        start + main_loop + store / self.clock_ratio + self.reduction_ns(c) + repacking
    }
}
