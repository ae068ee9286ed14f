//! The precision probes: full mantissas in one operand, and a single ±1 in each vector of the other.
//!
//! Each element of C is then a copy of one input, so bits that the kernel drops show at any k. The range probes are
//! the same with values from both ends of the type's range. The bias has a probe too, in which A and B are 0. So has
//! each tensor of scales, whose operand is then all ones.

use super::Formula;
use super::bound::{BASE_UNITS, TF32_CUT};
use super::fused_bound::{FusedBound, SATURATED};
use super::test_case::{Expected, TestCase, TestCaseKind, modulus};
use crate::problem::random::Key;
use crate::problem::{DType, Epilogue, Offsets, Place, Precision, Problem, Role, Run, Value, pow2};

use rayon::prelude::*;

/// How many different values the full operand holds. A prime.
const VALUES: usize = 1021;

/// No scale of a range probe is larger than this, or smaller than its inverse.
const FARTHEST_SCALE: f64 = pow2(60);

/// A value that is far from any with fewer digits: its fraction is made of the pairs 01 and 10.
fn full_mantissa(dtype: DType, key: Key) -> f64 {
    // These scales have no fraction, so their exponent varies instead.
    if dtype == DType::E8m0 {
        return pow2(key.below(20) as i32 - 10);
    }
    let fraction_bits = dtype.digits() - 1;
    let firsts = key.at(0).bits() & 0x5555_5555_5555_5555;
    let pairs = firsts << 1 | (firsts ^ 0x5555_5555_5555_5555);
    let significand = (1 << fraction_bits | pairs >> (64 - fraction_bits) | 1) as f64;
    key.sign() * significand * if dtype.is_integer() { 1.0 } else { pow2(-fraction_bits) }
}

/// The magnitude of all values in one vector of the full operand. The order is that of the probe's table.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Magnitude {
    Large,
    Small,
    Subnormal,
    /// The only one in a precision probe.
    One,
}

impl Magnitude {
    /// Only one vector is subnormal, since some CPUs are a hundred times slower on such values.
    #[inline(always)]
    fn in_range_probe(vector: usize) -> Self {
        if vector == 1 { Self::Subnormal } else { [Self::Large, Self::Small][vector % 2] }
    }

    /// Small comes first, since real scales are, and a tensor may have only one.
    #[inline(always)]
    fn of_scales(vector: usize) -> Self {
        if vector == 2 { Self::Subnormal } else { [Self::Small, Self::Large][vector % 2] }
    }

    /// Brings a scale to this magnitude, within the range of each type that it may pass through.
    fn scale_within(self, types: &[DType], value: f64) -> f64 {
        let mantissa = value / value.abs().log2().floor().exp2();
        // A kernel may multiply a 16-bit scale by a code or a zero point.
        let top = |dtype: &DType| dtype.max().log2().floor().exp2() / if dtype.bits() == 16 { 16.0 } else { 1.0 };
        let least = types.iter().map(|dtype| dtype.smallest_normal()).fold(FARTHEST_SCALE.recip(), f64::max);
        match self {
            Self::Large => mantissa * types.iter().map(top).fold(FARTHEST_SCALE, f64::min),
            Self::Subnormal if least == types[0].smallest_normal() => {
                types[0].round((mantissa * least / 4.0).into()).re
            }
            Self::Small | Self::Subnormal => mantissa * least,
            Self::One => value,
        }
    }

    /// Brings a value with a full mantissa to this magnitude.
    fn scale(self, problem: &Problem, dtype: DType, value: f64, key: Key) -> f64 {
        // Types with the accumulator's range keep some room for methods that add or split operands.
        // With weights, that includes a sum of products with the codes, from which the zero point's share is taken later.
        let room = if problem.weights.is_some() { 24 } else { 3 };
        let [above, below] = if dtype.max() > 1e38 { [pow2(-room), pow2(8)] } else { [1.0; 2] };
        match self {
            Self::Large if dtype.is_integer() => [dtype.min(), dtype.max()][key.below(2)],
            _ if dtype.is_integer() => value,
            Self::Large => value * above * pow2(dtype.max().log2().next_down().floor() as i32),
            Self::Small => value * below * dtype.smallest_normal(),
            Self::Subnormal => dtype.round((value * dtype.smallest_normal() / 8.0).into()).re,
            Self::One => value,
        }
    }
}

