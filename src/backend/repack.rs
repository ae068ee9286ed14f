//! kernels/repack.cu: an operand that tensor cores cannot take as it lies is copied, on every call.

use bytemuck::{Pod, Zeroable};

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
pub fn packed(side: &Storage) -> Option<Storage> {
    let width = side.format.width();
    let will_do = (side.ld() * width).is_multiple_of(16) && (side.by_rows || width == 2);
    (!will_do).then(|| Storage { by_rows: true, pad: side.cols.next_multiple_of(128 / width) - side.cols, ..*side })
}

pub fn build(side: &Storage) -> Build {
    let word = ["unsigned char", "unsigned short", "unsigned"][side.format.width().ilog2() as usize];
    Build::new("repack.cu").define("WORD", word).define("ALONG_TERMS", u8::from(side.by_rows))
}

pub struct Repacker {
    function: Function,
    buffer: Buffer,
    storages: [Storage; 2],
}

impl Repacker {
    pub fn new(binary: &Binary, side: Storage, packed: Storage) -> Result<Self, Trouble> {
        Ok(Self {
            function: Module::load(binary)?.function("repack")?,
            buffer: Buffer::new(packed.bytes().length())?,
            storages: [side, packed],
        })
    }

    /// Queues the copy, and gives where it will be.
    pub fn enqueue(&self, context: &Context, from: Address) -> Result<Address, Trouble> {
        let side = self.storages[0];
        let arguments = Repacking {
            from,
            to: self.buffer.address,
            leading: self.storages.map(|it| it.ld()),
            extents: [side.rows, side.cols],
        };
        // Each block writes at least one line of 128 bytes, so no device holds more than a grid's worth.
        let launch = Launch::linear(side.rows.div_ceil(SIDE) * side.cols.div_ceil(SIDE) * side.batch, 256);
        self.function.launch(&context.stream, launch, &[bytemuck::bytes_of(&arguments)]).map(|()| self.buffer.address)
    }
}
