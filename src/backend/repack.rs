//! kernels/repack.cu: an operand that tensor cores cannot take as it lies is copied, on every call.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::Recipe;
use crate::cuda::{Address, Binary, Buffer, Build, Context, Function, Launch, Module};
use crate::gemm::Storage;
use crate::outcome::Trouble;

const SIDE: usize = 64;

/// `Repacking` in the kernel.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Repacking {
    from: Address,
    to: Address,
    leading: [usize; 2],
    extents: [usize; 2],
}

/// How a side, whose rows are its vectors, lies after repacking. None if it will do as it is.
/// `may_lie_across` is for a kernel that also takes lines that run across the vectors.
pub fn packed(side: &Storage, may_lie_across: bool) -> Option<Storage> {
    let width = side.format.width();
    let will_do = (side.ld() * width).is_multiple_of(16) && (side.by_rows || may_lie_across);
    (!will_do).then(|| Storage { by_rows: true, pad: side.cols.next_multiple_of(128 / width) - side.cols, ..*side })
}

/// A recipe with the builds and the memory that repacking adds at its end.
pub fn added_to(mut recipe: Recipe, sides: [Storage; 2], packed: [Option<Storage>; 2]) -> Recipe {
    for (side, packed) in sides.into_iter().zip(packed).filter_map(|(side, packed)| Some((side, packed?))) {
        let word = ["unsigned char", "unsigned short", "unsigned"][side.format.width().ilog2() as usize];
        recipe.builds.push(Build::new("repack.cu").define("WORD", word).define("ALONG_TERMS", u8::from(side.by_rows)));
        (recipe.workspace, recipe.kernel) = (recipe.workspace + packed.bytes(), format!("repack, {}", recipe.kernel));
    }
    recipe
}

/// A side on its way to a kernel.
pub struct Feed {
    /// As the kernel gets it.
    pub storage: Storage,
    /// With how it lies before.
    repacker: Option<(Function, Buffer, Storage)>,
}

impl Feed {
    /// `binaries` are those that [`added_to`] asked for.
    pub fn pair(
        sides: [Storage; 2],
        packed: [Option<Storage>; 2],
        binaries: &[Arc<Binary>],
    ) -> Result<[Self; 2], Trouble> {
        let mut binaries = binaries.iter();
        let [a, b] = [0, 1].map(|i| match packed[i].and_then(|packed| Some((packed, binaries.next()?))) {
            None => Ok::<_, Trouble>(Self { storage: sides[i], repacker: None }),
            Some((storage, binary)) => {
                let function = Module::load(binary)?.function("repack")?;
                Ok(Self { storage, repacker: Some((function, Buffer::new(storage.bytes().length())?, sides[i])) })
            }
        });
        Ok([a?, b?])
    }

    /// Queues the copy if there is one, and gives where the side will be.
    pub fn enqueue(&self, context: &Context, from: Address) -> Result<Address, Trouble> {
        let Some((function, buffer, side)) = &self.repacker else { return Ok(from) };
        let arguments = Repacking {
            from,
            to: buffer.address,
            leading: [side.ld(), self.storage.ld()],
            extents: [side.rows, side.cols],
        };
        // Each block has 64 bytes of the copy at least, so a grid covers 128 GiB at the worst.
        let blocks = side.rows.div_ceil(SIDE) * side.cols.div_ceil(SIDE) * side.batch;
        function
            .launch(&context.stream, Launch::linear(blocks, 256), &[bytemuck::bytes_of(&arguments)])
            .map(|()| buffer.address)
    }
}