pub struct PrecisionProbe<'a> {
    problem: &'a Problem,
    /// The tensor with the full mantissas.
    full: Role,
    key: Key,
    epilogue: Epilogue,
    /// [`VALUES`] of each magnitude.
    values: Vec<Expected>,
    /// Through the batch, where each vector of the full operand starts in `values`.
    starts: Vec<u16>,
    /// Through the batch, the place and sign of the one nonzero term of each vector of the other.
    ones: Vec<(usize, f64)>,
    /// Vectors per matrix, of the full operand and the other.
    extents: [usize; 2],
    /// The vectors and the terms that share a value.
    span: [usize; 2],
    offsets: Vec<i32>,
}

impl<'a> PrecisionProbe<'a> {
    pub fn new(problem: &'a Problem, full: Role) -> Self {
        Self::with_magnitudes(problem, full, &[Magnitude::One])
    }

    pub fn of_range(problem: &'a Problem, full: Role) -> Self {
        Self::with_magnitudes(problem, full, &[Magnitude::Large, Magnitude::Small, Magnitude::Subnormal])
    }

    fn with_magnitudes(problem: &'a Problem, full: Role, magnitudes: &[Magnitude]) -> Self {
        let key = Key::new(problem.seed).at(5).at(full.seed_branch());
        let (dtype, size, grid) = (problem.storage(full).dtype, problem.size, problem.scale_grid(full));
        // A scale passes through C's type, and that of 4-bit weights also through A's.
        let types: Vec<_> =
            [dtype, problem.output].into_iter().chain(problem.weights.map(|_| problem.precision.input())).collect();
        let dtype = grid.and(types.iter().copied().min_by_key(|dtype| dtype.digits())).unwrap_or(dtype);
        let cut = if problem.precision == Precision::Tf32 && full != Role::Bias { TF32_CUT } else { 0.0 };
        // The output holds every input exactly, so it adds nothing.
        let relative = BASE_UNITS * problem.accumulator().roundoff() + cut;
        let underflow = 2.0 * problem.accumulator().smallest_normal();
        // Where a smooth activation passes its argument on, its own error cannot hide lost digits.
        let is_lifted = problem.fusion.activation.is_smooth() && magnitudes == [Magnitude::One];
        let lift = if is_lifted && !dtype.is_integer() { SATURATED.log2().ceil().exp2() } else { 1.0 };
        let values = (0..magnitudes.len() * VALUES).map(|i| {
            let (magnitude, key) = (magnitudes[i / VALUES], key.at(0).at(i));
            let part = |part| match (grid, full_mantissa(dtype, key.at(part))) {
                (Some(_), value) => lift * magnitude.scale_within(&types, value),
                (None, value) => lift * magnitude.scale(problem, dtype, value, key.at(2)),
            };
            let value = Value::new(part(0), if dtype.is_complex() { part(1) } else { 0.0 });
            // The bias may have few elements, so an activation must hide none of them.
            let is_positive = grid.is_some() || full == Role::Bias && problem.fusion.has_activation();
            let value = if is_positive { value.re.abs().into() } else { value };
            let bound = match magnitude {
                // It may be flushed to zero.
                Magnitude::Subnormal
                    if !dtype.is_integer() && (grid.is_none() || value.re < types[0].smallest_normal()) =>
                {
                    modulus(value)
                }
                Magnitude::Small => relative * modulus(value) + underflow,
                _ => relative * modulus(value),
            };
            Expected { value, bound }
        });
        let sides = if full.operand() == Role::A { [Role::A, Role::B] } else { [Role::B, Role::A] };
        let [extents, counts] = [false, true].map(|is_all| {
            sides.map(|side| problem.by_vectors(side).rows * if is_all { problem.matrices(side) } else { 1 })
        });
        let starts = (0..counts[0]).into_par_iter().map(|i| key.at(1).at(i).below(VALUES) as u16);
        // The last and first terms are always among those picked: tails often take another path.
        let term = |i| [size.k - 1, 0].get(i).copied().unwrap_or_else(|| key.at(2).at(i).below(size.k));
        let ones = (0..counts[1]).into_par_iter().map(|i| (term(i), key.at(3).at(i).sign()));
        let epilogue = problem.epilogue().for_probes();
        Self {
            problem,
            full,
            key,
            epilogue,
            values: values.collect(),
            starts: starts.collect(),
            ones: ones.collect(),
            extents,
            span: grid.map_or([1; 2], |grid| grid.span),
            offsets: problem.offsets(),
        }
    }

