//! The exactness probe: inputs of ±1, whose product every right kernel gets exactly.
//!
//! Each row of A is one of P random patterns with a random sign, and each column of B one of Q.
//! So P x Q sums give every element of C, at any size. P and Q are primes, so that no shift by a
//! tile or a power of two lands on the same pattern.

use super::Formula;
use super::fused_bound::FusedBound;
use super::test_case::{Expected, TestCase, TestCaseKind};
use crate::problem::random::Key;
use crate::problem::{Epilogue, Offsets, Place, Problem, Role, Run, Value};

use rayon::prelude::*;

const PATTERNS: [usize; 2] = [251, 257];

/// With the sums and beta C, it stays within the whole numbers of bf16.
const LARGEST_BIAS: usize = 32;

/// The order in which terms cancel, for outputs too narrow for a sum of k random signs.
///
/// Terms are dealt to slots by a golden-ratio stride. The first `free` slots are random; the rest
/// form pairs whose products cancel. Partners lie over a third of k apart, so a dropped stretch
/// of terms breaks pairs.
#[derive(Clone, Copy)]
struct Pairing {
    k: usize,
    free: usize,
    /// The inverse of the stride, modulo k.
    inverse: usize,
}

impl Pairing {
    fn new(problem: &Problem) -> Self {
        let k = problem.size.k;
        // Half the exact integers of the output leaves room for beta C. A sum of k random signs in
        // 24 bits or more is safe: 2^23 is eight standard deviations at the largest k.
        let room = if problem.output.digits() < 24 { 1 << (problem.output.digits() - 1) } else { usize::MAX };
        if k <= room {
            return Self { k, free: k, inverse: 1 };
        }
        let inverse = ((k as f64 * 0.618) as usize..).find_map(|stride| modular_inverse(stride, k));
        Self { k, free: room - k % 2, inverse: inverse.expect("k - 1 has an inverse") }
    }

    /// The slot whose random sign term `l` takes, and whether it is the negated one of a pair.
    fn slot(&self, l: usize) -> (usize, bool) {
        let slot = if self.free == self.k { l } else { (l as u128 * self.inverse as u128 % self.k as u128) as usize };
        let is_second = slot >= self.free && (slot - self.free) % 2 == 1;
        (slot - usize::from(is_second), is_second)
    }
}

fn modular_inverse(x: usize, modulus: usize) -> Option<usize> {
    let (mut remainders, mut factors) = ((modulus as i64, x as i64), (0, 1));
    while remainders.1 != 0 {
        let quotient = remainders.0 / remainders.1;
        remainders = (remainders.1, remainders.0 - quotient * remainders.1);
        factors = (factors.1, factors.0 - quotient * factors.1);
    }
    (remainders.0 == 1).then(|| factors.0.rem_euclid(modulus as i64) as usize)
}

/// The rows of A, or the columns of B, through the whole batch.
struct Side {
    key: Key,
    per_matrix: usize,
    /// For each vector: its pattern, its sign, and its factor of the old C.
    vectors: Vec<(u16, i8, i8)>,
    /// For each pattern, the real and then the imaginary signs as bits: set for -1.
    bits: Vec<u64>,
    words: usize,
    parts: usize,
}

impl Side {
    fn new(problem: &Problem, role: Role, pairing: &Pairing) -> Self {
        let key = Key::new(problem.seed).at(4).at(role.seed_branch());
        let per_matrix = if role == Role::A { problem.size.m } else { problem.size.n };
        let (count, period) = (per_matrix * problem.matrices(role), PATTERNS[usize::from(role == Role::B)]);
        let sign = |stream, i| key.at(stream).at(i).sign() as i8;
        let vectors = (0..count).into_par_iter().map(|i| ((i % period) as u16, sign(0, i), sign(1, i))).collect();
        let (words, parts) = (pairing.k.div_ceil(64), 1 + usize::from(problem.precision.is_complex()));
        let word = |index: usize| {
            let (pattern, first) = (key.at(2).at(index / words), index % words * 64);
            (first..pairing.k.min(first + 64)).fold(0, |word, l| {
                let (slot, is_second) = pairing.slot(l);
                word | (pattern.at(slot).bits() >> 63 ^ u64::from(is_second && role == Role::B)) << (l % 64)
            })
        };
        let bits = (0..count.min(period) * parts * words).into_par_iter().map(word).collect();
        Self { key, per_matrix, vectors, bits, words, parts }
    }

    fn patterns(&self) -> usize {
        self.bits.len() / (self.parts * self.words)
    }

    fn signs(&self, pattern: usize, part: usize) -> &[u64] {
        &self.bits[(pattern * self.parts + part) * self.words..][..self.words]
    }

