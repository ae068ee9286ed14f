//! What the CPU computes in O(n²) to certify a reference that a GPU has computed.
//!
//! Each line of the reference R is cut into segments, and each segment is summed with random weights x. The CPU gets the
//! same sums without R, as A (B x). A wrong element moves its segment's sum by its error times its weight.

use bytemuck::cast_slice;
use ndarray::{Array1, s};
use num_complex::Complex64;

use super::scan::{self, Block, LARGEST_BLOCK, Scan};
use super::{DEPTH, ReferenceShape};
use crate::host::product::{Factor, Scalar};
use crate::problem::random::Key;
use crate::problem::{Bytes, DType, Problem, Storage, pow2};

/// The elements of a line that one projection sums. Rounding hides more in a longer sum.
pub const SEGMENT: usize = 1024;

/// A view of the numbers that [`Certificate::compute`] has written.
pub struct Certificate<'a> {
    /// The shape of the CPU's sample of the reference.
    sample: ReferenceShape,
    terms: usize,
    /// For each matrix of the batch, the weight of each position along a line.
    pub weights: &'a [f64],
    /// The norms of the operand vectors: first the one for each line of C, then the one for each position across.
    pub norms: &'a [f64],
    /// The weighted sums that the reference must have, indexed by matrix, line, segment and component.
    projections: &'a [f64],
}

impl<'a> Certificate<'a> {
    fn parts(sample: &ReferenceShape) -> [Bytes; 3] {
        let numbers = Bytes::from(size_of::<f64>()) * sample.batch;
        let projections = numbers * sample.lines * sample.across.div_ceil(SEGMENT) * sample.width;
        [numbers * sample.across, numbers * (sample.lines + sample.across), projections]
    }

    pub fn bytes(sample: &ReferenceShape) -> Bytes {
        Self::parts(sample).into_iter().sum()
    }

    pub fn new(problem: &Problem, sample: ReferenceShape, mut bytes: &'a [u8]) -> Self {
        let [weights, norms, projections] =
            Self::parts(&sample).map(|part| cast_slice(bytes.split_off(..part.length()).expect("sized by `bytes`")));
        Self { sample, terms: problem.size.k, weights, norms, projections }
    }

    /// Fills `sampled` with a sampled reference of this shape, and `out` with the certificate.
    pub fn compute(sample: &ReferenceShape, seed: u64, factors: [Factor; 2], sampled: &mut [f64], out: &mut [f64]) {
        match sample.is_complex {
            true => Self::compute_in::<Complex64>(sample, seed, factors, sampled, out),
            false => Self::compute_in::<f64>(sample, seed, factors, sampled, out),
        }
    }

    fn compute_in<T: Scalar>(
        sample: &ReferenceShape,
        seed: u64,
        [left, right]: [Factor; 2],
        sampled: &mut [f64],
        mut out: &mut [f64],
    ) {
        let [weights, norms, projections] = Self::parts(sample)
            .map(|part| out.split_off_mut(..part.length() / size_of::<f64>()).expect("sized by `bytes`"));
        // Each weight is divided by its vector's norm where norms may differ, so that large elements hide no small ones.
        let (key, with_magnitudes) = (Key::new(seed).at(6), !sample.by_norms);
        let sizes = if with_magnitudes { scan::norms::<T>(&right) } else { vec![1.0; weights.len()] };
        for (i, (weight, size)) in weights.iter_mut().zip(sizes).enumerate() {
            *weight = key.at(i).sign() * (1.0 + key.at(i).unit()) / if size > 0.0 { size } else { 1.0 };
        }

        let [picked_left, picked_right] = sample.picked_vectors([left, right]);
        let of_right = Scan { others: &[picked_left.factor()], with_magnitudes, weights }.run::<T>(&right);
        let segments = sample.across.div_ceil(SEGMENT);
        let sums = segment_sums(&of_right, segments, |block| &block.weighted);
        let sums_of_magnitudes = segment_sums(&of_right, segments, |block| &block.weighted_magnitudes);
        let as_factor = |dtype, bytes| {
            Factor::stored_as(
                Storage { batch: sample.batch, rows: segments, ..Storage::row(dtype, right.terms()) },
                bytes,
            )
        };
        let others = [
            picked_right.factor(),
            as_factor(if sample.is_complex { DType::Cf64 } else { DType::F64 }, cast_slice(&sums)),
            as_factor(DType::F64, cast_slice(&sums_of_magnitudes)),
        ];
        let others = &others[..2 + usize::from(with_magnitudes)];
        let of_left = Scan { others, with_magnitudes, weights: &[] }.run::<T>(&left);

        sample.store_sample([&of_left, &of_right], sampled);
        norms
            .iter_mut()
            .zip(of_left.iter().chain(&of_right).flat_map(|block| &block.norms))
            .for_each(|(to, it)| *to = *it);
        let mut elements = projections.chunks_mut(sample.width);
        for block in &of_left {
            for ((at, &sum), element) in block.products[1].indexed_iter().zip(&mut elements) {
                sample.store(element, sum, || block.magnitudes[2][at]);
            }
        }
    }

