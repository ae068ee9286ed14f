//! The product in f64, whole or sampled, with the magnitudes that its bounds need.
//!
//! Everything is in the order of C's memory. A line is a row of a row-major C, or a column of a column-major one, and
//! "across" counts the elements of a line.

mod certificate;
mod on_gpu;
mod scan;
#[cfg(feature = "simulation")]
pub mod simulated;

use ndarray::{ArrayViewMut3, s};
use num_complex::Complex64;

pub use certificate::{Certificate, SEGMENT};
pub use on_gpu::{GpuReference, ReferenceDevice, wrong_element};

use super::bound::Terms;
use super::test_case::modulus;
use crate::host::product::{Factor, Patch, Scalar, for_each_tile, multiply_simd, share_out, sums};
use crate::problem::random::Key;
use crate::problem::{Bytes, Coverage, Problem, Role, Run, Storage, Value};
use scan::{Block, Scan};

/// The terms that are summed before their sum is added to the total.
pub const DEPTH: usize = 256;

/// Multiply-adds, and elements of C, up to which the reference is whole.
const FULL_WORK: f64 = 8192.0 * 8192.0 * 8192.0;
const FULL_OUTPUTS: f64 = (1 << 27) as f64;

/// How the reference of a problem lies in an array of f64. It follows from the problem alone.
#[derive(Clone)]
pub struct ReferenceShape {
    pub batch: usize,
    pub lines: usize,
    pub across: usize,
    /// For a sample, the lines that are computed whole, and the positions that are computed in every line.
    picks: Option<[Vec<usize>; 2]>,
    /// Numbers per element: the sum's real part, its imaginary part if any, and sum|a||b| if kept.
    pub width: usize,
    pub is_complex: bool,
    /// Whether the product of two vectors' norms stands in for sum|a||b|, saving a second product.
    /// That is within a factor of 1.6 for long vectors of like-sized terms, and useless for others.
    by_norms: bool,
}

/// Some vectors of an operand, copied side by side.
struct Picked(Storage, Vec<u8>);

impl Picked {
    fn factor(&self) -> Factor<'_> {
        Factor::stored_as(self.0, &self.1)
    }
}

/// Both ends of `0..extent`, and one seeded index in each of `stretches` equal parts of it.
fn sample(extent: usize, stretches: usize, key: Key) -> Vec<usize> {
    let inner = (0..stretches).map(|i| i * (extent / stretches) + key.at(i).below(extent / stretches));
    let mut picks: Vec<usize> = std::iter::once(0).chain(inner).chain([extent - 1]).collect();
    picks.dedup();
    picks
}

impl ReferenceShape {
    pub fn new(problem: &Problem, coverage: Coverage) -> Self {
        let is_large = problem.outputs() * problem.size.k as f64 > FULL_WORK || problem.outputs() > FULL_OUTPUTS;
        // A sampled column would meet every matrix of B, so groups are never sampled.
        if is_large && coverage == Coverage::Auto && problem.groups.is_none() {
            Self::sampled(problem)
        } else {
            Self::whole(problem)
        }
    }

    fn sampled(problem: &Problem) -> Self {
        let work = problem.outputs() * problem.size.k as f64;
        let affordable = |extent: usize| (FULL_WORK / 2.0 / (work / extent as f64)) as usize;
        Self::with_stretches(problem, |extent| (extent / 16).min(affordable(extent).clamp(30, 126)))
    }

    /// The few rows and columns that the CPU computes itself where a GPU computes the whole reference.
    pub fn for_certificate(problem: &Problem) -> Self {
        Self::with_stretches(problem, |extent| (extent / 128).min(6))
    }

    fn with_stretches(problem: &Problem, stretches: impl Fn(usize) -> usize) -> Self {
        let (c, key) = (problem.storage(Role::C), Key::new(problem.seed).at(3));
        let [rows, cols] = [(c.rows, 0), (c.cols, 1)].map(|(extent, i)| sample(extent, stretches(extent), key.at(i)));
        Self { picks: Some(if c.by_rows { [rows, cols] } else { [cols, rows] }), ..Self::whole(problem) }
    }

