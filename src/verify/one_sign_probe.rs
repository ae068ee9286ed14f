//! The one-sign probe: dense inputs of two values with the same sign, chosen so that every partial sum is exact.
//!
//! The sums grow with k, as they do on positive data, but the only rounding is that of the output. So the probe shows a
//! sum that is estimated or kept in too few bits, and an output that is not rounded to nearest. Integers are the most
//! negative of their type, whose products overflow 16 bits in pairs.

use rayon::prelude::*;

use super::fused_bound::FusedBound;
use super::test_case::{Expected, TestCase, TestCaseKind, modulus};
use super::{Formula, VerifyOptions};
use crate::problem::random::Key;
use crate::problem::{DType, Epilogue, Offsets, Place, Problem, Role, Run, Value, pow2};

/// How many different rows A has, and how many different columns B has. Both are primes.
const PATTERNS: [usize; 2] = [31, 37];

/// If k is too large for an exact sum, most terms are 0. The others stand together in groups of this size.
const GROUP: usize = 16;

/// With its lower level of 105, this gives single products that round up and that round down, in both f16 and bf16.
const HIGHEST_LEVEL: usize = 211;

/// The roundings of a 16-bit C that any `tolerance` allows, as when partial sums are added in C itself.
const TOLERATED_ROUNDINGS: f64 = 8.0;

/// The two values of 4-bit weights, which every format has.
const WEIGHT_LEVELS: [f64; 2] = [3.0, 2.0];

/// The relative error that a job's `tolerance` allows in the probes whose only rounding is that of a 16-bit C.
pub(super) fn tolerated_error(problem: &Problem, options: &VerifyOptions) -> f64 {
    let tolerance = options.tolerance.filter(|_| problem.output.bits() == 16);
    tolerance.map_or(0.0, |it| it.rel.max(TOLERATED_ROUNDINGS * problem.output.roundoff()))
}

/// The largest sum of whole numbers that stays exact, with room for methods that add operands before they multiply.
fn capacity(problem: &Problem, accumulator: DType) -> usize {
    match accumulator {
        DType::I32 => i32::MAX as usize,
        DType::F16 => 1 << 11,
        // These tensor cores keep about 13 bits of a running sum.
        _ if problem.precision.is_fp8() => 1 << 12,
        _ => 1 << 21,
    }
}

/// The two values. For floats they have as many digits as the capacity allows, so that a narrow C must round.
fn levels(input: DType, capacity_per_term: usize) -> [f64; 2] {
    if input.is_integer() {
        return [input.min(), -101.0];
    }
    let [high, low] = match capacity_per_term.isqrt().min(HIGHEST_LEVEL).min((1 << input.digits().min(8)) - 1) {
        ..3 => [2, 1],
        3..5 => [3, 1],
        // With two odd levels, short sums would all be exact or ties.
        most @ 5..16 => [(most - 1) | 1, (most / 2) & !1],
        most => [(most - 1) | 1, (most / 2) | 1],
    };
    // Scaled to just under 1/8, the values are normal in every type, and no sum overflows f16.
    [high, low].map(|level| level as f64 * pow2(-(high.ilog2() as i32) - 4))
}

pub struct OneSignProbe<'a> {
    problem: &'a Problem,
    accumulator: DType,
    epilogue: Epilogue,
    key: Key,
    /// Those of A and those of B.
    levels: [[f64; 2]; 2],
    offsets: Vec<i32>,
    /// One group of terms in so many is not 0.
    period: usize,
    /// The product of each row pattern with each column pattern.
    sums: Vec<Expected>,
}

impl<'a> OneSignProbe<'a> {
    pub fn new(problem: &'a Problem, options: &VerifyOptions) -> Self {
        let (input, k, accumulator) = (problem.precision.input(), problem.size.k, options.accumulator(problem));
        let capacity = capacity(problem, accumulator);
        let largest_product = if input.is_integer() {
            1 << 14
        } else if problem.weights.is_some() {
            6
        } else {
            4
        };
        let period = k.div_ceil(GROUP).div_ceil(capacity / largest_product / GROUP);
        let terms = k / (GROUP * period) * GROUP + (k % (GROUP * period)).min(GROUP);
        // An activation would hide negative sums.
        let epilogue = problem.epilogue().for_probes();
        let epilogue = if problem.fusion.has_activation() { Epilogue { alpha: 1.0, ..epilogue } } else { epilogue };
        let levels = match problem.weights {
            None => [levels(input, capacity / terms); 2],
            // A takes the digits that the weights leave, and is smaller by as much as they are larger.
            Some(_) => [levels(input, (capacity / terms / 3).pow(2)).map(|level| level / 32.0), WEIGHT_LEVELS],
        };
        let mut probe = Self {
            problem,
            accumulator,
            epilogue,
            key: Key::new(problem.seed).at(6),
            levels,
            offsets: problem.offsets(),
            period,
            sums: Vec::new(),
        };
        let relative = tolerated_error(problem, options);
        let expect = |value: Value| {
            let to_nearest = modulus(problem.output.round(value) - value);
            Expected { value, bound: to_nearest.max(relative * modulus(value)) }
        };
        probe.sums = probe.exact_sums(terms).into_iter().map(expect).collect();
        probe
    }

