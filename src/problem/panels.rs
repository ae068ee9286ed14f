//! Cuts a product into panels, for streaming through a GPU or splitting across GPUs.
//!
//! A panel is a rectangle of C. It is computed from whole rows of A and whole columns of B: k is never cut.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Bytes, Place, Problem, Role, Size};

/// A rectangular region of C. Both arrays are ordered as batch, rows, columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub corner: [usize; 3],
    pub extents: [usize; 3],
}

impl Window {
    pub fn whole(problem: &Problem) -> Self {
        Self { corner: [0; 3], extents: [problem.batch, problem.size.m, problem.size.n] }
    }

    /// The first element of the part of A, B or C that this window uses.
    pub fn corner_of(&self, role: Role) -> Place {
        let [batch, row, col] = self.corner;
        match role {
            Role::A => Place { batch, row, col: 0 },
            Role::B => Place { batch, row: 0, col },
            Role::C => Place { batch, row, col },
            _ => unreachable!("only the products of BLAS are cut into panels"),
        }
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [batch, rows, cols] =
            [0, 1, 2].map(|i| format!("{}..{}", self.corner[i], self.corner[i] + self.extents[i] - 1));
        write!(f, "rows {rows} and columns {cols}")?;
        if self.corner[0] + self.extents[0] > 1 { write!(f, " of matrices {batch}") } else { Ok(()) }
    }
}

/// One panel in the sequence that a device computes.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub window: Window,
    /// Along each axis, how much of this panel the preceding panel has already covered.
    pub overlap: [usize; 3],
}

/// How one device's part of C is cut into panels. All panels have the same shape, so that one kernel serves them all.
/// To keep that shape, the last panel along an axis overlaps its neighbour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Paneling {
    /// The part of C that this device computes.
    pub share: Window,
    pub panel: [usize; 3],
    /// The number of panels of B that stay on the device while the panels of A are streamed through.
    pub resident: usize,
}

impl Problem {
    /// The smaller problem that computes a window of C with these extents.
    pub fn cut(&self, [batch, m, n]: [usize; 3]) -> Self {
        Self { size: Size::new(m, n, self.size.k), batch, in_place: false, ..self.clone() }
    }
}

impl Paneling {
    /// The number of panels along each axis.
    pub fn counts(&self) -> [usize; 3] {
        [0, 1, 2].map(|i| self.share.extents[i].div_ceil(self.panel[i]))
    }

    pub fn count(&self) -> usize {
        self.counts().into_iter().fold(1, usize::saturating_mul)
    }

    /// How many buffers a tensor has on the device. With two, one is copied while the other is in use.
    pub fn buffers(&self, role: Role) -> usize {
        let [batches, rows, _] = self.counts();
        match role {
            Role::A => batches.saturating_mul(rows).min(2),
            Role::B => self.resident,
            _ => self.count().min(2),
        }
    }

    /// The device memory that all the buffers take.
    pub fn bytes(&self, problem: &Problem) -> Bytes {
        problem.cut(self.panel).tensors().map(|tensor| tensor.storage.bytes() * self.buffers(tensor.role)).sum()
    }

    /// The bytes uploaded in one pass. B is uploaded once. A is uploaded once for each group of resident panels of B,
    /// or only once if all of A fits in its two buffers.
    pub fn uploaded(&self, problem: &Problem) -> Bytes {
        let (panel, [batches, rows, cols]) = (problem.cut(self.panel), self.counts());
        let [a, b] = [Role::A, Role::B].map(|role| panel.storage(role).bytes() * batches);
        a * rows * if rows > 2 { cols.div_ceil(self.resident) } else { 1 } + b * cols
    }

    /// The panels, in the order in which they run.
    pub fn steps(self) -> impl Iterator<Item = Step> {
        let [batches, rows, cols] = self.counts();
        let group = move |(batch, first): (usize, usize)| {
            (0..rows).flat_map(move |row| (first..cols.min(first + self.resident)).map(move |col| [batch, row, col]))
        };
        let groups =
            (0..batches).flat_map(move |batch| (0..cols).step_by(self.resident).map(move |first| (batch, first)));
        groups.flat_map(group).map(move |index| {
            let end = |i: usize| (index[i] + 1) * self.panel[i];
            let overlap = [0, 1, 2].map(|i| end(i).saturating_sub(self.share.extents[i]));
            let corner = [0, 1, 2].map(|i| self.share.corner[i] + index[i] * self.panel[i] - overlap[i]);
            Step { window: Window { corner, extents: self.panel }, overlap }
        })
    }
}

/// The side length of equal panels that cover `extent`, each at most about `most` long. Where possible it is rounded up
/// to a multiple of 256, 128 or 16, because kernels are fastest on whole tiles.
pub fn even_side(extent: usize, most: usize) -> usize {
    let side = extent.div_ceil(extent.div_ceil(most.max(1)));
    let multiple = [256, 128, 16].into_iter().find(|&multiple| most.is_multiple_of(multiple) && side >= multiple);
    side.next_multiple_of(multiple.unwrap_or(1)).min(extent)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fresh_parts_of_the_panels_cover_the_share_exactly_once() {
        let share = Window { corner: [1, 2, 3], extents: [3, 10, 7] };
        for (panel, resident) in [([1, 4, 3], 2), ([2, 10, 7], 1), ([3, 1, 2], 3)] {
            let (paneling, mut covered) = (Paneling { share, panel, resident }, Vec::new());
            for Step { window, overlap } in paneling.steps() {
                assert!((0..3).all(|i| window.corner[i] >= share.corner[i]));
                let [batch, rows, cols] = [0, 1, 2].map(|i| window.corner[i] + overlap[i]..window.corner[i] + panel[i]);
                for (batch, row) in batch.flat_map(|batch| rows.clone().map(move |row| (batch, row))) {
                    covered.extend(cols.clone().map(|col| (batch, row, col)));
                }
            }
            covered.sort_unstable();
            let all = (1..4).flat_map(|batch| (2..12).flat_map(move |row| (3..10).map(move |col| (batch, row, col))));
            assert_eq!((covered, paneling.steps().count()), (all.collect(), paneling.count()));
        }
    }
}