    pub fn whole(problem: &Problem) -> Self {
        let c = problem.storage(Role::C);
        let is_exact = problem.output.is_integer();
        let has_like_terms = Terms::of(problem, problem.accumulator()) == Terms::Cancelling && problem.size.k >= 64;
        let by_norms = (is_exact || has_like_terms) && problem.groups.is_none();
        let is_complex = problem.precision.is_complex();
        let width = 1 + usize::from(is_complex) + usize::from(!by_norms);
        Self { batch: problem.batch, lines: c.lines(), across: c.line_len(), picks: None, width, is_complex, by_norms }
    }

    /// The shapes of the array's two blocks. The first has the whole lines, and the second the picked positions.
    fn blocks(&self) -> [[usize; 2]; 2] {
        match &self.picks {
            None => [[self.lines, self.across], [0, 0]],
            Some([lines, across]) => [[lines.len(), self.across], [self.lines, across.len()]],
        }
    }

    /// The sizes of the array's parts: the two blocks, then the norms of each side's vectors.
    fn parts(&self) -> [Bytes; 4] {
        let numbers = Bytes::from(size_of::<f64>()) * self.batch;
        let [first, second] = self.blocks().map(|[lines, across]| numbers * self.width * lines * across);
        let norms = numbers * usize::from(self.by_norms);
        [first, second, norms * self.lines, norms * self.across]
    }

    pub fn is_sampled(&self) -> bool {
        self.picks.is_some()
    }

    pub fn bytes(&self) -> Bytes {
        self.parts().into_iter().sum()
    }

    fn lengths(&self) -> [usize; 4] {
        self.parts().map(|part| part.length() / size_of::<f64>())
    }

    pub fn compute(&self, factors: [Factor; 2], out: &mut [f64]) {
        if self.is_complex { self.compute_in::<Complex64>(factors, out) } else { self.compute_in::<f64>(factors, out) }
    }

    fn compute_in<T: Scalar>(&self, factors: [Factor; 2], out: &mut [f64]) {
        if self.is_sampled() {
            let ([picked_left, picked_right], with_magnitudes) = (self.picked_vectors(factors), !self.by_norms);
            let scan = |factor, other: &Picked| {
                Scan { others: &[other.factor()], with_magnitudes, weights: &[] }.run::<T>(factor)
            };
            return self.store_sample([&scan(&factors[0], &picked_right), &scan(&factors[1], &picked_left)], out);
        }
        let (elements, norms) = out.split_at_mut(self.lengths()[0]);
        self.multiply::<T>(&factors, elements);
        if self.by_norms {
            norms.copy_from_slice(&factors.map(|factor| scan::norms::<T>(&factor)).concat());
        }
    }

    fn picked_vectors(&self, factors: [Factor; 2]) -> [Picked; 2] {
        let picks = self.picks.as_ref().expect("the reference is sampled");
        [0, 1].map(|side| factors[side].gather(&picks[side])).map(|(storage, bytes)| Picked(storage, bytes))
    }

    /// Writes the numbers of one element.
    fn store<T: Scalar>(&self, element: &mut [f64], sum: T, magnitude: impl FnOnce() -> f64) {
        element[0] = sum.value().re;
        if self.is_complex {
            element[1] = sum.value().im;
        }
        if !self.by_norms {
            element[self.width - 1] = magnitude();
        }
    }