    /// Whether term number `slot` of those that are not 0 has the second value. Each pattern has its own share of them.
    fn is_second(&self, role: Role, pattern: usize, part: usize, slot: usize) -> bool {
        let draw = self.key.at(role.seed_branch()).at(2 * pattern + part).at(slot).bits() >> 58;
        draw < (8 + 23 * pattern as u64) % 48 + 8 && (pattern > 0 || slot > 1)
    }

    fn exact_sums(&self, terms: usize) -> Vec<Value> {
        let (size, parts) = (self.problem.size, 1 + usize::from(self.problem.precision.is_complex()));
        let bits_of = |role, vectors: usize, patterns: usize| -> Vec<Vec<u64>> {
            let vector = |i: usize| {
                let bit = |slot| u64::from(self.is_second(role, i / parts, i % parts, slot)) << (slot % 64);
                (0..terms).step_by(64).map(|first| (first..terms.min(first + 64)).map(bit).sum()).collect()
            };
            (0..patterns.min(vectors * self.problem.matrices(role)) * parts).into_par_iter().map(vector).collect()
        };
        let (rows, cols) = (bits_of(Role::A, size.m, PATTERNS[0]), bits_of(Role::B, size.n, PATTERNS[1]));
        let [(first_a, step_a), (first_b, step_b)] = self.levels.map(|[first, second]| (first, second - first));
        let dot = |a: &[u64], b: &[u64]| {
            let count = |of: fn(u64, u64) -> u32| a.iter().zip(b).map(|(&a, &b)| f64::from(of(a, b))).sum::<f64>();
            let each =
                step_a * first_b * count(|a, _| a.count_ones()) + first_a * step_b * count(|_, b| b.count_ones());
            first_a * first_b * terms as f64 + each + step_a * step_b * count(|a, b| (a & b).count_ones())
        };
        let mut sums = vec![Value::ZERO; PATTERNS[0] * PATTERNS[1]];
        sums.par_chunks_mut(PATTERNS[1]).zip(rows.par_chunks(parts)).for_each(|(sums, a)| {
            for (sum, b) in sums.iter_mut().zip(cols.chunks(parts)) {
                let dot = |i: usize, j: usize| dot(&a[i], &b[j]);
                *sum = if parts == 2 {
                    Value::new(dot(0, 0) - dot(1, 1), dot(0, 1) + dot(1, 0))
                } else {
                    dot(0, 0).into()
                };
            }
        });
        sums
    }

    #[inline(always)]
    fn pattern(&self, role: Role, Place { batch, row, col }: Place) -> usize {
        let size = self.problem.size;
        if role == Role::A { (batch * size.m + row) % PATTERNS[0] } else { (batch * size.n + col) % PATTERNS[1] }
    }

    fn element(&self, role: Role, place: Place) -> Value {
        let term = if role == Role::A { place.col } else { place.row };
        if matches!(role, Role::C | Role::Bias) || !(term / GROUP).is_multiple_of(self.period) {
            return Value::ZERO;
        }
        let (pattern, slot) = (self.pattern(role, place), term / GROUP / self.period * GROUP + term % GROUP);
        let part =
            |part| self.levels[usize::from(role == Role::B)][usize::from(self.is_second(role, pattern, part, slot))];
        Value::new(part(0), if self.problem.precision.is_complex() { part(1) } else { 0.0 })
    }
}

impl TestCase for OneSignProbe<'_> {
    fn kind(&self) -> TestCaseKind {
        TestCaseKind::OneSign(self.accumulator)
    }

    fn epilogue(&self) -> Epilogue {
        self.epilogue
    }

    fn formula(&self) -> Formula<'_> {
        let Self { key, levels: [levels, _], period, .. } = *self;
        Formula::OneSign { size: self.problem.size, key, levels, period, sums: &self.sums }
    }

    fn fill(&self, role: Role, first: usize, bytes: &mut [u8]) {
        self.problem.fill_unscaled(role, first, bytes, |place| self.element(role, place));
    }

    fn expect(&self, run: &Run, into: &mut [Expected]) {
        let fused = FusedBound::of_probes(self.problem);
        for (i, expected) in into.iter_mut().enumerate() {
            let place = run.place(i);
            let in_b = Place { batch: Offsets(&self.offsets).matrix_of_b(place), ..place };
            *expected = self.sums[self.pattern(Role::A, place) * PATTERNS[1] + self.pattern(Role::B, in_b)];
            expected.value = self.epilogue.apply(expected.value, Value::ZERO);
            *expected = fused.activate(*expected);
        }
    }
}
