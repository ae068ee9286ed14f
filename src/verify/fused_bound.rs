//! Carries an element's expected value and its bound through a bias and an activation. docs/epilogues.md gives the reasoning.

use super::bound::BASE_UNITS;
use super::test_case::Expected;
use crate::problem::{Activation, DType, Precision, Problem, pow2};

/// No slope of GELU or SiLU is steeper.
const STEEPEST: f64 = 1.13;
/// Below this argument, their slope is under [`TAIL_SLOPE`].
const TAIL: f64 = -8.0;
const TAIL_SLOPE: f64 = 0.005;
/// Beyond this magnitude, they are the argument or 0 in f32, however they are computed.
pub const SATURATED: f64 = 24.0;
/// Twice the relative error that the instruction `tanh.approx` is specified to have.
const APPROXIMATION: f64 = pow2(-10);
/// The same as hardware has it, with a margin. cuBLASLt uses it in f32 too. GELU's erf form is over five times as far off.
const APPROXIMATION_IN_F32: f64 = pow2(-15);

#[derive(Clone, Copy)]
pub struct FusedBound {
    activation: Activation,
    /// A kernel may start its running sum from the bias.
    per_bias: f64,
    /// The rounding of a value to C's type, unless that is the accumulator's.
    per_result: f64,
    /// The roundings within a smooth activation.
    per_argument: f64,
    approximation: f64,
    underflow: f64,
}

impl FusedBound {
    /// `accumulator` is the type of the kernel's sums.
    pub fn new(problem: &Problem, accumulator: DType) -> Self {
        let (precision, output) = (problem.precision, problem.output);
        Self {
            activation: problem.fusion.activation,
            per_bias: (BASE_UNITS + problem.size.k as f64) * accumulator.roundoff(),
            per_result: if output == problem.accumulator() { 0.0 } else { output.roundoff() },
            per_argument: 2.0 * BASE_UNITS * problem.accumulator().roundoff(),
            approximation: match precision {
                Precision::F64 => 0.0,
                Precision::F32 => APPROXIMATION_IN_F32,
                _ => APPROXIMATION,
            },
            underflow: output.smallest_normal(),
        }
    }

    pub fn of_probes(problem: &Problem) -> Self {
        Self::new(problem, problem.accumulator())
    }

    /// The bound of `product` covers its rounding to C's type, so a kernel may round both before and after the bias.
    #[inline(always)]
    pub fn add_bias(&self, product: Expected, bias: f64) -> Expected {
        if bias == 0.0 {
            return product;
        }
        let (value, bound) = (product.value + bias, product.bound + self.per_bias * bias.abs());
        Expected { value, bound: bound + self.per_result * (value.re.abs() + bound) }
    }

    #[inline(always)]
    pub fn activate(&self, argument: Expected) -> Expected {
        if self.activation == Activation::None {
            return argument;
        }
        let (x, error) = (argument.value.re, argument.bound);
        let y = self.activation.apply(x);
        let bound = match self.activation {
            Activation::Relu => (error + x.min(0.0)).max(0.0),
            _ if x - error >= SATURATED => error + self.per_argument * x + (y - x).abs(),
            _ if x + error <= -SATURATED => {
                TAIL_SLOPE * error + self.per_argument * SATURATED + y.abs() + self.underflow
            }
            _ => {
                // The argument may be rounded to C's type first, and so may the gate and the result.
                let (slope, size) = (if x + error < TAIL { TAIL_SLOPE } else { STEEPEST }, x.abs() + error);
                let of_gate = (self.per_argument + self.approximation) * size + 2.0 * self.per_result * y.abs();
                slope * (error + self.per_result * size) + of_gate + self.underflow
            }
        };
        Expected { value: y.into(), bound }
    }
}
