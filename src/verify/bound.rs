//! How far a right kernel may be from the reference, in any order of summation.
//!
//! The bound is `per_magnitude * sum|a||b|`, plus the rounding of alpha, beta and the output, plus
//! underflow. `per_magnitude` has a part for the products and a part for the running sum, and the
//! second depends on how the terms add up. docs/verification.md gives the reasoning.

use bytemuck::{Pod, Zeroable};

use super::test_case::modulus;
use crate::problem::{DType, Distribution, Precision, Problem, Tolerance, Value, pow2};

/// What is known of the terms of a sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Terms {
    /// Random signs and like sizes: the running sum stays near sqrt(k) terms.
    Cancelling,
    /// The running sum may be as large as all terms together, but the rounding errors are random.
    Noisy,
    /// Every rounding error may point the same way.
    Any,
}

impl Terms {
    pub fn of(problem: &Problem, accumulator: DType) -> Self {
        let (sides, input) = ([&problem.inputs.a, &problem.inputs.b], problem.precision.input());
        let is_level =
            |side: &Distribution| !matches!(side, Distribution::Wide | Distribution::Identity | Distribution::File(_));
        let is_centred = |side: &Distribution| match *side {
            Distribution::Normal => true,
            Distribution::Uniform { low, high } => low == -high,
            Distribution::Integers { low, high } => low.checked_neg() == Some(high),
            _ => false,
        };
        // Terms stop looking random once a step of the running sum is as coarse as their spread.
        let coarseness = problem.size.k as f64 * accumulator.roundoff();
        // Beside a file's dominant value, small terms of one sign are all rounded away. Only random signs prevent that.
        let has_file = sides.iter().any(|side| side.is_file());
        let is_noisy = |side: &Distribution| match *side {
            Distribution::Normal | Distribution::Wide => true,
            Distribution::Uniform { .. } if has_file && !is_centred(side) => false,
            // Subnormals are as far apart as the smallest normal numbers, so a range among them has few values.
            Distribution::Uniform { low, high } => {
                high - low > 128.0 * coarseness * low.abs().max(high.abs()).max(input.smallest_normal())
            }
            _ => false,
        };
        if sides.into_iter().all(is_level) && sides.into_iter().any(is_centred) {
            Self::Cancelling
        } else if sides.into_iter().any(is_noisy) {
            Self::Noisy
        } else {
            Self::Any
        }
    }
}

/// Units of rounding that every sum is allowed, whatever its length.
pub const BASE_UNITS: f64 = 16.0;

/// The relative error of an operand cut to tf32. Hardware truncates where a kernel does not round.
pub const TF32_CUT: f64 = pow2(-10);

/// What a term may lose on tensor cores beside a subnormal input. They do not normalise it, so they align and cut the
/// products as if it were the smallest normal number. 8-bit subnormals are too near that number to matter.
fn cut_of_subnormals(problem: &Problem) -> f64 {
    let input = problem.precision.input();
    let cut = match problem.precision {
        Precision::Tf32 => TF32_CUT,
        Precision::F16 | Precision::Bf16 => 2.0 * DType::F32.roundoff(),
        _ => 0.0,
    };
    let largest =
        |side: &Distribution| side.range(input).into_iter().fold(input.smallest_normal(), |a, b| a.max(b.abs()));
    cut * input.smallest_normal() * (largest(&problem.inputs.a) + largest(&problem.inputs.b))
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct Bound {
    pub per_magnitude: f64,
    pub per_addend: f64,
    pub per_result: f64,
    pub underflow: f64,
}

impl From<Tolerance> for Bound {
    fn from(Tolerance { abs, rel }: Tolerance) -> Self {
        Self { per_magnitude: 0.0, per_addend: 0.0, per_result: rel, underflow: abs }
    }
}

impl Bound {
    pub fn new(problem: &Problem, accumulator: DType) -> Self {
        let precision = problem.precision;
        let k = problem.size.k as f64 * if precision.is_complex() { 2.0 } else { 1.0 };
        // Tensor cores truncate as they add, so their errors all point toward zero. Sums in f16 are rounded.
        let truncates = (precision == Precision::Tf32 || precision.is_narrow_float()) && accumulator != DType::F16;
        let terms = Terms::of(problem, accumulator);
        let growth = match (terms, truncates) {
            (Terms::Cancelling, false) => k.min(16.0),
            (Terms::Noisy, false) => k.min(6.0 * k.sqrt()),
            (Terms::Any, false) | (Terms::Noisy, true) => k,
            (Terms::Cancelling, true) => 3.0 * k.sqrt(),
            (Terms::Any, true) => 2.0 * k,
        };
        // An f64 kernel is as good as the reference, whose own error therefore counts too.
        let unit = accumulator.roundoff() * if accumulator.digits() == 53 { 2.0 } else { 1.0 };
        let narrowing = match precision {
            Precision::Tf32 => 2.0 * TF32_CUT + TF32_CUT * TF32_CUT,
            // 8-bit tensor cores keep about 13 bits between promotions to f32, up to 128 terms apart.
            _ if precision.is_fp8() && terms == Terms::Cancelling => pow2(-13) * (192.0 / k.sqrt()).min(12.0),
            // Beside a dominant value in a file, each of the other terms may lose a whole step.
            _ if precision.is_fp8() && (problem.inputs.a.is_file() || problem.inputs.b.is_file()) => pow2(-13) * 132.0,
            _ if precision.is_fp8() => pow2(-13) * 64.0,
            _ => 0.0,
        };
        let alpha = problem.epilogue().alpha.abs();
        let output_roundoff = if problem.output == problem.accumulator() { 0.0 } else { problem.output.roundoff() };
        let per_sum = (BASE_UNITS + growth) * unit + narrowing;
        // f16 arithmetic keeps its subnormals.
        let flushed = accumulator.smallest_normal() * if accumulator == DType::F16 { unit } else { 1.0 };
        let per_term = flushed + if truncates { cut_of_subnormals(problem) } else { 0.0 };
        Self {
            per_magnitude: alpha * per_sum * (1.0 + output_roundoff),
            // A kernel may start its running sum from beta C.
            per_addend: if problem.reads_c() { (BASE_UNITS + k) * unit } else { 0.0 },
            per_result: output_roundoff,
            // Each term may be flushed to zero, and the result may be subnormal.
            underflow: alpha * k * per_term + 2.0 * flushed + 2.0 * output_roundoff * problem.output.smallest_normal(),
        }
    }

    /// `magnitude` is sum|a||b| or a little more, and `addend` is beta times the old C.
    #[inline(always)]
    pub fn of(&self, magnitude: f64, addend: Value, result: Value) -> f64 {
        self.per_magnitude * magnitude
            + self.per_addend * modulus(addend)
            + self.per_result * modulus(result)
            + self.underflow
    }
}
