//! Chooses which parameter combinations to try, by Bayesian optimisation.
//!
//! One Gaussian process predicts speed and another predicts whether a variant works. They are separate because the
//! fastest variants often lie next to failing ones, and counting a failure as slow would hide them. Each proposal is
//! the best of a few hundred candidates by expected improvement, so its cost does not depend on the size of the space.

mod cholesky;
mod gaussian_process;
mod space;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use gaussian_process::Model;
use itertools::Either::{Left, Right};
use itertools::Itertools;
pub use space::Dimension;
use space::Space;

/// How many results are needed before the models choose. Until then, proposals are the starts and random candidates.
const INITIAL_RESULTS: usize = 6;
/// The most observations that a model is fitted to. The cost of a fit grows with the cube of this number.
const MAX_OBSERVATIONS: usize = 160;
/// Improvement is counted from this far above the best squared speed, which is about 10% faster. Without a margin, the
/// search spends its budget on parameters that hardly matter and stays at a local optimum.
const MARGIN: f64 = 0.2;
/// After `REFINE_FROM` results the margin is smaller. A gain of 10% is unlikely by then, and looking for one would spend
/// the rest of the budget far from every fast variant.
const REFINE_FROM: usize = 50;
const LATE_MARGIN: f64 = 0.05;
/// After `REFINE_FROM` results, every other proposal is local: it has no margin, and differs from the fastest
/// combination in at most this many parameters. That finds a narrow peak that needs two changes at once, which the model
/// underrates because each change alone is slower.
const LOCAL_CHANGES: usize = 2;
const LOCAL_DRAWS: usize = 300;
/// The most parameters in which a neighbour differs when a proposal is not local.
const MAX_CHANGES: usize = 3;
/// After this many results without a new best, the search forgets its times and starts again, to leave a local optimum.
const PATIENCE: usize = 150;
/// How many random candidates compete for each proposal.
const RANDOM_DRAWS: usize = 100;
/// How many of the fastest combinations have their neighbours compete. The `n`th gets `LEADER_DRAWS / n` draws.
const LEADERS: usize = 8;
const LEADER_DRAWS: usize = 120;
/// How many of the best-ranked candidates compete again for the next proposal, each with `RUNNER_UP_DRAWS` neighbours.
const RUNNERS_UP: usize = 24;
const RUNNER_UP_DRAWS: usize = 6;
/// A candidate with a lower chance of working is proposed only if no other is at hand. Weighting by the chance is not
/// enough: no time is ever measured where variants fail, so their expected improvement stays high while others' falls.
const MIN_CHANCE: f64 = 0.25;
const MAX_REFUSALS: usize = 100_000;

/// The search for the fastest combination on one problem. The same seed and the same calls give the same proposals.
pub struct Strategy<'a> {
    space: Space<'a>,
    starts: Vec<u32>,
    /// Every combination that was proposed, refused or told.
    taken: HashSet<u32>,
    pending: Vec<u32>,
    /// The combinations that worked, with their times in milliseconds, fastest first. A restart empties it.
    times: Vec<(u32, f64)>,
    /// Every result in the order told: 1 if the combination worked and 0 if it failed.
    successes: Vec<(u32, f64)>,
    runners_up: Vec<u32>,
    speed_model: Model,
    success_model: Model,
    /// How many results there were when the hyperparameters were last updated.
    learned_at: usize,
    /// How many proposals were evaluated since the fastest of `times`.
    since_best: usize,
}

impl<'a> Strategy<'a> {
    /// Starts a search among `candidates`, which are ascending mixed-radix numbers over `dimensions` with the last
    /// dimension changing fastest. Those of `starts` that are candidates are proposed first, in order.
    pub fn new(dimensions: &'a [Dimension], candidates: &'a [u32], starts: &[u32], seed: u64) -> Self {
        let space = Space::new(dimensions, candidates, seed);
        Self {
            starts: starts.iter().copied().filter(|&start| space.contains(start)).collect(),
            taken: HashSet::new(),
            pending: Vec::new(),
            times: Vec::new(),
            successes: Vec::new(),
            runners_up: Vec::new(),
            speed_model: Model::new(&space),
            success_model: Model::new(&space),
            learned_at: 0,
            since_best: 0,
            space,
        }
    }

