//! Compares two sets of results, to find regressions, new failures and missing points.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{Row, searches};
use crate::outcome::{Status, Threshold};
use crate::text::{count, rounded};

/// How a point changed between the old and the new results. The most serious changes come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    NewlyFailing,
    StillFailing,
    Missing,
    NewlySkipped,
    Slower,
    Faster,
    Fixed,
    New,
    /// The point passes in both sets, but has too few samples to tell whether it is slower.
    Untimed,
    /// The point seems much slower, but its samples vary too much to be sure.
    Noisy,
    /// The point has another `timer` than before, so its two times measure different things.
    TimedDifferently,
    Same,
    StillSkipped,
}

impl Change {
    /// The changes that fail a comparison, in addition to rows that do not pass.
    pub const REGRESSIONS: [Self; 3] = [Self::Missing, Self::NewlySkipped, Self::Slower];

    /// The changes of points that pass in both sets, but whose time has no verdict.
    pub const UNJUDGED: [Self; 3] = [Self::Untimed, Self::Noisy, Self::TimedDifferently];

    pub fn is_unjudged(self) -> bool {
        Self::UNJUDGED.contains(&self)
    }

    /// What to do about points that have no verdict.
    pub fn cure(self) -> Option<&'static str> {
        match self {
            Self::Untimed => Some(
                "A verdict needs 3 samples in both runs. A run with --compare takes them, unless the job sets `samples` \
                 lower or --resume keeps the row",
            ),
            Self::Noisy => Some("Run them when the machine is quiet, or with a longer `max_time`"),
            Self::TimedDifferently => {
                Some("Use the new results as the older ones from now on. docs/timing.md explains `timer`")
            }
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::NewlyFailing => "newly failing",
            Self::StillFailing => "still failing",
            Self::Missing => "missing",
            Self::NewlySkipped => "newly skipped",
            Self::Slower => "slower",
            Self::Faster => "faster",
            Self::Fixed => "fixed",
            Self::New => "new",
            Self::Untimed => "with too few samples to judge",
            Self::Noisy => "too noisy to judge",
            Self::TimedDifferently => "timed by another method",
            Self::Same => "unchanged",
            Self::StillSkipped => "skipped as before",
        }
    }

    /// Whether the points with this change are listed one by one, and not only counted.
    pub fn is_listed(self) -> bool {
        self < Self::Untimed
    }
}

/// A point's row in the old results and in the new results. At least one of the two is present.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub old: Option<&'a Row>,
    pub new: Option<&'a Row>,
}

type Cell = fn(&Row) -> &str;

/// The columns that do not identify a point, but may explain why its result changed.
const ENVIRONMENT_COLUMNS: [(&str, Cell); 11] = [
    ("driver", |row| &row.driver),
    ("library", |row| &row.library),
    ("runner_version", |row| &row.runner_version),
    ("host", |row| &row.host.0),
    ("cache", |row| &row.cache),
    // Files without this column always had the full guards.
    ("guards", |row| if row.guards.is_empty() { "full" } else { &row.guards }),
    ("source_hash", |row| &row.source_hash),
    ("kernel", |row| &row.kernel.0),
    ("tile", |row| &row.tile),
    ("params", |row| &row.params.0),
    ("throttled", |row| &row.throttled),
];

/// The number of leading `ENVIRONMENT_COLUMNS` that many rows share. A change in these is reported once, not for each row.
const SHARED_SURROUNDINGS: usize = 6;