    /// Whether the norms are far enough from the ends of f64's range for the allowances to hold.
    pub fn is_usable(&self) -> bool {
        self.norms.iter().all(|&norm| norm == 0.0 || (pow2(-200)..pow2(200)).contains(&norm))
    }

    /// The most that two right f64 references can differ, as a share of the product of the two vectors' norms. Both
    /// round their sums in chunks, and a complex term counts as two.
    fn rounding(&self) -> f64 {
        let roundings = self.terms.min(DEPTH) + self.terms.div_ceil(DEPTH) + 4;
        (if self.sample.is_complex { 4 * roundings } else { 2 * roundings }) as f64 * pow2(-53)
    }

    fn norms_of(&self, batch: usize) -> [&[f64]; 2] {
        let ReferenceShape { lines, across, .. } = self.sample;
        [&self.norms[batch * lines..][..lines], &self.norms[self.sample.batch * lines + batch * across..][..across]]
    }

    /// The most that two right references can differ in any component of this element.
    pub fn allowance(&self, batch: usize, line: usize, along: usize) -> f64 {
        let [lines, across] = self.norms_of(batch);
        self.rounding() * lines[line] * across[along]
    }

    /// The first matrix, line and segment whose projection is further off than rounding can explain. The allowance is
    /// the worst case, so a sound GPU is never accused.
    pub fn first_mismatch(&self, found: &[f64]) -> Option<[usize; 3]> {
        let ReferenceShape { batch, across, width, .. } = self.sample;
        // The CPU sums a segment in blocks, and the GPU in the lanes of a warp.
        let rounding = self.rounding() + (LARGEST_BLOCK + 2 * SEGMENT / 32 + 16) as f64 * pow2(-53);
        let mut pairs = self.projections.chunks(width).zip(found.chunks(width));
        for matrix in 0..batch {
            let ([line_norms, norms], weights) = (self.norms_of(matrix), &self.weights[matrix * across..][..across]);
            let size = |(norms, weights): (&[f64], &[f64])| norms.iter().zip(weights).map(|(a, b)| a * b.abs()).sum();
            let sizes: Vec<f64> = norms.chunks(SEGMENT).zip(weights.chunks(SEGMENT)).map(size).collect();
            for (line, norm) in line_norms.iter().enumerate() {
                let is_off = |size: &f64| {
                    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= rounding * norm * size;
                    !pairs.next().is_some_and(|(expected, found)| expected.iter().zip(found).all(is_close))
                };
                if let Some(segment) = sizes.iter().position(is_off) {
                    return Some([matrix, line, segment]);
                }
            }
        }
        None
    }
}

/// Adds up the weighted sums of the blocks of each segment. The result is by matrix, segment and term.
fn segment_sums<T, U: Scalar>(blocks: &[Block<T>], segments: usize, sum_of: fn(&Block<T>) -> &Array1<U>) -> Vec<U> {
    let (terms, batch) = blocks.last().map_or((0, 0), |last| (sum_of(last).len(), last.batch + 1));
    let mut sums = Array1::zeros(batch * segments * terms);
    for block in blocks {
        let first = (block.batch * segments + block.vectors.start / SEGMENT) * terms;
        sums.slice_mut(s![first..first + terms]).scaled_add(U::one(), sum_of(block));
    }
    sums.to_vec()
}