    #[inline(always)]
    fn vector(&self, batch: usize, index: usize) -> (usize, f64, f64) {
        let (pattern, sign, old) = self.vectors[batch * self.per_matrix + index];
        (pattern.into(), sign.into(), old.into())
    }

    #[inline(always)]
    fn element(&self, batch: usize, index: usize, l: usize) -> Value {
        let (pattern, sign, _) = self.vector(batch, index);
        let part = |part| f64::from_bits(sign.to_bits() ^ self.signs(pattern, part)[l / 64] >> (l % 64) << 63);
        Value::new(part(0), if self.parts == 2 { part(1) } else { 0.0 })
    }
}

pub struct ExactnessProbe<'a> {
    problem: &'a Problem,
    epilogue: Epilogue,
    pairing: Pairing,
    rows: Side,
    cols: Side,
    offsets: Vec<i32>,
    /// The product of each row pattern with each column pattern.
    sums: Vec<Value>,
    /// -1 if A, the old C and the bias are all negated.
    sign: f64,
}

impl<'a> ExactnessProbe<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        let pairing = Pairing::new(problem);
        let [rows, cols] = [Role::A, Role::B].map(|role| Side::new(problem, role, &pairing));
        let sum = |index: usize| {
            let (p, q) = (index / cols.patterns(), index % cols.patterns());
            let dot = |i, j| {
                let unlike =
                    rows.signs(p, i).iter().zip(cols.signs(q, j)).map(|(a, b)| u64::from((a ^ b).count_ones()));
                pairing.k as f64 - 2.0 * unlike.sum::<u64>() as f64
            };
            if rows.parts == 2 { Value::new(dot(0, 0) - dot(1, 1), dot(0, 1) + dot(1, 0)) } else { dot(0, 0).into() }
        };
        let sums = (0..rows.patterns() * cols.patterns()).into_par_iter().map(sum).collect();
        Self {
            problem,
            epilogue: problem.epilogue().for_probes(),
            pairing,
            rows,
            cols,
            offsets: problem.offsets(),
            sums,
            sign: 1.0,
        }
    }

    pub fn mirrored(problem: &'a Problem) -> Self {
        Self { sign: -1.0, ..Self::new(problem) }
    }

    #[inline(always)]
    fn matrix_of_b(&self, place: Place) -> usize {
        Offsets(&self.offsets).matrix_of_b(place)
    }

    /// A whole number that is not 0, or 0 without a bias.
    #[inline(always)]
    fn bias(&self, col: usize) -> f64 {
        let key = || self.cols.key.at(3).at(col);
        if self.problem.fusion.has_bias { key().sign() * (1 + key().at(0).below(LARGEST_BIAS)) as f64 } else { 0.0 }
    }
}

impl TestCase for ExactnessProbe<'_> {
    fn kind(&self) -> TestCaseKind {
        if self.sign > 0.0 { TestCaseKind::Exactness } else { TestCaseKind::MirroredExactness }
    }

    fn epilogue(&self) -> Epilogue {
        self.epilogue
    }

    fn formula(&self) -> Formula<'_> {
        let (Pairing { free, inverse, .. }, keys) = (self.pairing, [self.rows.key, self.cols.key]);
        Formula::Exactness {
            size: self.problem.size,
            keys,
            free,
            inverse,
            sums: &self.sums,
            sums_per_row: self.cols.patterns(),
        }
    }

    fn fill(&self, role: Role, first: usize, bytes: &mut [u8]) {
        let (problem, rows, cols) = (self.problem, &self.rows, &self.cols);
        match role {
            Role::A => problem.fill_unscaled(role, first, bytes, |p| rows.element(p.batch, p.row, p.col) * self.sign),
            Role::B => problem.fill_unscaled(role, first, bytes, |p| cols.element(p.batch, p.col, p.row)),
            Role::C => problem.fill_unscaled(role, first, bytes, |p| {
                (rows.vector(p.batch, p.row).2 * cols.vector(self.matrix_of_b(p), p.col).2 * self.sign).into()
            }),
            _ => problem.fill_unscaled(role, first, bytes, |p| (self.bias(p.col) * self.sign).into()),
        }
    }

    fn expect(&self, run: &Run, into: &mut [Expected]) {
        let (stride, fused) = (self.cols.patterns(), FusedBound::of_probes(self.problem));
        for (i, expected) in into.iter_mut().enumerate() {
            let Place { batch, row, col } = run.place(i);
            let ((p, row_sign, row_old), (q, col_sign, col_old)) =
                (self.rows.vector(batch, row), self.cols.vector(self.matrix_of_b(run.place(i)), col));
            let value =
                self.epilogue.apply(self.sums[p * stride + q] * (row_sign * col_sign), (row_old * col_old).into());
            *expected = fused.activate(Expected { value: (value + self.bias(col)) * self.sign, bound: 0.0 });
        }
    }
}