    /// Returns a combination that was neither proposed nor told before, spread out from the proposals still pending.
    ///
    /// The result is the first combination that `can_run` accepts, and those that it refuses are dropped for good.
    /// Returns `None` when no candidate is left, or after 100,000 refusals in a row.
    pub fn propose(&mut self, mut can_run: impl FnMut(u32) -> bool) -> Option<u32> {
        let mut refusals = 0;
        loop {
            let local_choices = self.local_choices();
            let is_local = local_choices.is_some();
            let choices = local_choices.or_else(|| self.choices())?;
            for (index, &combination) in choices.iter().enumerate() {
                if !self.taken.insert(combination) {
                    continue;
                }
                if can_run(combination) {
                    self.pending.push(combination);
                    if !is_local {
                        self.runners_up = choices[index..].iter().copied().take(RUNNERS_UP).collect();
                    }
                    return Some(combination);
                }
                refusals += 1;
                if refusals == MAX_REFUSALS {
                    return None;
                }
            }
        }
    }

    /// Records the time of a combination in milliseconds, or `None` if it failed or did not build. The combination need
    /// not have been proposed.
    pub fn tell(&mut self, combination: u32, ms: Option<f64>) {
        let ms = ms.filter(|&ms| ms.is_finite() && ms > 0.0);
        self.taken.insert(combination);
        let was_pending = self.pending.contains(&combination);
        self.pending.retain(|&other| other != combination);
        self.since_best += usize::from(was_pending);
        self.successes.push((combination, f64::from(ms.is_some())));
        if let Some(ms) = ms {
            let place = self.times.partition_point(|&(_, other)| other <= ms);
            self.times.insert(place, (combination, ms));
            if place == 0 {
                self.since_best = 0;
            }
        }
        if self.since_best >= PATIENCE {
            self.times.clear();
            self.runners_up.clear();
            self.speed_model = Model::new(&self.space);
            self.since_best = 0;
        }
    }

    /// Untried neighbours of the fastest combination, the most promising first. Returns `None` if it is not the turn of
    /// a local proposal, or if no such neighbour is found that is likely to work.
    fn local_choices(&mut self) -> Option<Vec<u32>> {
        let results = self.successes.len();
        if results < REFINE_FROM || results.is_multiple_of(2) || !self.starts.is_empty() || self.times.len() < 2 {
            return None;
        }
        let (fastest, _) = self.times[0];
        let draws = (0..LOCAL_DRAWS).filter_map(|_| self.space.draw_near(fastest, LOCAL_CHANGES));
        let choices: Vec<_> = draws.filter(|choice| !self.taken.contains(choice)).collect();
        let (likely, _) = self.rank(choices, 0.0);
        (!likely.is_empty()).then_some(likely)
    }

    /// Some untried candidates, the most promising first, or `None` if none is left.
    fn choices(&mut self) -> Option<Vec<u32>> {
        self.starts.retain(|start| !self.taken.contains(start));
        if !self.starts.is_empty() {
            return Some(self.starts.clone());
        }
        let mut choices = self.random_choices()?;
        if self.successes.len() < INITIAL_RESULTS || self.times.len() < 2 {
            return Some(choices);
        }
        for (index, &(leader, _)) in self.times.iter().take(LEADERS).enumerate() {
            choices.extend((0..LEADER_DRAWS / (index + 1)).filter_map(|_| self.space.draw_near(leader, MAX_CHANGES)));
        }
        for &runner_up in &self.runners_up {
            choices.push(runner_up);
            choices.extend((0..RUNNER_UP_DRAWS).filter_map(|_| self.space.draw_near(runner_up, MAX_CHANGES)));
        }
        choices.retain(|choice| !self.taken.contains(choice));
        let margin = if self.successes.len() < REFINE_FROM { MARGIN } else { LATE_MARGIN };
        let (likely, unlikely) = self.rank(choices, margin);
        Some(if likely.is_empty() { unlikely } else { likely })
    }

