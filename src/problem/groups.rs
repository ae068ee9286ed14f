//! The axis `groups`: consecutive rows of op(A) are multiplied by a matrix B of their own, as in a mixture of experts.

use std::fmt;
use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Place, Problem, Role};
use crate::text::quoted;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Groups {
    /// So many groups, to which the seed deals the rows.
    Dealt(usize),
    /// The rows of each group.
    Counts(Vec<usize>),
}

impl Groups {
    pub const MOST: usize = 65_536;

    /// Parses `none`, a number of groups, or their rows, as in `128+7+0+900`.
    pub fn parse(text: &str) -> Result<Option<Self>, String> {
        if text.eq_ignore_ascii_case("none") {
            return Ok(None);
        }
        let whole = |count: &str| count.trim().parse::<u32>().map(|count| count as usize);
        let groups = text.split('+').map(whole).collect::<Result<Vec<_>, _>>().map_err(|_| {
            format!("{} is neither a number of groups, such as 64, nor their rows, as in 128+7+0+900", quoted(text))
        })?;
        let groups = if let [count] = groups[..] { Self::Dealt(count) } else { Self::Counts(groups) };
        match groups.count() {
            1..=Self::MOST => Ok(Some(groups)),
            count => Err(format!("there are {count} groups, and there can be from 1 to {}", Self::MOST)),
        }
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Dealt(count) => *count,
            Self::Counts(rows) => rows.len(),
        }
    }

    /// The text of the CSV cell.
    pub fn name(groups: Option<&Self>) -> String {
        groups.map_or("none".into(), Self::to_string)
    }

    /// The m that the groups call for, if they state their rows.
    pub fn rows(&self) -> Option<usize> {
        if let Self::Counts(rows) = self { Some(rows.iter().sum()) } else { None }
    }
}

impl fmt::Display for Groups {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dealt(count) => count.fmt(f),
            Self::Counts(rows) => rows.iter().format("+").fmt(f),
        }
    }
}

/// The row at which each group ends, as the tensor `offsets` has it. It is empty for a product without groups.
#[derive(Clone, Copy, Debug, Default)]
pub struct Offsets<'a>(pub &'a [i32]);

impl<'a> Offsets<'a> {
    /// The matrix of B that an element of C is computed from.
    #[inline(always)]
    pub fn matrix_of_b(self, Place { batch, row, .. }: Place) -> usize {
        batch + self.0.partition_point(|&end| end as usize <= row)
    }

    /// Cuts some rows of one matrix of C into ranges that each have one matrix of B, and yields the two.
    pub fn cut(self, batch: usize, mut rows: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> + use<'a> {
        std::iter::from_fn(move || {
            let matrix = self.matrix_of_b(Place { batch, row: rows.start, col: 0 });
            let own = rows.start..self.0.get(matrix).map_or(rows.end, |&end| rows.end.min(end as usize));
            rows.start = own.end;
            (!own.is_empty()).then_some((matrix, own))
        })
    }
}

impl Problem {
    /// It is 1 for a product without groups.
    pub fn group_count(&self) -> usize {
        self.groups.as_ref().map_or(1, Groups::count)
    }

    /// The number of matrices in A, in B or in C.
    pub fn matrices(&self, role: Role) -> usize {
        if role == Role::B { self.batch.max(self.group_count()) } else { self.batch }
    }

    /// The job's [`Offsets`]. A dealt group gets from a quarter to seven quarters of an even share.
    pub fn offsets(&self) -> Vec<i32> {
        let key = self.input_key(Role::Offsets);
        let shares = match &self.groups {
            None => Vec::new(),
            Some(Groups::Counts(rows)) => rows.clone(),
            Some(Groups::Dealt(count)) => (0..*count).map(|group| 256 + key.at(group).below(1537)).collect(),
        };
        let (all, mut so_far) = (shares.iter().sum::<usize>().max(1) as u128, 0);
        let end = |share: &usize| {
            so_far += *share as u128;
            (self.size.m as u128 * so_far / all) as i32
        };
        shares.iter().map(end).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::problem::{Precision, Size};

    fn offsets(m: usize, groups: &str) -> Vec<i32> {
        Problem { groups: Groups::parse(groups).unwrap(), ..Problem::new(Size::new(m, 1, 1), Precision::F32) }.offsets()
    }

    #[test]
    fn stated_rows_are_kept_and_empty_groups_get_no_row() {
        let ends = offsets(12, "0+5+0+0+7+0");
        assert_eq!(ends, [0, 5, 5, 5, 12, 12]);
        assert_eq!(Offsets(&ends).cut(0, 3..9).collect::<Vec<_>>(), [(1, 3..5), (4, 5..9)]);
        assert_eq!(Offsets::default().cut(2, 3..9).collect::<Vec<_>>(), [(2, 3..9)]);
    }

    #[test]
    fn a_seed_deals_the_same_uneven_groups_in_every_release() {
        assert_eq!(offsets(1000, "4"), [340, 644, 875, 1000]);
    }
}