    #[inline(always)]
    fn value(&self, batch: usize, vector: usize, term: usize) -> Expected {
        let vector = batch * self.extents[0].div_ceil(self.span[0]) + vector;
        let magnitude = if self.full == self.full.operand() { Magnitude::in_range_probe } else { Magnitude::of_scales };
        let first = if self.spans_range() { magnitude(vector) as usize * VALUES } else { 0 };
        self.values[first + (usize::from(self.starts[vector]) + term) % VALUES]
    }

    #[inline(always)]
    fn spans_range(&self) -> bool {
        self.values.len() > VALUES
    }

    #[inline(always)]
    fn one(&self, batch: usize, vector: usize) -> (usize, f64) {
        self.ones[batch * self.extents[1] + vector]
    }
}

impl TestCase for PrecisionProbe<'_> {
    fn kind(&self) -> TestCaseKind {
        if self.spans_range() { TestCaseKind::Range(self.full) } else { TestCaseKind::Precision(self.full) }
    }

    fn epilogue(&self) -> Epilogue {
        self.epilogue
    }

    fn formula(&self) -> Formula<'_> {
        let Self { key, full, .. } = *self;
        Formula::Precision { size: self.problem.size, key, full, spans_range: self.spans_range(), values: &self.values }
    }

    fn fill(&self, role: Role, first: usize, bytes: &mut [u8]) {
        let Self { problem, full, .. } = *self;
        if role == full {
            problem.storage(role).fill(first, bytes, |place| {
                let Place { batch, row, col } = role.by_vectors(place);
                self.value(batch, row, col).value
            });
        } else if matches!(role, Role::C | Role::Bias) || full == Role::Bias {
            problem.fill_unscaled(role, first, bytes, |_| Value::ZERO);
        } else if role == full.operand() {
            problem.fill_unscaled(role, first, bytes, |_| Value::ONE);
        } else {
            problem.fill_unscaled(role, first, bytes, |place| {
                let Place { batch, row, col } = role.by_vectors(place);
                let (picked, sign) = self.one(batch, row);
                if col == picked { sign.into() } else { Value::ZERO }
            });
        }
    }

    fn expect(&self, run: &Run, into: &mut [Expected]) {
        let fused = FusedBound::of_probes(self.problem);
        for (i, expected) in into.iter_mut().enumerate() {
            let place @ Place { batch, row, col } = run.place(i);
            let (of_a, of_b) = ((batch, row), (Offsets(&self.offsets).matrix_of_b(place), col));
            let ((matrix, vector), other) = if self.full.operand() == Role::A { (of_a, of_b) } else { (of_b, of_a) };
            if self.full == Role::Bias {
                *expected = self.value(0, col, 0);
            } else {
                let (term, sign) = self.one(other.0, other.1);
                *expected = self.value(matrix, vector / self.span[0], term / self.span[1]);
                expected.value = self.epilogue.apply(expected.value * sign, Value::ZERO);
            }
            *expected = fused.activate(*expected);
        }
    }
}