    fn random_choices(&mut self) -> Option<Vec<u32>> {
        let is_untried = |candidate: &u32| !self.taken.contains(candidate);
        let mut choices: Vec<_> = (0..RANDOM_DRAWS).filter_map(|_| self.space.draw()).filter(is_untried).collect();
        if choices.is_empty() {
            choices.extend(self.space.candidates.iter().copied().filter(is_untried).take(RANDOM_DRAWS));
        }
        (!choices.is_empty()).then_some(choices)
    }

    /// Returns the distinct `choices`, sorted by expected improvement times the squared chance of working, highest
    /// first. Improvement is counted from `margin` above the best squared speed. The second list has the choices whose
    /// chance is under `MIN_CHANCE`.
    fn rank(&mut self, mut choices: Vec<u32>, margin: f64) -> (Vec<u32>, Vec<u32>) {
        choices.sort_unstable();
        choices.dedup();
        let speeds = self.speeds();
        let successes = &self.successes[self.successes.len().saturating_sub(MAX_OBSERVATIONS)..];
        let has_failures = successes.iter().any(|&(_, success)| success == 0.0);
        // With many observations, a step costs more and one new result changes less.
        if self.successes.len() > self.learned_at + successes.len() / 50 {
            self.learned_at = self.successes.len();
            for _ in 0..(100 / successes.len()).clamp(1, 4) {
                self.speed_model.learn(&self.space, &speeds);
                if has_failures {
                    self.success_model.learn(&self.space, successes);
                }
            }
        }
        let success = has_failures.then(|| self.success_model.fit(&self.space, successes));
        let mut speed = self.speed_model.fit(&self.space, &speeds);
        // Pending proposals are assumed to turn out as predicted, so little is gained by trying their neighbours.
        let mut best = 1f64;
        for &combination in self.pending.iter().rev().take(MAX_OBSERVATIONS) {
            speed.add_point(combination);
            best = best.max(speed.mean(combination));
        }
        let target = best + margin;
        let score = |combination| {
            let (mean, deviation) = speed.mean_and_deviation(combination);
            let chance = success.as_ref().map_or(1.0, |success| success.mean(combination).clamp(0.01, 1.0));
            (combination, log_expected_improvement(mean - target, deviation) + 2.0 * chance.ln(), chance)
        };
        let mut scored: Vec<_> = choices.into_iter().map(score).collect();
        scored.sort_by(|a, b| b.1.total_cmp(&a.1));
        let by_chance = |(choice, _, chance)| if chance >= MIN_CHANCE { Left(choice) } else { Right(choice) };
        scored.into_iter().partition_map(by_chance)
    }

    /// Squared speeds as fractions of the best, a scale on which slow variants all look alike. When there are too many,
    /// half of those returned are the fastest and half are spread evenly over the rest.
    fn speeds(&self) -> Vec<(u32, f64)> {
        let half = MAX_OBSERVATIONS / 2;
        let (fastest, rest) = self.times.split_at(self.times.len().min(half));
        let count = rest.len().min(half);
        let kept = fastest.iter().chain((0..count).map(|i| &rest[i * rest.len() / count]));
        kept.map(|&(combination, ms)| (combination, (fastest[0].1 / ms).powi(2))).collect()
    }
}

/// Approximates `ln E[max(x, 0)]` for a normal `x`. The logarithm keeps very unlikely improvements comparable.
fn log_expected_improvement(mean: f64, deviation: f64) -> f64 {
    use std::f64::consts::{FRAC_PI_2, TAU};
    let z = (mean / deviation).abs();
    // The standard normal's expected excess over z. This form is exact at 0 and as z grows, and within 15% between.
    let log_tail = -0.5 * (z * z + TAU.ln()) - (1.0 + FRAC_PI_2.sqrt() * z + z * z).ln();
    deviation.ln() + if mean > 0.0 { (z + log_tail.exp()).ln() } else { log_tail }
}
