//! The shape of a product as the built-in kernels see it. C is row-major, so a column-major problem is
//! restated as its transpose.
//!
//! A "side" is an operand: an m x k matrix for A, and an n x k matrix for B. A row of a side is a "vector", and each of
//! its k elements is a "term". A side is K-major if `by_rows` is true, and MN-major otherwise.

use super::Pointer;
use crate::problem::{DType, Fusion, Groups, Layout, Precision, Problem, Role, Scales, Storage, Weights};

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub precision: Precision,
    pub sides: [Storage; 2],
    pub c: Storage,
    /// In `cuda-split`, the type of the high and low halves that the sides hold (see kernels/sm80/f16_split.cu). The
    /// sides are then described as f32 matrices, so one element stands for 4 bytes of halves.
    pub halves: Option<Precision>,
    /// If not, the probes have a beta of 0 too.
    pub reads_c: bool,
    pub form: Form,
}

/// What a product has beyond one of BLAS.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    pub fusion: Fusion,
    pub scales: Scales,
    /// The side of the weights is described as it is after unpacking, without padding.
    pub weights: Option<Weights>,
    /// The leading dimension of the job's 4-bit weights.
    pub weight_line_bytes: usize,
    /// For e2m1 weights, the factor of each vector, once a launch has been added that finds them.
    pub weight_factors: Pointer,
    /// The second side has a matrix for each.
    pub groups: Option<usize>,
    /// The side that is the job's B.
    b_side: usize,
}

impl Shape {
    pub fn of(problem: &Problem) -> Self {
        let Problem { precision, fusion, scales, weights, .. } = *problem;
        let [a, stored, c] = Role::MATRICES.map(|role| problem.by_vectors(role));
        let b = if weights.is_some() { Storage { dtype: a.dtype, cols: a.cols, pad: 0, ..stored } } else { stored };
        let (sides, c, b_side) = match problem.layout {
            Layout::Row => ([a, b], c, 1),
            Layout::Col => ([b, a], c.transposed(), 0),
        };
        let groups = problem.groups.as_ref().map(Groups::count);
        let (weight_line_bytes, weight_factors) = (stored.line_bytes(), Pointer::Null);
        let form = Form { fusion, scales, weights, weight_line_bytes, weight_factors, groups, b_side };
        Self { precision, sides, c, halves: None, reads_c: problem.reads_c(), form }
    }

    /// The side that one of the job's input tensors goes with.
    pub fn side_of(&self, role: Role) -> usize {
        if role.operand() == Role::B { self.form.b_side } else { 1 - self.form.b_side }
    }

    pub fn holds_weights(&self, side: usize) -> bool {
        self.form.weights.is_some() && side == self.form.b_side
    }

    /// The type of the sums that the main loop leaves.
    pub fn sum_dtype(&self) -> DType {
        if self.form.scales == Scales::Block { DType::F32 } else { self.precision.accumulator() }
    }

    /// m, n and k.
    pub fn extents(&self) -> [usize; 3] {
        [self.sides[0].rows, self.sides[1].rows, self.sides[0].cols]
    }

    pub fn batch(&self) -> usize {
        self.sides[0].batch
    }

    /// The batch stride of an operand, in elements. It saturates, since a job may ask for sizes that no device holds.
    pub fn batch_step(&self, side: usize) -> usize {
        self.sides[side].lines().saturating_mul(self.sides[side].ld())
    }

    /// The size of an input element in bytes.
    pub fn term_bytes(&self) -> usize {
        self.sides[0].dtype.bytes(1)
    }

    /// The size of a high or low half in bytes, or 0 if the operands are not split.
    pub fn half_bytes(&self) -> usize {
        self.halves.map_or(0, |precision| precision.input().bytes(1))
    }

    /// The number of tiles of this size that cover all the matrices of C.
    pub fn tiles(&self, [lines, across, _]: [usize; 3]) -> usize {
        let [m, n, _] = self.extents();
        m.div_ceil(lines).saturating_mul(n.div_ceil(across)).saturating_mul(self.c.batch)
    }
}
