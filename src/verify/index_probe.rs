//! The index probe, for products with scales or groups. The other probes have scales of 1 and the job's groups.
//!
//! The operands are ±1, or any of the 16 codes with any zero point. The scales are powers of two that differ from their
//! neighbours along both axes, and the groups are skewed. Every partial sum is exact, so the only rounding is
//! that of the output.

use rayon::prelude::*;

use super::fused_bound::FusedBound;
use super::one_sign_probe::tolerated_error;
use super::test_case::{Expected, TestCase, TestCaseKind, modulus};
use super::{Formula, VerifyOptions};
use crate::problem::random::Key;
use crate::problem::{DType, Epilogue, Offsets, Place, Problem, Role, Run, ScaleGrid, Value, WeightFormat};

/// How many different rows A has, and how many different columns B has. Both are primes.
const PATTERNS: [usize; 2] = [31, 37];

/// The scales of an operand repeat after so many cells of their grid.
const PERIOD: usize = 3;

/// No term is larger, with its scales.
const LARGEST_TERM: f64 = 8.0;

/// One operand. In its places, a row is a row of op(A) or a column of op(B).
struct Side {
    role: Role,
    key: Key,
    patterns: usize,
    vectors: usize,
    format: Option<WeightFormat>,
    grid: Option<ScaleGrid>,
    scales: [f64; PERIOD],
}

impl Side {
    fn new(problem: &Problem, role: Role) -> Self {
        let (side, format) =
            (usize::from(role == Role::B), problem.weights.filter(|_| role == Role::B).map(|it| it.format));
        let grid = problem.scale_grid([Role::ScaleA, Role::ScaleB][side]);
        // No scale is 1, and A has none of those of B.
        let scales = if role == Role::B && format.is_none() { [4.0, 16.0, 8.0] } else { [0.5, 0.25, 0.125] };
        Self {
            role,
            key: Key::new(problem.seed).at(13).at(side),
            patterns: PATTERNS[side],
            vectors: problem.by_vectors(role).rows,
            format,
            grid,
            scales: if grid.is_some() { scales } else { [1.0; PERIOD] },
        }
    }

    /// The matrices of B differ even if their number of columns is a multiple of the patterns.
    fn pattern(&self, Place { batch, row, .. }: Place) -> usize {
        (batch + row) % self.patterns
    }

    fn block(&self, term: usize) -> usize {
        self.grid.map_or(0, |grid| term / grid.span[1])
    }

    fn code(&self, pattern: usize, term: usize) -> u8 {
        self.key.at(0).at(pattern).at(term).below(16) as u8
    }

    fn zero(&self, pattern: usize, block: usize) -> f64 {
        // The first two columns begin with 0 and 15.
        if self.format == Some(WeightFormat::U4) { ((15 * pattern + 7 * block) % 16) as f64 } else { 0.0 }
    }

    /// An element before its scales.
    fn value(&self, pattern: usize, term: usize) -> f64 {
        match self.format {
            Some(format) => format.decode(self.code(pattern, term)) - self.zero(pattern, self.block(term)),
            None => self.key.at(0).at(pattern).at(term).sign(),
        }
    }

    fn scale(&self, cell: Place) -> f64 {
        self.scales[(cell.batch + cell.row + cell.col) % PERIOD]
    }

    /// The scales of a vector's first blocks. Those of the later blocks repeat them.
    fn scales_of(&self, vector: Place) -> [f64; PERIOD] {
        let cell = self.grid.map_or(vector, |grid| grid.cell(vector));
        std::array::from_fn(|col| self.scale(Place { col, ..cell }))
    }
}

fn global_scale(matrix: usize) -> f64 {
    [0.5, 0.25][matrix % 2]
}

/// Offsets for as many groups and rows. The first group and every fourth after it are empty, and the second has at least
/// half the rows. The others have half of what the job gives them.
fn skewed(offsets: &[i32]) -> Vec<i32> {
    let Some(&all) = offsets.last().filter(|_| offsets.len() > 1) else { return offsets.into() };
    let (mut ends, mut end) = (vec![0; offsets.len()], all);
    for group in (1..offsets.len()).rev() {
        ends[group] = end;
        end -= if group % 4 == 0 { 0 } else { (offsets[group] - offsets[group - 1]) / 2 };
    }
    ends
}

