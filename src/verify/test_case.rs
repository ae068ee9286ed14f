//! A set of inputs whose product is known.

use bytemuck::{Pod, Zeroable};

use super::{Formula, JobInputs};
use crate::problem::{DType, Epilogue, Role, Run, Step, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TestCaseKind {
    /// The job's own inputs, against the reference.
    Job,
    Exactness,
    /// The same with the opposite argument of the activation, which may hide an error below zero.
    MirroredExactness,
    /// Full mantissas in this tensor.
    Precision(Role),
    /// Values from both ends of the type's range in this operand.
    Range(Role),
    /// Inputs of one sign, whose sums are exact in this accumulator.
    OneSign(DType),
    /// Scales, codes and groups that differ from their neighbours, for a kernel with this accumulator.
    Index(DType),
}

/// What an element of C must be.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Expected {
    pub value: Value,
    /// The largest error that passes. Negative where the value is not known.
    pub bound: f64,
}

impl Expected {
    /// An element that a sampled reference leaves out. It still has to be finite.
    pub const UNKNOWN: Self = Self { value: Value::ZERO, bound: -1.0 };

    pub fn admits(&self, actual: Value) -> bool {
        if self.is_known() { modulus(actual - self.value) <= self.bound } else { actual.is_finite() }
    }

    pub fn is_known(&self) -> bool {
        self.bound >= 0.0
    }
}

pub trait TestCase: Sync {
    fn kind(&self) -> TestCaseKind;

    fn epilogue(&self) -> Epilogue;

    /// Fills a piece of a stored operand that begins with element `first`. C is asked for only if beta is not 0.
    fn fill(&self, role: Role, first: usize, bytes: &mut [u8]);

    /// The answer for a run of C.
    fn expect(&self, run: &Run, into: &mut [Expected]);

    /// The same inputs and answer, in a form that a GPU can compute.
    fn formula(&self) -> Formula<'_>;

    /// Where the case lies in the product that its formula describes, if it is one panel of that.
    fn panel(&self) -> Option<Step> {
        None
    }

    /// The job's inputs and reference, if this case is those or a panel of them.
    fn job(&self) -> Option<&JobInputs<'_>> {
        if let Formula::Job(job) = self.formula() { Some(job) } else { None }
    }
}

/// The modulus. Quick for real values, and free of overflow and underflow for complex ones.
#[inline(always)]
pub fn modulus(z: Value) -> f64 {
    if z.im == 0.0 {
        return z.re.abs();
    }
    let square = z.norm_sqr();
    if square.is_normal() { square.sqrt() } else { z.norm() }
}