impl<'a> Pair<'a> {
    /// The new row, or the old row if there is no new one.
    pub fn row(&self) -> &'a Row {
        self.new.or(self.old).expect("a pair has a row")
    }

    /// The new time over the old.
    pub fn ratio(&self) -> Option<f64> {
        Some(self.new?.time_ms?.0 / self.old?.time_ms?.0)
    }

    /// A search is judged by its winner. Another of its variants counts only if it fails now or has failed before.
    fn is_judged(&self) -> bool {
        let rows = || [self.old, self.new].into_iter().flatten();
        !rows().any(Row::is_trial) || rows().any(|row| row.status.is_bad())
    }

    fn change(&self, threshold: Threshold) -> Change {
        let Some(new) = self.new else {
            return if self.row().status == Status::Skipped { Change::StillSkipped } else { Change::Missing };
        };
        match (self.old.map(|old| old.status), new.status) {
            (Some(old), new) if old.is_bad() && new.is_bad() => Change::StillFailing,
            (_, new) if new.is_bad() => Change::NewlyFailing,
            (Some(Status::Skipped), Status::Skipped) => Change::StillSkipped,
            (None | Some(Status::Skipped), _) => Change::New,
            (_, Status::Skipped) => Change::NewlySkipped,
            (Some(old), _) if old.is_bad() => Change::Fixed,
            _ => match self.old.and_then(Row::times).zip(new.times()) {
                Some((old, new)) if old.timer != new.timer => Change::TimedDifferently,
                Some((old, new)) if threshold.is_slower(&new, &old) => Change::Slower,
                Some((old, new)) if threshold.is_slower(&old, &new) => Change::Faster,
                Some((old, new)) if threshold.is_hidden_by_noise(&new, &old) => Change::Noisy,
                Some((old, new)) if threshold.can_judge(&new, &old) => Change::Same,
                _ => Change::Untimed,
            },
        }
    }

    /// Each of `ENVIRONMENT_COLUMNS` that differs, by its index, with the old and the new cell.
    fn differences(&self) -> impl Iterator<Item = (usize, &'a str, &'a str)> {
        let both = self.old.zip(self.new).filter(|(old, new)| ![old.status, new.status].contains(&Status::Skipped));
        let cells = move |index: usize| {
            both.map(|(old, new)| (index, ENVIRONMENT_COLUMNS[index].1(old), ENVIRONMENT_COLUMNS[index].1(new)))
        };
        (0..ENVIRONMENT_COLUMNS.len()).filter_map(cells).filter(|(_, old, new)| old != new)
    }

    /// The two rows' numbers of samples, if either has too few for its noise to be known.
    fn few_samples(&self) -> Option<String> {
        let (old, new) = (self.old?.times()?, self.new?.times()?);
        (!old.has_known_noise() || !new.has_known_noise())
            .then(|| format!("{} before, {} now", count(old.samples, "sample"), new.samples))
    }

    /// Describes the change: the times or the message, followed by the per-row `ENVIRONMENT_COLUMNS` that differ.
    pub fn details(&self) -> String {
        let ms = |row: Option<&Row>| row.and_then(|row| row.time_ms).map(|time| rounded(time.0, 4));
        let mut details = vec![match (ms(self.old), ms(self.new), self.ratio()) {
            (Some(old), Some(new), Some(ratio)) => format!("{old} to {new} ms ({:+.1}%)", (ratio - 1.0) * 100.0),
            (_, Some(new), _) => format!("{new} ms"),
            _ if self.new.is_none() => format!("was {}", self.row().status),
            _ => self.row().verdict(),
        }];
        details.extend(self.few_samples());
        let timers = self.old.and_then(|row| row.timer).zip(self.new.and_then(|row| row.timer));
        details.extend(timers.filter(|(old, new)| old != new).map(|(old, new)| format!("timer {old} to {new}")));
        details.extend(self.differences().filter(|(index, ..)| *index >= SHARED_SURROUNDINGS).map(
            |(index, old, new)| match ENVIRONMENT_COLUMNS[index].0 {
                "source_hash" => "its source changed".into(),
                name => format!("{name} {} to {}", or_none(old), or_none(new)),
            },
        ));
        details.extend(self.new.filter(|new| new.time_ms.is_some()).map(|new| new.message.0.clone()));
        details.retain(|detail| !detail.is_empty());
        details.join("; ")
    }
}

fn or_none(cell: &str) -> &str {
    if cell.is_empty() { "none" } else { cell }
}

