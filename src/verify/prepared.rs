//! A problem's inputs and reference in one block of memory. The runner writes it once, and each worker that has points
//! of the problem reads it.

use std::fmt;

use bytemuck::cast_slice_mut;
use serde::{Deserialize, Serialize};

use super::JobInputs;
use super::reference::{Certificate, ReferenceShape};
use crate::host::product::Factor;
use crate::problem::{ByRole, Bytes, Coverage, Problem, Role, Tensor};

/// Above this share of C, downloading all of C is quicker than gathering the sampled elements.
const LARGEST_GATHERED_SHARE: f64 = 1.0 / 16.0;

/// What is prepared of a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ReferenceScope {
    pub coverage: Coverage,
    /// If not, each piece of the inputs is made when it is needed.
    pub holds_inputs: bool,
    pub computed_on: ComputedOn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ComputedOn {
    Cpu,
    /// The worker's GPU computes the reference. The block holds only a sample of it, and its certificate.
    Gpu,
}

impl fmt::Display for ComputedOn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Cpu { "cpu" } else { "gpu" })
    }
}

impl ReferenceScope {
    /// Whether a GPU can check the job's result without sending all of C to the host. That needs a reference on the
    /// GPU, or a CPU reference that is only a small sample.
    pub fn lets_device_compare(self, problem: &Problem) -> bool {
        self.computed_on == ComputedOn::Gpu
            || ReferenceShape::new(problem, self.coverage).covered_share() <= LARGEST_GATHERED_SHARE
    }
}

impl From<Coverage> for ReferenceScope {
    fn from(coverage: Coverage) -> Self {
        Self { coverage, holds_inputs: true, computed_on: ComputedOn::Cpu }
    }
}

/// The parts of a block, in order: the tensors that it holds, the CPU's reference, and any certificate.
pub(super) struct BlockLayout {
    pub tensors: ByRole<Bytes>,
    pub shape: ReferenceShape,
    pub certificate: Option<Bytes>,
}

impl BlockLayout {
    pub fn new(problem: &Problem, scope: ReferenceScope) -> Self {
        let tensors = problem.per_tensor(|Tensor { role, storage }| {
            let is_held = scope.holds_inputs && (role.is_input() || problem.reads_c());
            Bytes(storage.bytes().0.next_multiple_of(64)) * is_held.into()
        });
        let is_on_gpu = scope.computed_on == ComputedOn::Gpu;
        let shape = if is_on_gpu {
            ReferenceShape::for_certificate(problem)
        } else {
            ReferenceShape::new(problem, scope.coverage)
        };
        Self { tensors, certificate: is_on_gpu.then(|| Certificate::bytes(&shape)), shape }
    }
}

/// The two operands, given the block's tensors. Those that it does not hold are empty.
pub(super) fn factors<'a>(problem: &'a Problem, tensors: &ByRole<&'a [u8]>) -> [Factor<'a>; 2] {
    match tensors[Role::A].is_empty() {
        true => Factor::generated(problem),
        false => Factor::pair(problem, tensors),
    }
}

pub fn prepared_size(problem: &Problem, scope: impl Into<ReferenceScope>) -> Bytes {
    let BlockLayout { tensors, shape, certificate } = BlockLayout::new(problem, scope.into());
    tensors.values().copied().chain(certificate).sum::<Bytes>() + shape.bytes()
}

/// Fills a zeroed, aligned block of [`prepared_size`] bytes. The error says why the problem must be skipped.
pub fn prepare(problem: &Problem, scope: impl Into<ReferenceScope>, block: &mut [u8]) -> Result<(), String> {
    let (scope, mut rest) = (scope.into(), &mut *block);
    let BlockLayout { tensors, shape, certificate } = BlockLayout::new(problem, scope);
    let mut take = |bytes: Bytes| rest.split_off_mut(..bytes.length()).expect("the block has its layout's size");
    let tensors = problem.per_tensor(|Tensor { role, storage }| {
        let bytes = take(tensors[role]);
        if !bytes.is_empty() {
            problem.generate(role, &mut bytes[..storage.bytes().length()]);
        }
        &*bytes
    });
    let (factors, numbers) = (factors(problem, &tensors), cast_slice_mut(take(shape.bytes())));
    if let Some(bytes) = certificate {
        // The worker checks the range, once it has the whole reference.
        Certificate::compute(&shape, problem.seed, factors, numbers, cast_slice_mut(take(bytes)));
        return Ok(());
    }
    shape.compute(factors, numbers);
    JobInputs::new(problem, scope, block).range_on_host().check(
        problem.output,
        problem.accumulator(),
        shape.is_sampled(),
    )
}