    /// Writes a sampled reference. The first product of each operand's scan must be with the other's picked vectors.
    fn store_sample<T: Scalar>(&self, [of_left, of_right]: [&[Block<T>]; 2], mut out: &mut [f64]) {
        let [whole_lines, picked_places, line_norms, across_norms] =
            self.lengths().map(|length| out.split_off_mut(..length).expect("the array has `bytes()` bytes"));
        let [[picked_lines, _], [_, picked_across]] = self.blocks();
        let store_all = |blocks: &[Block<T>], to: &mut [f64], index: &dyn Fn(usize, usize, usize) -> usize| {
            for block in blocks {
                for (at, &sum) in block.products[0].indexed_iter() {
                    let element = &mut to[index(block.batch, block.vectors.start + at.0, at.1) * self.width..];
                    self.store(element, sum, || block.magnitudes[0][at]);
                }
            }
        };
        store_all(of_right, whole_lines, &|batch, along, pick| (batch * picked_lines + pick) * self.across + along);
        store_all(of_left, picked_places, &|batch, line, pick| (batch * self.lines + line) * picked_across + pick);
        for (norms, blocks) in [(line_norms, of_left), (across_norms, of_right)] {
            norms.iter_mut().zip(blocks.iter().flat_map(|block| &block.norms)).for_each(|(to, norm)| *to = *norm);
        }
    }

    /// The matrix, line and position of each element of a sample, in the order of its numbers.
    fn sampled_places(&self) -> Vec<[usize; 3]> {
        let [lines, across] = self.picks.as_ref().expect("the reference is sampled");
        let mut places = Vec::new();
        for (batch, &line) in (0..self.batch).flat_map(|batch| lines.iter().map(move |line| (batch, line))) {
            places.extend((0..self.across).map(|along| [batch, line, along]));
        }
        for (batch, line) in (0..self.batch).flat_map(|batch| (0..self.lines).map(move |line| (batch, line))) {
            places.extend(across.iter().map(|&along| [batch, line, along]));
        }
        places
    }

    /// The indices of the sampled elements in `c`, which is C or a panel that begins at this line and position.
    pub fn sample_within(&self, c: &Storage, [first_line, first_along]: [usize; 2]) -> Option<Vec<usize>> {
        let ([lines, across], mut indices) = (self.picks.as_ref()?, Vec::new());
        let within = |&along: &usize| along.checked_sub(first_along).filter(|&along| along < c.line_len());
        let across: Vec<usize> = across.iter().filter_map(within).collect();
        for line in 0..c.batch * c.lines() {
            match lines.binary_search(&(first_line + line % c.lines())) {
                Ok(_) => indices.extend(line * c.ld()..line * c.ld() + c.line_len()),
                Err(_) => indices.extend(across.iter().map(|along| line * c.ld() + along)),
            }
        }
        Some(indices)
    }

    /// The share of C that is covered, or a little more.
    pub fn covered_share(&self) -> f64 {
        let [[whole_lines, _], [_, picked_across]] = self.blocks();
        whole_lines as f64 / self.lines as f64 + picked_across as f64 / self.across as f64
    }

    /// Computes one element by itself: its sum, and sum|a||b| if that is kept.
    pub fn compute_element(&self, factors: &[Factor; 2], [batch, line, along]: [usize; 3]) -> (Value, Option<f64>) {
        let patch = Patch { batch, lines: line..line + 1, across: along..along + 1 };
        let magnitude = (!self.by_norms).then(|| sums(factors, &patch, DEPTH, modulus, multiply_simd).sum());
        (sums(factors, &patch, DEPTH, Value::from, multiply_simd).sum(), magnitude)
    }

    fn multiply<T: Scalar>(&self, factors: &[Factor; 2], block: &mut [f64]) {
        let (lines, across, width) = (factors[0].vectors(), factors[1].vectors(), self.width);
        let out =
            ArrayViewMut3::from_shape((self.batch, lines, across * width), block).expect("`parts` sized the block");
        let tile = share_out([self.batch, lines, across], 512, rayon::current_num_threads());
        for_each_tile(out, width, tile, |patch, mut out| {
            let products = sums(factors, &patch, DEPTH, T::from_value, multiply_simd);
            out.slice_mut(s![.., ..;width]).zip_mut_with(&products, |out, sum| *out = sum.value().re);
            if self.is_complex {
                out.slice_mut(s![.., 1..;width]).zip_mut_with(&products, |out, sum| *out = sum.value().im);
            }
            if !self.by_norms {
                out.slice_mut(s![.., width - 1..;width]).assign(&sums(factors, &patch, DEPTH, modulus, multiply_simd));
            }
        });
    }

