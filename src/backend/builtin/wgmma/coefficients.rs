//! The coefficients of the cost model of `cuda-wgmma`. examples/fit_cost_model fits them to a sweep on an H100.

use bytemuck::{Pod, Zeroable};

/// Times are in nanoseconds. A penalty is the share by which a time grows.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Coefficients {
    /// The start of the kernel: once, for each block, for each consumer warpgroup, and with multicast.
    pub start: f64,
    pub start_per_block: f64,
    pub start_per_consumer: f64,
    pub start_of_multicast: f64,
    /// The wait for the first stage, which a memory-bound product hides: once, and for each block.
    pub ramp: f64,
    pub ramp_per_block: f64,

    /// A stage of one consumer on the tensor cores, for each column: on one multiprocessor, and if all are busy.
    pub tensor_per_column: f64,
    pub busy_tensor_per_column: f64,
    pub promotion_penalty: f64,
    /// What a consumer cannot overlap in a stage: once, for each column, and with each of three features.
    pub issue: f64,
    pub issue_per_column: f64,
    pub promotion_per_column: f64,
    pub issue_with_cp_async: f64,
    pub issue_with_multicast: f64,
    /// The time from releasing a stage until it is full again.
    pub refill: f64,
    pub multicast_refill_penalty: f64,

    /// Loads into one multiprocessor.
    pub load_per_byte: f64,
    pub unaligned_line: f64,
    pub filled_line: f64,
    pub copied_line: f64,
    /// Loads from L2, of all multiprocessors together.
    pub l2_per_byte: f64,
    pub l2_per_line: f64,
    pub l2_tall_penalty: f64,
    pub l2_crossing_penalty: f64,
    pub l2_unaligned_penalty: f64,
    pub l2_cluster_split_penalty: f64,

    /// Device memory. The last two times are for all of C, and for the part of it that L2 cannot hold.
    pub memory: f64,
    pub read_per_byte: f64,
    pub read_crossing_penalty: f64,
    pub multicast_read_penalty: f64,
    pub write_crossing_penalty: f64,
    pub write_unaligned_penalty: f64,
    pub write_per_byte: f64,
    pub write_back_per_byte: f64,

    /// Storing a tile.
    pub store: f64,
    pub store_per_byte: f64,
    pub store_unaligned_penalty: f64,
    pub strip: f64,
    pub swapped_strip: f64,
    pub unscaled_strip: f64,
    pub narrow_strip: f64,

    /// The three reductions, and repacking.
    pub split_k: f64,
    pub split_k_per_part: f64,
    pub split_k_per_byte: f64,
    pub cluster_per_part: f64,
    pub cluster_per_byte: f64,
    pub stream_k: f64,
    pub stream_k_per_byte: f64,
    pub repack: f64,
    pub repack_per_byte: f64,
}

impl Coefficients {
    pub fn values(&self) -> &[f64] {
        bytemuck::cast_slice(std::slice::from_ref(self))
    }

    pub fn values_mut(&mut self) -> &mut [f64] {
        bytemuck::cast_slice_mut(std::slice::from_mut(self))
    }
}

pub const FITTED: Coefficients = Coefficients {
    start: 4500.0,
    start_per_block: 2.77,
    start_per_consumer: 87.9,
    start_of_multicast: 120.0,
    ramp: 110.0,
    ramp_per_block: 0.902,
    tensor_per_column: 1.04,
    busy_tensor_per_column: 0.74,
    promotion_penalty: 0.22,
    issue: 85.6,
    issue_per_column: 0.308,
    promotion_per_column: 1.13,
    issue_with_cp_async: 152.0,
    issue_with_multicast: 31.7,
    refill: 744.0,
    multicast_refill_penalty: 0.682,
    load_per_byte: 0.00638,
    unaligned_line: 1.13,
    filled_line: 1.81,
    copied_line: 1.02,
    l2_per_byte: 2e-5,
    l2_per_line: 0.00578,
    l2_tall_penalty: 0.11,
    l2_crossing_penalty: 2.16,
    l2_unaligned_penalty: 3.7,
    l2_cluster_split_penalty: 0.432,
    memory: 484.0,
    read_per_byte: 0.000308,
    read_crossing_penalty: 0.127,
    multicast_read_penalty: 0.274,
    write_crossing_penalty: 0.1,
    write_unaligned_penalty: 1.75,
    write_per_byte: 0.000133,
    write_back_per_byte: 0.000198,
    store: 153.0,
    store_per_byte: 0.0201,
    store_unaligned_penalty: 0.331,
    strip: 121.0,
    swapped_strip: 23.5,
    unscaled_strip: 237.0,
    narrow_strip: 161.0,
    split_k: 2100.0,
    split_k_per_part: 5.1,
    split_k_per_byte: 0.000249,
    cluster_per_part: 137.0,
    cluster_per_byte: 0.0172,
    stream_k: 1620.0,
    stream_k_per_byte: 0.0172,
    repack: 1340.0,
    repack_per_byte: 0.000319,
};
