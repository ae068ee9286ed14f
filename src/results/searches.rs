//! How the rows of a search are told apart. The winner stands for the whole search, and the others are its trials.

use std::collections::{HashMap, HashSet};

use super::{Pair, Row};
use crate::outcome::Status;

impl Row {
    pub fn is_winner(&self) -> bool {
        self.search_rank == Some(1)
    }

    /// Whether the row is a variant that a search tried, and that did not win. Another run may not try it.
    pub fn is_trial(&self) -> bool {
        !self.search_id.is_empty() && self.search_id != self.point_id && !self.is_winner()
    }

    /// The id under which the row is followed from run to run. For a winner that is the id of its search.
    pub fn series_id(&self) -> &str {
        if self.is_winner() { &self.search_id } else { &self.point_id }
    }

    /// The id of the plan's point that the row belongs to. All the rows of a search share it.
    pub fn planned_id(&self) -> &str {
        if self.search_id.is_empty() { &self.point_id } else { &self.search_id }
    }
}

/// The first trial of each search that has no winner, among the trials that `is_wanted`.
pub(super) fn without_winner<'a>(
    rows: impl Iterator<Item = &'a Row> + Clone,
    is_wanted: fn(&Row) -> bool,
) -> Vec<&'a Row> {
    let search = |row: &'a Row| (&row.search_id, &row.device, row.card());
    let mut seen: HashSet<_> = rows.clone().filter(|row| row.is_winner()).map(search).collect();
    rows.filter(|row| row.is_trial() && is_wanted(row) && seen.insert(search(row))).collect()
}

/// One row of each search that has passing variants, but was stopped before it named a winner.
pub fn unfinished_searches<'a>(rows: impl Iterator<Item = &'a Row> + Clone) -> Vec<&'a Row> {
    without_winner(rows, |row| row.status == Status::Pass)
}

/// Drops the first row of each leader that has been timed again. A run that was killed leaves both in its file.
pub(super) fn drop_replaced(rows: &mut Vec<Row>) {
    let mut replaced = HashSet::new();
    let mut is_kept: Vec<bool> = (rows.iter().rev())
        .map(|row| {
            if row.search_id.is_empty() {
                return true;
            }
            let variant = (&row.point_id, &row.device, row.card());
            let is_first = row.status == Status::Pass && row.search_rank.is_none();
            if !is_first {
                replaced.insert(variant);
            }
            !is_first || !replaced.remove(&variant)
        })
        .collect();
    rows.retain(|_| is_kept.pop().unwrap_or(true));
}

/// If two runs of one search have been merged, gives each rank to the newer of the rows that claim it.
pub(super) fn keep_newest_ranks(rows: &mut [Row]) {
    let mut ranked: Vec<&mut Row> = rows.iter_mut().filter(|row| row.search_rank.is_some()).collect();
    ranked.sort_by_key(|row| std::cmp::Reverse(humantime::parse_rfc3339(&row.started_at).ok()));
    let mut taken = HashSet::new();
    for row in ranked {
        let search = (row.search_id.clone(), row.device_label());
        row.search_rank = row.search_rank.filter(|&rank| taken.insert((search, rank)));
    }
}

/// What the variants of one search have in common, whether a search or a full sweep ran them.
fn contest(row: &Row) -> (&str, &str, String, &str) {
    (&row.job.0, &row.backend.0, row.problem_name(), &row.device.0)
}

/// A winner is paired under the id of its search. If that variant failed in the older run, it also answers for the row
/// of that failure, which would otherwise be missing.
pub(super) fn join_fixed_winners<'a>(mut pairs: Vec<Pair<'a>>, new: &'a [Row]) -> Vec<Pair<'a>> {
    let variant = |row: &'a Row| (&row.point_id, &row.device, row.card());
    let winners: HashMap<_, _> = new.iter().filter(|row| row.is_winner()).map(|row| (variant(row), row)).collect();
    for pair in pairs.iter_mut().filter(|pair| pair.new.is_none() && pair.row().status.is_bad()) {
        pair.new = winners.get(&variant(pair.row())).copied();
    }
    pairs
}

/// Where only one of two runs has a search, pairs its winner with the other run's fastest variant. The older rows of
/// variants that the newer run's search did not try are then not missing.
pub(super) fn join_winners<'a>(mut pairs: Vec<Pair<'a>>, old: &'a [Row], new: &'a [Row]) -> Vec<Pair<'a>> {
    if !old.iter().chain(new).any(Row::is_winner) {
        return pairs;
    }
    let [old_best, new_best] = [old, new].map(|rows| {
        let mut best = HashMap::<_, &Row>::new();
        for row in rows.iter().filter(|row| row.status == Status::Pass && !row.is_trial()) {
            best.entry(contest(row))
                .and_modify(|it| *it = if row.gflops > it.gflops { row } else { it })
                .or_insert(row);
        }
        best
    });
    let mut joined = HashSet::new();
    for pair in &mut pairs {
        match *pair {
            Pair { old: None, new: Some(winner) } if winner.is_winner() => {
                pair.old = old_best.get(&contest(winner)).copied()
            }
            Pair { old: Some(winner), new: None } if winner.is_winner() => {
                pair.new = new_best.get(&contest(winner)).copied().filter(|row| !row.is_winner());
                joined.extend(pair.new.map(Row::key));
            }
            _ => {}
        }
    }
    pairs.retain(|pair| match *pair {
        Pair { old: None, new: Some(row) } => !joined.contains(&row.key()),
        // The winner of a GPU that is gone stays missing, even if another of its model has one.
        Pair { old: Some(row), new: None } if !row.status.is_bad() => {
            !new_best.get(&contest(row)).is_some_and(|best| best.is_winner() && best.search_id != row.search_id)
        }
        _ => true,
    });
    pairs
}
