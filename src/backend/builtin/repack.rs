//! Repacking: on every call, kernels/common/repack.cu copies an operand whose layout or alignment the tensor-core
//! kernel cannot read into an aligned K-major buffer.

use super::{Argument, Field, LINE, Launch, LaunchListBuilder, Pointer, Shape, Struct, Work};
use crate::cuda::compile::Build;
use crate::problem::Storage;

const SIDE: usize = 64;

/// Whether every line (contiguous row or column) of the matrix is aligned to 16 bytes.
pub fn is_aligned(side: &Storage) -> bool {
    side.line_bytes().is_multiple_of(16)
}

/// The layout of an operand after repacking, or None if the kernel can read the operand as it is. 4-bit weights have
/// a layout of their own. `may_be_mn_major` says that the kernel also accepts an MN-major operand.
pub fn packed(shape: &Shape, index: usize, may_be_mn_major: bool) -> Option<Storage> {
    let side = &shape.sides[index];
    let pad = side.cols.next_multiple_of(side.dtype.count_in(LINE)) - side.cols;
    let will_do = shape.holds_weights(index) || is_aligned(side) && (side.by_rows || may_be_mn_major);
    (!will_do).then_some(Storage { by_rows: true, pad, ..*side })
}

/// Adds the launch that repacks one operand. The two pairs are the address and layout of the source and of the copy.
pub fn add_launch(list: &mut LaunchListBuilder, (from, side): (Pointer, Storage), (to, packed): (Pointer, Storage)) {
    let word = ["unsigned char", "unsigned short", "unsigned"][(side.dtype.bits() / 8).ilog2() as usize];
    let build = Build::new("common/repack.cu").define("WORD", word).define("K_MAJOR", u8::from(side.by_rows));
    let fields = [
        ("from", Field::Pointer(from)),
        ("to", Field::Pointer(to)),
        ("from_ld", Field::I64(side.ld())),
        ("to_ld", Field::I64(packed.ld())),
        ("vectors", Field::I64(side.rows)),
        ("terms", Field::I64(side.cols)),
    ];
    // One grid is enough: each block writes at least 64 bytes, so the largest grid covers at least 128 GiB.
    let blocks = side.rows.div_ceil(SIDE).saturating_mul(side.cols.div_ceil(SIDE)).saturating_mul(side.batch);
    let (work, arguments) = (Work::blocks(blocks), vec![Argument::Struct(Struct::new("Repacking", fields))]);
    list.launch(build, Launch { entry: "repack".into(), threads: 256, shared_bytes: 0, work, arguments });
}
