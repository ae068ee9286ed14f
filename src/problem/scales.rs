//! The axis `scales`, and where the scales of a quantized operand lie in memory.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::random::Key;
use super::{DType, Distribution, Place, Problem, Role, Storage, WeightFormat, pow2};
use crate::text::Words;

/// Which elements of an 8-bit operand share an f32 scale.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Scales {
    #[default]
    None,
    Tensor,
    /// Each row of op(A) and each column of op(B).
    Row,
    /// 1 x 128 of op(A), and 128 x 128 of op(B).
    Block,
}

impl Scales {
    pub const BLOCK: usize = 128;

    pub const SPELLINGS: Words<Self> = &[
        (Self::None, &["none"]),
        (Self::Tensor, &["tensor", "tensorwise", "per-tensor"]),
        (Self::Row, &["row", "rowwise", "per-row"]),
        (Self::Block, &["block", "blockwise", "per-block"]),
    ];
}

impl fmt::Display for Scales {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (_, spellings) = Self::SPELLINGS.iter().find(|(known, _)| known == self).expect("each has a spelling");
        f.pad(spellings[0])
    }
}

/// A tensor with one value for each rectangle of an operand: scales or zero points. Here a row is a row of op(A) or a
/// column of op(B), and the columns run along k.
#[derive(Clone, Copy, Debug)]
pub struct ScaleGrid {
    pub storage: Storage,
    /// The rows and the columns of a rectangle.
    pub span: [usize; 2],
}

impl ScaleGrid {
    /// The place in the grid that belongs to an element of the operand.
    #[inline(always)]
    pub fn cell(&self, Place { batch, row, col }: Place) -> Place {
        Place { batch, row: row / self.span[0], col: col / self.span[1] }
    }
}

impl Problem {
    /// Whether an operand has scales.
    pub fn is_quantized(&self) -> bool {
        self.scales != Scales::None || self.weights.is_some()
    }

    /// None unless the problem has this tensor, and it holds scales or zero points.
    pub fn scale_grid(&self, role: Role) -> Option<ScaleGrid> {
        let (vectors, k) = (if role == Role::ScaleA { self.size.m } else { self.size.n }, self.size.k);
        let (dtype, span) = match (role, self.weights, self.scales) {
            (Role::ScaleB, Some(weights), _) => (weights.format.scale_dtype(self.precision), [1, weights.group]),
            (Role::ZeroB, Some(weights), _) if weights.format == WeightFormat::U4 => (DType::U8, [1, weights.group]),
            (Role::GlobalScaleB, Some(weights), _) if weights.format == WeightFormat::Nvfp4 => {
                (DType::F32, [vectors, k])
            }
            (Role::ScaleA | Role::ScaleB, _, Scales::Tensor) => (DType::F32, [vectors, k]),
            (Role::ScaleA | Role::ScaleB, _, Scales::Row) => (DType::F32, [1, k]),
            (Role::ScaleA, _, Scales::Block) => (DType::F32, [1, Scales::BLOCK]),
            (Role::ScaleB, _, Scales::Block) => (DType::F32, [Scales::BLOCK; 2]),
            _ => return None,
        };
        let storage = Storage {
            rows: vectors.div_ceil(span[0]),
            batch: self.matrices(role.operand()),
            // This is how PyTorch and cuBLASLt take the block scales of A.
            by_rows: (role, self.scales) != (Role::ScaleA, Scales::Block),
            ..Storage::row(dtype, k.div_ceil(span[1]))
        };
        Some(ScaleGrid { storage, span })
    }

    /// The terms along k that share a scale. It is k if there are no scales.
    pub fn group_size(&self) -> usize {
        self.scale_grid(Role::ScaleB).map_or(self.size.k, |grid| grid.span[1])
    }

    /// Whether the job's weights would not fit beside every zero point that is drawn.
    fn needs_all_codes(&self) -> bool {
        self.inputs.b != Distribution::Normal && self.inputs.b.range(DType::I8).iter().any(|end| end.abs() > 6.0)
    }

    /// The job's scale or zero point in a cell of its grid.
    ///
    /// The scales of 4-bit weights have four significant bits, and the global one has two. So every weight is exact
    /// in f16 and in bf16, and the bound need not allow for the place where a kernel applies them.
    pub(super) fn generated_scale(&self, role: Role, Place { batch, row, col }: Place) -> f64 {
        let key = self.input_key(role).at(batch).at(row).at(col);
        let power = |key: Key, count| pow2(-2 - key.below(count) as i32);
        match (role, self.weights.map(|weights| weights.format)) {
            (Role::ZeroB, _) if self.needs_all_codes() => WeightFormat::MIDDLE,
            (Role::ZeroB, _) => (6 + key.below(4)) as f64,
            (Role::GlobalScaleB, _) => 3.0 * pow2(-3 - (batch % 3) as i32),
            (_, Some(WeightFormat::Mxfp4)) => power(key, 5),
            (_, Some(_)) => (1.0 + key.at(0).below(8) as f64 / 8.0) * power(key, 3),
            (_, None) => (1.0 + key.at(0).unit()) * power(key, 2),
        }
    }
}
