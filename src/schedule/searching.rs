//! Runs one search on one device: tries the variants that the strategy proposes, and then times the leaders again.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use super::device_queue::Task;
use super::supervisor::{HandOver, Supervisor};
use super::{Event, RowKey, RowPlan, RowResult, Shared};
use crate::backend::LaunchPlan;
use crate::cuda::compile::Target;
use crate::host::linux;
use crate::job::Search;
use crate::outcome::PointError;
use crate::plan::Space;
use crate::search::Strategy;

/// The most variants that are being compiled while one runs. With more, too many are chosen on old results.
const MOST_PENDING: usize = 8;

/// How often a waiting search looks for finished builds.
const POLL: Duration = Duration::from_millis(2);

/// A variant whose first calls all take this many times as long as the best so far is not timed further.
const CLEAR_LOSS: f64 = 1.25;

const LEADERS: usize = 5;

/// How often each leader is measured again. Its row has the median measurement.
const ROUNDS: usize = 3;

type Planned = Result<Arc<LaunchPlan>, PointError>;

fn plan(shared: &Shared, key: RowKey) -> Planned {
    match shared.run.planner().plan(key)? {
        RowPlan::OneDevice(plan) => Ok(plan),
        RowPlan::Shares(_) => unreachable!("a job cannot search a split product"),
    }
}

/// A variant that has been proposed, and has not run yet.
struct Pending<'s> {
    combination: u32,
    planned: Planned,
    /// The thread that compiles it. If the system has refused one, the supervisor compiles the variant when it runs.
    compiling: Option<ScopedJoinHandle<'s, ()>>,
}

fn compile_ahead<'s>(
    scope: &'s Scope<'s, '_>,
    shared: &'s Shared,
    plan: Arc<LaunchPlan>,
    target: &'s Target,
) -> Option<ScopedJoinHandle<'s, ()>> {
    let compile = move || {
        linux::lower_priority();
        plan.builds.iter().for_each(|build| drop(shared.compiler.get(build, target)));
    };
    thread::Builder::new().spawn_scoped(scope, compile).ok()
}

/// Waits until a variant is compiled, and takes the oldest such one. So a slow build holds up no other.
fn take_compiled<'s>(pending: &mut Vec<Pending<'s>>) -> Option<Pending<'s>> {
    while !pending.is_empty() {
        let is_compiled = |variant: &Pending| variant.compiling.as_ref().is_none_or(ScopedJoinHandle::is_finished);
        if let Some(at) = pending.iter().position(is_compiled) {
            return Some(pending.remove(at));
        }
        thread::sleep(POLL);
    }
    None
}