/// Pairs the old and new rows of each point. Rows from the same GPU are paired first, then rows from the same GPU
/// model, and last any two rows of which one has no device.
fn pair_up<'a>(old: &'a [Row], new: &'a [Row]) -> Vec<Pair<'a>> {
    let mut unpaired: HashMap<&str, Vec<usize>> = HashMap::new();
    old.iter().enumerate().for_each(|(index, row)| unpaired.entry(row.series_id()).or_default().push(index));
    let mut pairs: Vec<Pair> = new.iter().map(|row| Pair { old: None, new: Some(row) }).collect();
    let rules: [fn(&Row, &Row) -> bool; 3] = [
        |old, new| old.key() == new.key(),
        |old, new| old.device == new.device,
        |old, new| old.device.0.is_empty() || new.device.0.is_empty(),
    ];
    for is_match in rules {
        for (pair, row) in pairs.iter_mut().zip(new).filter(|(pair, _)| pair.old.is_none()) {
            let Some(candidates) = unpaired.get_mut(row.series_id()) else { continue };
            let found = candidates.iter().position(|&index| is_match(&old[index], row));
            pair.old = found.map(|at| &old[candidates.remove(at)]);
        }
    }
    let mut left: Vec<usize> = unpaired.into_values().flatten().collect();
    left.sort_unstable();
    pairs.extend(left.into_iter().map(|index| Pair { old: Some(&old[index]), new: None }));
    pairs
}

pub struct Comparison<'a> {
    pub threshold: Threshold,
    /// The pairs with each kind of change, in file order. `Slower` and `Faster` have the largest change first, and
    /// the unjudged ones the largest slowdown.
    pub changes: BTreeMap<Change, Vec<Pair<'a>>>,
    /// Changes in the environment, such as "driver: NVIDIA 570 to NVIDIA 580 (212 rows)".
    pub surroundings: Vec<String>,
}

impl<'a> Comparison<'a> {
    pub fn new(old: &'a [Row], new: &'a [Row], threshold: Threshold) -> Self {
        let (mut changes, mut tallies) = (BTreeMap::<_, Vec<Pair>>::new(), BTreeMap::<_, usize>::new());
        let pairs = searches::join_winners(searches::join_fixed_winners(pair_up(old, new), new), old, new);
        for pair in pairs.into_iter().filter(Pair::is_judged) {
            changes.entry(pair.change(threshold)).or_default().push(pair);
            let shared = pair.differences().filter(|(index, ..)| *index < SHARED_SURROUNDINGS);
            shared.for_each(|difference| *tallies.entry(difference).or_default() += 1);
        }
        for (change, sign) in
            [(Change::Slower, -1.0), (Change::Faster, 1.0), (Change::Untimed, -1.0), (Change::Noisy, -1.0)]
        {
            let size = |pair: &Pair| sign * pair.ratio().unwrap_or(1.0);
            changes.entry(change).and_modify(|pairs| pairs.sort_by(|a, b| size(a).total_cmp(&size(b))));
        }
        let describe = |((index, old, new), rows): ((usize, &str, &str), usize)| {
            format!("{}: {} to {} ({})", ENVIRONMENT_COLUMNS[index].0, or_none(old), or_none(new), count(rows, "row"))
        };
        let mut surroundings: Vec<String> = tallies.into_iter().map(describe).collect();
        for (own, other, remark) in [(old, new, "has no rows now"), (new, old, "had no rows before")] {
            // Only a point of both runs shows a change of device, since `--only` hides the other run's remaining rows.
            let points: HashSet<&str> = other.iter().map(Row::planned_id).collect();
            let (own, other) = (models(own.iter().filter(|row| points.contains(row.planned_id()))), models(other));
            surroundings.extend(own.difference(&other).map(|model| format!("device: {model} {remark}")));
        }
        Self { threshold, changes, surroundings }
    }

    pub fn has(&self, wanted: &[Change]) -> bool {
        wanted.iter().any(|change| self.changes.contains_key(change))
    }

    /// The count of each kind of change, as in "2 slower, 1 fixed, 200 unchanged".
    pub fn totals(&self) -> String {
        let totals = self.changes.iter().map(|(change, pairs)| format!("{} {}", pairs.len(), change.name()));
        if self.changes.is_empty() { "no rows".into() } else { totals.collect::<Vec<_>>().join(", ") }
    }
}

fn models<'a>(rows: impl IntoIterator<Item = &'a Row>) -> BTreeSet<&'a str> {
    rows.into_iter().map(|row| row.device.0.as_str()).filter(|model| !model.is_empty()).collect()
}
