//! 4-bit weights in the built-in kernels: the layout of kernels/common/weights.cuh, and the launch that reorders the
//! job's weights into it before a call.

use super::{Argument, Field, Launch, LaunchListBuilder, Pointer, Shape, Struct, Work};
use crate::cuda::compile::{Assertion, Build};
use crate::problem::{Bytes, Role, WeightFormat, Weights};

const STRIP_VECTORS: usize = 16;
const THREADS: usize = 256;
const MOST_BLOCKS: usize = 1 << 16;

/// How one kernel wants the weights.
#[derive(Clone, Copy)]
pub struct Packing {
    weights: Weights,
    /// The vectors of a tile, and the terms of a stage.
    tile: [usize; 2],
    steps_together: usize,
}

impl Packing {
    /// None if the product has no such weights. A lane loads the codes of `steps_together` steps at once.
    pub fn new(shape: &Shape, tile: [usize; 2], steps_together: usize) -> Option<Self> {
        shape.form.weights.map(|weights| Self { weights, tile, steps_together })
    }

    fn strip_bytes(&self) -> usize {
        let (terms, tensors) = (self.tile[1], 1 + usize::from(self.weights.format == WeightFormat::U4));
        STRIP_VECTORS * (terms / 2 + tensors * size_of::<u16>() * terms.div_ceil(self.weights.group))
    }

    /// The bytes of one stage of one tile.
    pub fn stage_bytes(&self) -> usize {
        self.tile[0] / STRIP_VECTORS * self.strip_bytes()
    }

    /// The bytes of all stages of one tile.
    pub fn tile_bytes(&self, shape: &Shape) -> Bytes {
        Bytes::from(self.stage_bytes()) * shape.extents()[2].div_ceil(self.tile[1])
    }

    pub fn bytes(&self, shape: &Shape) -> Bytes {
        let side = shape.sides[shape.side_of(Role::B)];
        self.tile_bytes(shape) * side.rows.div_ceil(self.tile[0]) * side.batch
    }

    pub fn define(&self, build: Build, shape: &Shape) -> Build {
        let format = format!("{:?}", self.weights.format).to_uppercase();
        let mut build = build.define("WEIGHTS", format).define("WEIGHT_TYPE", shape.precision).define_all([
            ("GROUP_SIZE", self.weights.group),
            ("STRIP_TERMS", self.tile[1]),
            ("STEPS_TOGETHER", self.steps_together),
        ]);
        build.assertions.push(Assertion::Constant { name: "weights::STRIP_BYTES".into(), value: self.strip_bytes() });
        build
    }

    /// Adds the launches that pack the weights, and returns where they leave them and their factors.
    pub fn add_preparation(&self, list: &mut LaunchListBuilder, shape: &Shape) -> [Pointer; 2] {
        let (side, bytes) = (shape.sides[shape.side_of(Role::B)], self.bytes(shape));
        let (to, words) = (list.buffer("packed weights", bytes), bytes.length() / size_of::<u32>());
        let zeros = if self.weights.format == WeightFormat::U4 { Pointer::tensor(Role::ZeroB) } else { Pointer::Null };
        let (has_factors, vectors) = (self.weights.format.is_float(), Bytes::from(side.rows) * side.batch);
        let factors =
            if has_factors { list.buffer("factors of weights", vectors * size_of::<f32>()) } else { Pointer::Null };
        let fields = [
            ("codes", Field::Pointer(Pointer::tensor(Role::B))),
            ("scales", Field::Pointer(Pointer::tensor(Role::ScaleB))),
            ("zeros", Field::Pointer(zeros)),
            ("to", Field::Pointer(to)),
            ("factors", Field::Pointer(factors)),
            ("line_bytes", Field::I64(shape.form.weight_line_bytes)),
            ("matrices", Field::I64(side.batch)),
            ("vectors", Field::I64(side.rows)),
            ("terms", Field::I64(side.cols)),
            ("words", Field::I64(words)),
        ];
        let build = self
            .define(Build::new("common/pack_weights.cu"), shape)
            .define("TILE_STRIPS", self.tile[0] / STRIP_VECTORS);
        let argument = Argument::Struct(Struct::new("Packing", fields));
        let finding = has_factors.then(|| ("find_factors", (vectors * 32).length()));
        for (entry, threads) in finding.into_iter().chain([("pack_weights", words)]) {
            let (work, arguments) = (Work::blocks(threads.div_ceil(THREADS).min(MOST_BLOCKS)), vec![argument.clone()]);
            list.prepare(
                build.clone(),
                Launch { entry: entry.into(), threads: THREADS, shared_bytes: 0, work, arguments },
            );
        }
        [to, factors]
    }
}
