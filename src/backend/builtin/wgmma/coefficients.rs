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
    /// The wait for the first stage, which device memory spends on other loads: once, and for each block.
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

    /// Device memory. The last pair of times is for the part of C that L2 can hold, and what the rest adds.
    pub memory: f64,
    pub read_per_byte: f64,
    pub read_crossing_penalty: f64,
    pub shared_read_penalty: f64,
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
    start: 4690.0,
    start_per_block: 3.03,
    start_per_consumer: 86.0,
    start_of_multicast: 124.0,
    ramp: 59.2,
    ramp_per_block: 0.545,
    tensor_per_column: 0.991,
    busy_tensor_per_column: 0.895,
    promotion_penalty: 0.238,
    issue: 84.5,
    issue_per_column: 0.345,
    promotion_per_column: 1.03,
    issue_with_cp_async: 110.0,
    issue_with_multicast: 30.2,
    refill: 679.0,
    multicast_refill_penalty: 0.836,
    load_per_byte: 0.00655,
    unaligned_line: 1.01,
    filled_line: 1.03,
    copied_line: 0.735,
    l2_per_byte: 3.21e-5,
    l2_per_line: 0.00385,
    l2_tall_penalty: 0.104,
    l2_crossing_penalty: 1.45,
    l2_unaligned_penalty: 2.55,
    l2_cluster_split_penalty: 0.344,
    memory: 251.0,
    read_per_byte: 0.000312,
    read_crossing_penalty: 0.112,
    shared_read_penalty: 0.0268,
    write_crossing_penalty: 0.404,
    write_unaligned_penalty: 4.2,
    write_per_byte: 9.46e-5,
    write_back_per_byte: 0.000266,
    store: 141.0,
    store_per_byte: 0.0191,
    store_unaligned_penalty: 0.298,
    strip: 131.0,
    swapped_strip: 20.8,
    unscaled_strip: 264.0,
    narrow_strip: 127.0,
    split_k: 2040.0,
    split_k_per_part: 3.21,
    split_k_per_byte: 0.000501,
    cluster_per_part: 131.0,
    cluster_per_byte: 0.0197,
    stream_k: 1640.0,
    stream_k_per_byte: 0.0169,
    repack: 1360.0,
    repack_per_byte: 0.000296,
};
