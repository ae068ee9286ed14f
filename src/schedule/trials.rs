//! What the searches of a run have found so far. A search continues from here after `--resume`, or on another GPU.

use std::collections::{BTreeMap, HashMap};

use parking_lot::Mutex;

use super::{PoolId, RowKey, Sweep};

/// The most winners of earlier problems that a search starts from.
const MOST_STARTS: usize = 8;

/// The time in milliseconds of each combination that one search has tried, or None if it did not pass.
pub type Trials = BTreeMap<u32, Option<f64>>;

type SpaceOnPool = (Option<usize>, PoolId);

#[derive(Default)]
pub struct TrialLog {
    /// By the key of the search.
    trials: Mutex<HashMap<RowKey, Trials>>,
    /// For each space and pool, the distinct winners, the latest first.
    winners: Mutex<HashMap<SpaceOnPool, Vec<u32>>>,
    /// By the key of the search, the combinations that failed in the results of `--compare`.
    pub earlier_failures: HashMap<RowKey, Vec<u32>>,
    /// By the key of the search, its winner in those results. Missing it this time would look like a slowdown.
    pub earlier_winners: HashMap<RowKey, u32>,
}

impl TrialLog {
    /// Notes a row, if it belongs to a search.
    pub fn add(&self, sweep: &Sweep, key: RowKey, ms: Option<f64>, rank: Option<usize>) {
        let Some(combination) = key.combination else { return };
        self.trials.lock().entry(key.planned()).or_default().insert(combination, ms);
        if rank == Some(1) {
            let mut winners = self.winners.lock();
            let winners = winners.entry((sweep.plan.points[key.point].space, key.pool)).or_default();
            winners.retain(|&earlier| earlier != combination);
            winners.insert(0, combination);
            winners.truncate(MOST_STARTS);
        }
    }

    pub(super) fn of(&self, search: RowKey) -> Trials {
        self.trials.lock().get(&search).cloned().unwrap_or_default()
    }

    pub(super) fn starts(&self, sweep: &Sweep, search: RowKey) -> Vec<u32> {
        let winners = self.winners.lock();
        let of_other_problems = winners.get(&(sweep.plan.points[search.point].space, search.pool));
        self.earlier_winners.get(&search).into_iter().chain(of_other_problems.into_iter().flatten()).copied().collect()
    }
}