impl Supervisor<'_> {
    pub(super) fn search(&mut self, key: RowKey, space: &Space, task: &mut Task) -> Result<(), HandOver> {
        let (run, sweep) = (&self.shared.run, &self.shared.run.sweep);
        let search = sweep.plan.jobs[sweep.plan.points[key.point].job].search.expect("a job with a space searches");
        self.explore(key, space, search, task)?;
        let mut passed: Vec<_> = run.trials.of(key).into_iter().filter_map(|(it, ms)| Some((it, ms?))).collect();
        passed.sort_by(|a, b| a.1.total_cmp(&b.1));
        // The next five get their turn only if all the leaders fail when they run again.
        for leaders in passed.chunks(LEADERS) {
            if self.worker.retired.is_some() || self.rank(key, leaders.iter().map(|it| it.0), task)? {
                break;
            }
        }
        self.shared.events.send(Event::SearchEnded(key));
        Ok(())
    }

    fn explore(&mut self, key: RowKey, space: &Space, search: Search, task: &mut Task) -> Result<(), HandOver> {
        let (shared, sweep, start) = (self.shared, &self.shared.run.sweep, Instant::now());
        let (earlier, starts) = (shared.run.trials.of(key), shared.run.trials.starts(sweep, key));
        let mut strategy = Strategy::new(&space.dimensions, &space.candidates, &starts, search.seed);
        earlier.iter().for_each(|(&combination, &ms)| strategy.tell(combination, ms));
        let mut best_ms = earlier.values().flatten().copied().fold(f64::INFINITY, f64::min);
        let target = sweep.target(self.worker.device);
        let most_pending = if target.is_some() { sweep.machine.threads.clamp(2, MOST_PENDING) } else { 1 };
        let can_run = |it| !matches!(plan(shared, key.trying(it)), Err(PointError::Skip(_)));
        // What failed before runs first, so that a fault cannot go away by not being tried. It comes on top of the
        // budget, so that the failures of earlier nights cannot crowd out the search.
        let failures: BTreeSet<u32> =
            shared.run.trials.earlier_failures.get(&key).into_iter().flatten().copied().collect();
        let spent = earlier.keys().filter(|it| !failures.contains(it)).count();
        let mut left = search.budget.map_or(usize::MAX, |budget| budget.saturating_sub(spent));
        let is_due = |it: &u32| space.candidates.binary_search(it).is_ok() && !earlier.contains_key(it) && can_run(*it);
        let mut due = failures.iter().copied().filter(is_due);
        thread::scope(|scope| {
            let mut pending = Vec::new();
            loop {
                while pending.len() < most_pending {
                    let propose =
                        || (left > 0).then(|| strategy.propose(|it| !failures.contains(&it) && can_run(it)))?;
                    let Some(combination) = due.next().or_else(propose) else {
                        left = 0;
                        break;
                    };
                    let planned = plan(shared, key.trying(combination));
                    let to_compile = planned.as_ref().ok().zip(target.as_ref());
                    let compiling =
                        to_compile.and_then(|(plan, target)| compile_ahead(scope, shared, plan.clone(), target));
                    pending.push(Pending { combination, planned, compiling });
                    left -= usize::from(!failures.contains(&combination));
                }
                let Some(Pending { combination, planned, .. }) = take_compiled(&mut pending) else { return Ok(()) };
                let result = self.try_variant(key.trying(combination), planned, Some(best_ms * CLEAR_LOSS), task)?;
                strategy.tell(combination, result.time_ms());
                best_ms = best_ms.min(result.time_ms().unwrap_or(best_ms));
                self.report(result);
                if self.worker.retired.is_some() || search.time.is_some_and(|time| start.elapsed() >= time) {
                    return Ok(());
                }
            }
        })
    }

    /// Measures the leaders in turns, and reports them with their ranks. Returns whether there is a winner.
    fn rank(&mut self, key: RowKey, leaders: impl Iterator<Item = u32>, task: &mut Task) -> Result<bool, HandOver> {
        let mut leaders: Vec<_> = leaders.map(|it| (key.trying(it), Vec::<RowResult>::new())).collect();
        for round in 0..ROUNDS {
            for (key, results) in leaders.iter_mut().filter(|(_, results)| results.len() == round) {
                let result = self.try_variant(*key, plan(self.shared, *key), None, task)?;
                // A failure is written at once, so that no interruption can leave the leader's first row standing.
                if result.time_ms().is_some() { results.push(result) } else { self.report(result) }
            }
        }
        let by_time = |a: &RowResult, b: &RowResult| a.time_ms().unwrap_or(0.0).total_cmp(&b.time_ms().unwrap_or(0.0));
        let median = |(_, mut results): (RowKey, Vec<RowResult>)| {
            results.sort_by(by_time);
            (results.len() == ROUNDS).then(|| results.swap_remove(ROUNDS / 2))
        };
        let mut passed: Vec<RowResult> = leaders.into_iter().filter_map(median).collect();
        passed.sort_by(by_time);
        let has_winner = !passed.is_empty();
        // The winner's row comes last, because it marks the search as finished.
        for (at, result) in passed.into_iter().enumerate().rev() {
            self.report(RowResult { rank: Some(at + 1), ..result });
        }
        Ok(has_winner)
    }

    fn try_variant(
        &mut self,
        key: RowKey,
        planned: Planned,
        cutoff_ms: Option<f64>,
        task: &mut Task,
    ) -> Result<RowResult, HandOver> {
        match planned {
            Ok(plan) => self.attempt(key, plan, cutoff_ms.filter(|ms| ms.is_finite()), task),
            Err(error) => Ok(RowResult::unattempted(key, error)),
        }
    }

    fn report(&self, result: RowResult) {
        self.shared.run.trials.add(&self.shared.run.sweep, result.key, result.time_ms(), result.rank);
        self.shared.events.finish(result);
    }
}
