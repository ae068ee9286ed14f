//! kernels/reduce.cu: the second half of a product whose k is split among blocks.

use super::tiled_launch::{Arguments, Factor, typed_build};
use crate::cuda::{Address, Binary, Buffer, Build, Context, Function, Launch, Module};
use crate::gemm::{Operand, Problem, Storage};
use crate::outcome::Trouble;

const BLOCK: [usize; 2] = [8, 32];

/// The partial sums of a row-major problem: a whole batch for each part, in lines of whole 16-byte words.
pub fn storage(problem: &Problem, parts: usize) -> Storage {
    let c = problem.storage(Operand::C);
    Storage {
        format: problem.precision.accumulator(),
        cols: c.cols.next_multiple_of(4),
        pad: 0,
        batch: c.batch * parts,
        ..c
    }
}

pub fn build(problem: &Problem) -> Build {
    typed_build("reduce", problem, problem.precision.accumulator(), BLOCK)
}

pub struct Reducer {
    function: Function,
    pub partial: Buffer,
    problem: Problem,
    parts: usize,
}

impl Reducer {
    pub fn new(binary: &Binary, problem: &Problem, parts: usize) -> Result<Self, Trouble> {
        let partial = Buffer::new(storage(problem, parts).bytes().length())?;
        Ok(Self { function: Module::load(binary)?.function("reduce")?, partial, problem: problem.clone(), parts })
    }

    pub fn enqueue(&self, context: &Context, c: Address, scalars: [f64; 2]) -> Result<(), Trouble> {
        let (problem, one) = (&self.problem, storage(&self.problem, 1));
        let a = Factor::new(self.partial.address, &one);
        let mut arguments =
            Arguments::new(problem, [a, Factor { batch_step: one.stride() * one.batch, ..a }], c, scalars);
        arguments.size[2] = self.parts;
        // Only a C of few tiles is split, so one grid holds it.
        let blocks = problem.size.m.div_ceil(BLOCK[0]) * problem.size.n.div_ceil(BLOCK[1]) * problem.batch;
        self.function.launch(
            &context.stream,
            Launch::linear(blocks, BLOCK[0] * BLOCK[1]),
            &[bytemuck::bytes_of(&arguments)],
        )
    }
}
