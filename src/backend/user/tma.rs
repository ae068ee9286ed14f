//! The argument `tma(a, BM, BK, 128)`, for which the runner makes a TMA descriptor.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Expression, Variables};
use crate::cuda::driver::TmaBox;
use crate::outcome::PointError;
use crate::problem::Role;
use crate::text::number;

const LONGEST_SIDE: f64 = 256.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TmaArgument {
    pub role: Role,
    /// The box's extents along m and k for A, along n and k for B, and along m and n for C.
    pub sides: [Expression; 2],
    pub swizzle_bytes: Expression,
}

impl TmaArgument {
    /// The box at one point. A variant or a problem that TMA cannot serve is skipped.
    pub fn evaluate(&self, variables: Variables, has_batch_axis: bool) -> Result<TmaBox, PointError> {
        let (storage, value) = (variables.problem.storage(self.role), |it| variables.evaluate(it));
        let [first, second, swizzle] = [&self.sides[0], &self.sides[1], &self.swizzle_bytes].map(value);
        let (sides, swizzle) = ([first, second], swizzle.map_err(PointError::Error)?);
        let mut sides: Vec<f64> = sides.into_iter().collect::<Result<_, _>>().map_err(PointError::Error)?;
        let error = |what: String| Err(PointError::Error(format!("`{self}` has {what}")));
        if let Some(side) = sides.iter().find(|side| side.fract() != 0.0 || **side < 1.0) {
            return error(format!("a side of {}. It must be a whole number of at least 1", number(*side)));
        }
        if ![0.0, 32.0, 64.0, 128.0].contains(&swizzle) {
            return error(format!("a swizzle of {} bytes. Write 0, 32, 64 or 128", number(swizzle)));
        }
        // B is k x n, so its first side counts columns.
        if storage.by_rows == (self.role == Role::B) {
            sides.reverse();
        }
        let (lines, along, role) = (sides[0], sides[1], self.role);
        let axes = match role {
            Role::A => ["m", "k"],
            Role::B => ["k", "n"],
            _ => ["m", "n"],
        };
        let (axis, bytes) = (axes[usize::from(storage.by_rows)], storage.dtype.bytes(along.min(1e9) as usize));
        let reason = match () {
            () if storage.dtype.bits() > 64 => format!("TMA has no elements as wide as {}", storage.dtype),
            () if lines.max(along) > LONGEST_SIDE => format!("a side of a TMA box is at most {LONGEST_SIDE}"),
            () if !storage.line_bytes().is_multiple_of(16) => {
                format!(
                    "TMA needs the lines of {role} a multiple of 16 bytes apart; they have {}",
                    storage.line_bytes()
                )
            }
            () if !bytes.is_multiple_of(16) || swizzle > 0.0 && bytes > swizzle as usize => format!(
                "{role} is contiguous along {axis} here, where the box has {bytes} bytes. TMA needs a multiple of 16, and \
                 no more than a swizzle spans"
            ),
            () => {
                return Ok(TmaBox {
                    along: along as u32,
                    lines: lines as u32,
                    swizzle: swizzle as u32,
                    has_batch_axis,
                });
            }
        };
        Err(PointError::Skip(format!("`{self}`: {reason}")))
    }
}

impl fmt::Display for TmaArgument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { role, sides: [first, second], swizzle_bytes } = self;
        write!(f, "tma({}, {first}, {second}, {swizzle_bytes})", role.name())
    }
}