    /// Hands `visit` the index, sum and magnitude of each element of `run` that the reference covers.
    #[inline(always)]
    pub fn visit(&self, numbers: &[f64], run: &Run, mut visit: impl FnMut(usize, Value, f64)) {
        let (lengths, blocks) = (self.lengths(), self.blocks());
        let (line_norms, across_norms) = numbers[lengths[0] + lengths[1]..].split_at(lengths[2]);
        let line_norm = if self.by_norms { line_norms[run.batch * self.lines + run.line] } else { 0.0 };
        let mut emit = |i: usize, at: usize| {
            let sum = Value::new(numbers[at], if self.is_complex { numbers[at + 1] } else { 0.0 });
            let magnitude = match self.by_norms {
                true => line_norm * across_norms[run.batch * self.across + run.start + i],
                false => numbers[at + self.width - 1],
            };
            visit(i, sum, magnitude);
        };
        let whole = self.picks.as_ref().map_or(Some(run.line), |[lines, _]| lines.binary_search(&run.line).ok());
        if let Some(line) = whole {
            let first = (run.batch * blocks[0][0] + line) * self.across + run.start;
            (0..run.len).for_each(|i| emit(i, (first + i) * self.width));
        } else if let Some([_, across]) = &self.picks {
            let first = (run.batch * self.lines + run.line) * across.len();
            let [from, to] = [run.start, run.start + run.len].map(|end| across.partition_point(|&at| at < end));
            (from..to).for_each(|j| emit(across[j] - run.start, lengths[0] + (first + j) * self.width));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::problem::{Layout, Op, Place, Precision, Size, Transpose};

    /// The sum and magnitude of each element that the reference covers.
    fn covered(is_sampled: bool, problem: &Problem) -> BTreeMap<Place, (Value, f64)> {
        let (shape, c) = (
            if is_sampled { ReferenceShape::sampled(problem) } else { ReferenceShape::whole(problem) },
            problem.storage(Role::C),
        );
        let (mut numbers, mut covered) = (vec![0.0; shape.lengths().iter().sum()], BTreeMap::new());
        shape.compute(Factor::generated(problem), &mut numbers);
        for (run, _) in c.runs(0, c.bytes().length()).filter(|(run, _)| !run.is_padding) {
            shape.visit(&numbers, &run, |i, sum, magnitude| covered.extend([(run.place(i), (sum, magnitude))]));
        }
        covered
    }

    #[test]
    fn a_sample_has_all_four_edges_and_the_values_of_the_whole_reference() {
        // Rows are longer than a run, and the deeper k takes its magnitudes from norms.
        let (m, n) = (35, 530);
        for (precision, k, op) in [(Precision::F32, 5, Op::N), (Precision::Cf32, 64, Op::C)] {
            for layout in [Layout::Row, Layout::Col] {
                let (plain, transpose) = (Problem::new(Size::new(m, n, k), precision), Transpose { a: op, b: Op::N });
                let problem = Problem { layout, transpose, batch: 2, pad: 3, ..plain };
                let (whole, sample) = (covered(false, &problem), covered(true, &problem));
                assert!(whole.len() == 2 * m * n && sample.len() < whole.len() / 4);
                for (place, &(sum, magnitude)) in &whole {
                    let is_close = |&(z, size): &(Value, f64)| (z - sum).norm() + (size - magnitude).abs() < 1e-10;
                    let is_edge = [0, m - 1].contains(&place.row) || [0, n - 1].contains(&place.col);
                    assert!(sample.get(place).map_or(!is_edge, is_close), "{precision} {layout} {place:?}");
                }
            }
        }
    }

    #[test]
    fn only_large_problems_are_sampled_and_never_against_the_jobs_wish() {
        let cube = |side| Problem::new(Size::new(side, side, side), Precision::F32);
        let is_sampled = |side, coverage| ReferenceShape::new(&cube(side), coverage).picks.is_some();
        assert!(is_sampled(8193, Coverage::Auto));
        assert!(!is_sampled(8192, Coverage::Auto) && !is_sampled(8193, Coverage::Full));
    }
}