pub struct IndexProbe<'a> {
    problem: &'a Problem,
    epilogue: Epilogue,
    sides: [Side; 2],
    offsets: Vec<i32>,
    /// The product of each row pattern with each column pattern, apart for the blocks of k that have the same scales.
    sums: Vec<[f64; PERIOD]>,
    /// The error that the options allow besides one rounding.
    allowance: f64,
    accumulator: DType,
}

impl<'a> IndexProbe<'a> {
    /// None for a product that has neither scales nor groups.
    pub fn new(problem: &'a Problem, options: &VerifyOptions) -> Option<Self> {
        if !problem.is_quantized() && problem.groups.is_none() {
            return None;
        }
        let (sides, k) = ([Role::A, Role::B].map(|role| Side::new(problem, role)), problem.size.k);
        let [rows, cols] =
            sides.each_ref().map(|side| side.patterns.min(side.vectors + problem.matrices(side.role) - 1));
        let add_term = |mut sums: Vec<[f64; PERIOD]>, term| {
            let (of_b, class): (Vec<_>, _) =
                ((0..cols).map(|q| sides[1].value(q, term)).collect(), sides[1].block(term));
            for (p, sums) in sums.chunks_mut(PATTERNS[1]).enumerate() {
                let a = sides[0].value(p, term);
                sums.iter_mut().zip(&of_b).for_each(|(sum, b)| sum[class % PERIOD] += a * b);
            }
            sums
        };
        let zeros = || vec![[0.0; PERIOD]; rows * PATTERNS[1]];
        let sums = (0..k).into_par_iter().with_min_len(1024).fold(zeros, add_term).reduce(zeros, |mut all, part| {
            all.as_flattened_mut().iter_mut().zip(part.as_flattened()).for_each(|(sum, more)| *sum += more);
            all
        });
        // These kernels round their partial sums, which may be far larger than a total that cancels.
        let root = (k as f64).sqrt();
        let relative =
            tolerated_error(problem, options) + f64::from(options.sums_in_f16) * root * DType::F16.roundoff();
        Some(Self {
            problem,
            epilogue: problem.epilogue().for_probes(),
            sides,
            offsets: skewed(&problem.offsets()),
            sums,
            allowance: relative * 4.0 * root * LARGEST_TERM,
            accumulator: options.accumulator(problem),
        })
    }
}

impl TestCase for IndexProbe<'_> {
    fn kind(&self) -> TestCaseKind {
        TestCaseKind::Index(self.accumulator)
    }

    fn epilogue(&self) -> Epilogue {
        self.epilogue
    }

    fn formula(&self) -> Formula<'_> {
        Formula::OnHost
    }

    fn fill(&self, role: Role, first: usize, bytes: &mut [u8]) {
        let side = &self.sides[usize::from(role.operand() == Role::B)];
        if role == Role::B && side.format.is_some() {
            return self.problem.fill_codes(first, bytes, |at| side.code(side.pattern(at.transposed()), at.row));
        }
        self.problem.storage(role).fill(first, bytes, |place| {
            let at = role.by_vectors(place);
            Value::from(match role {
                Role::A | Role::B => side.value(side.pattern(at), at.col),
                Role::C | Role::Bias => 0.0,
                Role::ScaleA | Role::ScaleB => side.scale(at),
                Role::ZeroB => side.zero(side.pattern(at), at.col),
                Role::GlobalScaleB => global_scale(at.batch),
                Role::Offsets => self.offsets[place.col].into(),
            })
        });
    }

    fn expect(&self, run: &Run, into: &mut [Expected]) {
        let (fused, has_global_scale) = (FusedBound::of_probes(self.problem), self.problem.has(Role::GlobalScaleB));
        let [rows, cols] = &self.sides;
        for (i, expected) in into.iter_mut().enumerate() {
            let place = run.place(i);
            let batch = Offsets(&self.offsets).matrix_of_b(place);
            let (row, col) = (Place { col: 0, ..place }, Place { batch, row: place.col, col: 0 });
            let (sums, of_row, of_col) = (
                self.sums[rows.pattern(row) * PATTERNS[1] + cols.pattern(col)],
                rows.scales_of(row),
                cols.scales_of(col),
            );
            let sum: f64 = (0..PERIOD).map(|class| sums[class] * of_row[class] * of_col[class]).sum();
            let sum = if has_global_scale { sum * global_scale(batch) } else { sum };
            let value = self.epilogue.apply(sum.into(), Value::ZERO);
            let bound = modulus(self.problem.output.round(value) - value) + self.allowance;
            *expected = fused.activate(Expected { value, bound });
        }
    }
}
