//! Split-K: blocks take ranges of k, and kernels/common/split_k_reduce.cu adds up their partial sums.

use super::{
    Argument, Field, KernelEpilogue, KernelRequest, Launch, LaunchListBuilder, Operands, Pointer, Shape, Struct,
    grid_launch,
};
use crate::problem::Storage;

const TILE: [usize; 3] = [4, 64, 1];

/// The layout of the partial sums: a whole batch of matrices for each range of k, with rows aligned to 16 bytes.
pub fn storage(shape: &Shape, splits: usize) -> Storage {
    let (c, dtype) = (shape.c, shape.sum_dtype());
    Storage { dtype, cols: c.cols.next_multiple_of(4), pad: 0, batch: c.batch * splits, ..c }
}

/// Adds the reduction launch, which adds up the partial sums and applies the product's epilogue.
pub fn add_reduction(
    list: &mut LaunchListBuilder,
    KernelRequest { shape, gpu, .. }: KernelRequest,
    splits: usize,
    partial_sums: Pointer,
    operands: Operands,
    epilogue: KernelEpilogue,
) {
    let sums = storage(&shape, 1);
    let build = grid_launch::typed_build("common/split_k_reduce.cu", &Shape { sides: [sums; 2], ..shape }, TILE);
    let fields =
        [("first", Field::Pointer(partial_sums)), ("ld", Field::I64(sums.ld())), ("count", Field::I64(splits))];
    let launch = Launch {
        entry: "split_k_reduce".into(),
        threads: TILE[0] * TILE[1],
        shared_bytes: 0,
        work: grid_launch::work(&shape, TILE, gpu),
        arguments: vec![
            grid_launch::argument(&shape, operands, 0),
            Argument::Struct(Struct::new("PartialSums", fields)),
        ],
    };
    epilogue.launch(list, &shape, build, launch);
}
