//! How the job's inputs differ from one timed call to the next, so that no call can gain from an earlier one.
//!
//! The rows of op(A), the columns of op(B) and the terms of the sums are moved or negated. The answer then has its rows
//! and columns moved or negated alike, and can be changed back and held against the job's reference.

use std::ops::BitXor;

use crate::problem::random::Key;
use crate::problem::{Distribution, Problem, Role, ScaleGrid, Shuffle, Tolerance};

/// The default is the job's inputs as they are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Variation {
    rows: Shuffle,
    cols: Shuffle,
    terms: Shuffle,
}

impl BitXor for Variation {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        Self { rows: self.rows ^ other.rows, cols: self.cols ^ other.cols, terms: self.terms ^ other.terms }
    }
}

/// Which changes leave an operand the kind of matrix that the job asks for.
#[derive(Clone, Copy)]
struct Freedom {
    may_move: bool,
    may_negate: bool,
}

impl Freedom {
    fn of(problem: &Problem, role: Role) -> Self {
        let (distribution, dtype) = (problem.distribution(role), problem.precision.input());
        let [low, high] = distribution.range(dtype).map(|end| dtype.round(end.into()).re);
        // The most negative integer has no negative.
        let has_negatives = !dtype.is_integer() || low > dtype.min();
        let is_random = !matches!(distribution, Distribution::Identity | Distribution::File(_)) && low < high;
        // Not every code has a negative.
        let has_negatives = has_negatives && (role == Role::A || problem.weights.is_none());
        Self { may_move: is_random || !has_negatives, may_negate: has_negatives && (!is_random || low == -high) }
    }

    /// Signs come first, since they leave every rounding as it was.
    fn draw(self, key: Key) -> Shuffle {
        let bits_if = |is_allowed| if is_allowed { key.bits() } else { 0 };
        Shuffle { moves: bits_if(self.may_move && !self.may_negate), flips: bits_if(self.may_negate) }
    }
}

impl Variation {
    /// Under a `tolerance` the terms of a sum keep their order, since it may be too tight for another.
    pub fn draw(problem: &Problem, tolerance: Option<Tolerance>, key: Key) -> Self {
        let [a, b] = [Role::A, Role::B].map(|role| Freedom::of(problem, role));
        let terms = Freedom {
            may_move: a.may_move && b.may_move && tolerance.is_none(),
            may_negate: a.may_negate && b.may_negate,
        };
        // A sign does not pass through a bias or an activation, so only moves leave a result that can be changed back.
        let [a, b] = if problem.fusion.is_none() { [a, b] } else { [Freedom { may_move: true, may_negate: false }; 2] };
        let [mut rows, mut cols, mut terms] = [a.draw(key.at(0)), b.draw(key.at(1)), terms.draw(key.at(2))];
        // What shares a scale or a byte stays together, and a row stays in its group.
        if let Some(ScaleGrid { storage, span }) = problem.scale_grid(Role::ScaleB) {
            cols.moves &= if storage.rows > 1 && span[0] > 1 { span[0] as u64 - 1 } else { !0 };
            terms.moves &= if storage.cols > 1 { span[1] as u64 - 1 } else { !0 };
            terms.moves &= !u64::from(problem.weights.is_some());
        }
        rows.moves &= if problem.groups.is_some() { 0 } else { !0 };
        Self { rows, cols, terms }
    }

    /// The shuffles of a tensor's rows and columns.
    pub fn of(self, problem: &Problem, role: Role) -> [Shuffle; 2] {
        let (still, has_own) = (Shuffle::default(), problem.scale_grid(role).is_some_and(|grid| grid.span[0] == 1));
        let following = |vectors: Shuffle| if has_own { Shuffle { flips: 0, ..vectors } } else { still };
        match role {
            Role::A => [self.rows, self.terms],
            Role::B if problem.weights.is_some() => [Shuffle { moves: self.terms.moves >> 1, flips: 0 }, self.cols],
            Role::B => [self.terms, self.cols],
            Role::C => [self.rows, self.cols],
            Role::Bias => [still, self.cols],
            Role::ScaleA => [following(self.rows), still],
            Role::ScaleB | Role::ZeroB | Role::GlobalScaleB => [still, following(self.cols)],
            Role::Offsets => [still; 2],
        }
    }
}
