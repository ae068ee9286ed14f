//! The allowed combinations: their coordinates, their neighbours, and random draws from them.

use crate::problem::random::Key;

/// One parameter of the search space.
#[derive(Clone, Copy, Debug)]
pub struct Dimension {
    /// How many values the parameter has.
    pub len: usize,
    /// Whether neighbouring positions are similar: true for sorted numbers, false for words.
    pub is_ordered: bool,
}

/// A combination is a mixed-radix number over the dimensions, and the last dimension changes fastest.
pub struct Space<'a> {
    pub dimensions: &'a [Dimension],
    pub candidates: &'a [u32],
    /// What one position in each dimension adds to a combination.
    strides: Vec<u64>,
    random: Key,
    draws: usize,
}

impl<'a> Space<'a> {
    pub fn new(dimensions: &'a [Dimension], candidates: &'a [u32], seed: u64) -> Self {
        let stride = |d: usize| dimensions[d + 1..].iter().map(|later| later.len as u64).product();
        Self {
            dimensions,
            candidates,
            strides: (0..dimensions.len()).map(stride).collect(),
            random: Key::from_bits(seed),
            draws: 0,
        }
    }

    pub fn contains(&self, combination: u32) -> bool {
        self.candidates.binary_search(&combination).is_ok()
    }

    /// The position of `combination` in the list of values of dimension `d`.
    pub fn position(&self, combination: u32, d: usize) -> usize {
        (u64::from(combination) / self.strides[d]) as usize % self.dimensions[d].len
    }

    /// A random candidate, unless there are none.
    pub fn draw(&mut self) -> Option<u32> {
        self.candidates.get(self.below(self.candidates.len())).copied()
    }

    /// A random candidate that differs from `parent` in at most `max_changes` parameters, and never in more than three,
    /// if one is found in a few attempts.
    pub fn draw_near(&mut self, parent: u32, max_changes: usize) -> Option<u32> {
        if self.dimensions.is_empty() {
            return None;
        }
        (0..4).find_map(|_| {
            let changes = [1, 1, 2, 3][self.below(4)].min(max_changes);
            let child = (0..changes).fold(u64::from(parent), |child, _| self.change_one(child));
            u32::try_from(child).ok().filter(|&child| child != parent && self.contains(child))
        })
    }

    /// Changes one random parameter. An ordered parameter moves to an adjacent value more often than to others.
    fn change_one(&mut self, combination: u64) -> u64 {
        let d = self.below(self.dimensions.len());
        let (Dimension { len, is_ordered }, stride) = (self.dimensions[d], self.strides[d]);
        let old = (combination / stride) as usize % len;
        let new = match self.below(3) {
            0 if is_ordered && old > 0 => old - 1,
            1 if is_ordered && old + 1 < len => old + 1,
            _ => (old + 1 + self.below(len - 1)) % len,
        };
        combination - old as u64 * stride + new as u64 * stride
    }

    /// Uniform among `0..count`.
    fn below(&mut self, count: usize) -> usize {
        let key = self.random.at(self.draws);
        self.draws += 1;
        key.below(count)
    }
}
