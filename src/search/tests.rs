use std::collections::VecDeque;

use super::*;

const NUMBERS: Dimension = Dimension { len: 8, is_ordered: true };
const WORDS: Dimension = Dimension { len: 8, is_ordered: false };
const DIMENSIONS: [Dimension; 5] = [NUMBERS, NUMBERS, NUMBERS, NUMBERS, WORDS];
/// The fastest combination. Each octal digit is one parameter.
const BEST: u32 = 0o52463;

fn all() -> Vec<u32> {
    (0..0o100000).collect()
}

/// A bowl in which two parameters interact, with a cliff beside the optimum.
fn time(combination: u32) -> Option<f64> {
    let [a, b, c, d] = [12, 9, 6, 3].map(|shift| f64::from(combination >> shift & 7));
    let bowl = (a - 5.0).powi(2) + (a - b - 3.0).powi(2) + (c - 4.0).powi(2) + (d - 6.0).powi(2);
    let word = [1.5, 1.2, 1.9, 1.0, 1.7, 1.3, 2.0, 1.4][combination as usize & 7];
    Some((1.0 + 0.05 * bowl) * word * if d > 6.0 { 2.0 } else { 1.0 })
}

/// Evaluates up to `budget` proposals with eight pending, and returns them in order.
fn search(strategy: &mut Strategy, budget: usize, time: impl Fn(u32) -> Option<f64>) -> Vec<u32> {
    let mut pending: VecDeque<_> = (0..8).filter_map(|_| strategy.propose(|_| true)).collect();
    let next = || {
        let combination = pending.pop_front()?;
        strategy.tell(combination, time(combination));
        pending.extend(strategy.propose(|_| true));
        Some(combination)
    };
    std::iter::from_fn(next).take(budget).collect()
}

#[test]
fn finds_the_best_of_32768_in_100_evaluations() {
    assert!(search(&mut Strategy::new(&DIMENSIONS, &all(), &[], 1), 100, time).contains(&BEST));
}

#[test]
fn avoids_a_failing_region_and_finds_the_best_at_its_edge() {
    let time = |combination: u32| time(combination).filter(|_| combination >> 6 & 7 <= 4);
    let tried = search(&mut Strategy::new(&DIMENSIONS, &all(), &[], 1), 100, time);
    let failures = tried.iter().filter(|&&combination| time(combination).is_none()).count();
    assert!(failures < 25, "{failures} failures, where random choice has 37");
    assert!(tried.contains(&BEST));
}

#[test]
fn words_that_never_work_are_given_up_even_when_little_is_left_to_gain() {
    let dimensions =
        [Dimension { len: 20, ..NUMBERS }, Dimension { len: 20, ..NUMBERS }, Dimension { len: 5, ..WORDS }];
    let time = |combination: u32| {
        let [x, y, word] = [combination / 100, combination / 5 % 20, combination % 5].map(f64::from);
        (word < 2.0).then(|| 1.0 + word + 0.05 * (x - 7.0).hypot(y - 3.0))
    };
    for seed in 1..=3 {
        let tried = search(&mut Strategy::new(&dimensions, &all()[..2000], &[], seed), 150, time);
        let failures = tried.iter().filter(|&&combination| time(combination).is_none()).count();
        assert!(failures < 30, "{failures} failures, where random choice has 90");
        assert!(tried.contains(&715));
    }
}

#[test]
fn the_seed_decides_the_proposals() {
    let run = |seed| search(&mut Strategy::new(&DIMENSIONS, &all(), &[], seed), 20, time);
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(2));
}

#[test]
fn starts_come_first_unless_told_refused_or_not_candidates() {
    let candidates: Vec<_> = (0..1000).collect();
    let mut strategy = Strategy::new(&DIMENSIONS, &candidates, &[5000, 7, 900, 900, 8, 3], 1);
    strategy.tell(7, Some(1.0));
    assert_eq!([(); 2].map(|()| strategy.propose(|combination| combination != 8)), [Some(900), Some(3)]);
}

#[test]
fn every_candidate_is_proposed_once_whatever_the_results() {
    let candidates: Vec<_> = (0..0o100000).step_by(601).collect();
    for time in [time, |_| None, |_| Some(1.0), |_| Some(0.0), |_| Some(f64::NAN)] {
        let mut tried = search(&mut Strategy::new(&DIMENSIONS, &candidates, &[], 1), usize::MAX, time);
        tried.sort_unstable();
        assert_eq!(tried, candidates);
    }
}

#[test]
fn a_space_may_be_empty_or_have_no_parameters() {
    assert_eq!(search(&mut Strategy::new(&DIMENSIONS, &[], &[0], 1), 9, time), [0u32; 0]);
    assert_eq!(search(&mut Strategy::new(&[], &[0], &[], 1), 9, time), [0]);
}

#[test]
fn a_refused_combination_is_never_offered_again() {
    let candidates: Vec<_> = (0..2000).collect();
    let mut strategy = Strategy::new(&DIMENSIONS, &candidates, &[], 1);
    let mut offered = HashSet::new();
    let mut can_run = |combination: u32| {
        assert!(offered.insert(combination));
        combination.is_multiple_of(100)
    };
    while let Some(combination) = strategy.propose(&mut can_run) {
        assert_eq!(combination % 100, 0);
        strategy.tell(combination, time(combination));
    }
    assert_eq!(offered.len(), candidates.len());
}

#[test]
fn gives_up_after_100_000_refusals() {
    let candidates: Vec<_> = (0..0o1000000).collect();
    let mut refusals = 0;
    let proposal = Strategy::new(&[NUMBERS; 6], &candidates, &[], 1).propose(|_| {
        refusals += 1;
        false
    });
    assert_eq!((proposal, refusals), (None, MAX_REFUSALS));
}

#[test]
fn resumes_from_thousands_of_results_that_it_did_not_propose() {
    let candidates = all();
    let mut strategy = Strategy::new(&DIMENSIONS, &candidates, &[], 1);
    let is_told = |combination: &u32| combination % 11 == (BEST + 1) % 11;
    candidates.iter().copied().filter(is_told).for_each(|combination| strategy.tell(combination, time(combination)));
    let tried = search(&mut strategy, 30, time);
    assert!(tried.contains(&BEST) && !tried.iter().any(is_told));
}
