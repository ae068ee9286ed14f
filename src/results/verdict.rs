//! All that a night's results say, for those who tell it: JUnit, Markdown and the terminal.

use super::{Card, Change, Comparison, Pair, Row};

pub struct Verdict<'a> {
    pub rows: &'a [Row],
    pub comparison: Option<Comparison<'a>>,
    pub odd_cards: Vec<Card>,
    /// Why the run is not whole, if it is not.
    pub shortfall: Option<String>,
}

impl<'a> Verdict<'a> {
    /// The changes whose points are listed, the gravest first.
    pub fn news(&self) -> impl Iterator<Item = (Change, &[Pair<'a>])> {
        let changes = self.comparison.iter().flat_map(|comparison| &comparison.changes);
        changes.filter(|(change, _)| change.is_news()).map(|(change, pairs)| (*change, &pairs[..]))
    }
}
