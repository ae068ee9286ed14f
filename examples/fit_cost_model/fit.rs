//! Fits the coefficients to measured times, and scores them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use gemm_runner::backend::wgmma_fitting::{Coefficients, FITTED, Workload};
use gemm_runner::problem::spellings::{parse_precision, parse_transpose};
use gemm_runner::problem::{Params, Problem, Tile, Variant};
use gemm_runner::results::{self, Row};
use itertools::Itertools;
use rayon::prelude::*;

/// The configurations that were timed on one shape, each with its nanoseconds.
type Timings = Vec<(Workload, f64)>;

/// The share of a shape's mean error that the fit forgives. An error that all configurations share changes no choice.
const FORGIVEN: f64 = 0.6;

/// Errors of the logarithm count by their square up to this size, and beyond it by their size.
const ORDINARY_ERROR: f64 = 0.05;

/// Holds a coefficient in place if the times say nothing about it.
const INERTIA: f64 = 1e-3;

fn timing(row: &Row, nanoseconds: f64) -> Result<(Workload, f64), String> {
    let problem = Problem {
        transpose: parse_transpose(&row.transpose)?,
        batch: row.batch,
        ..Problem::new(row.size(), parse_precision(&row.precision)?)
    };
    let tile = row.tile.split('x').flat_map(str::parse).collect_tuple().map(|(m, n, k)| Tile::Block(m, n, k));
    let params = row.params.0.split(' ').filter_map(|pair| pair.split_once('='));
    let params = Params(params.map(|(name, value)| (name.into(), value.into())).collect());
    let choices = crate::choices(&problem, &Variant { tile, params, ..Variant::of(&row.backend.0) })?;
    let choice = choices.into_iter().exactly_one().map_err(|_| format!("{} is no row of a sweep", row.point_id))?;
    Ok((choice.workload, nanoseconds - choice.other_ns))
}

fn read(paths: &[PathBuf]) -> Result<Vec<Timings>, String> {
    let mut shapes = BTreeMap::<_, Timings>::new();
    for (file, path) in paths.iter().enumerate() {
        for row in results::read(path)? {
            if let Some(times) = row.times() {
                shapes.entry((file, row.job.0.clone())).or_default().push(timing(&row, times.median_ms * 1e6)?);
            }
        }
    }
    Ok(shapes.into_values().collect())
}

fn least_time(timings: &Timings) -> f64 {
    timings.iter().map(|&(_, time)| time).fold(f64::INFINITY, f64::min)
}

/// The faster configurations weigh more, since the choice is among them.
fn loss(timings: &Timings, coefficients: &Coefficients) -> f64 {
    let least = least_time(timings);
    let weigh =
        |(workload, time): &(Workload, f64)| ((workload.nanoseconds(coefficients) / time).ln(), (least / time).powi(2));
    let errors = timings.iter().map(weigh).collect_vec();
    let mean =
        errors.iter().map(|(error, weight)| error * weight).sum::<f64>() / errors.iter().map(|it| it.1).sum::<f64>();
    errors.iter().map(|(error, weight)| ((error - FORGIVEN * mean) * weight).hypot(ORDINARY_ERROR)).sum()
}

/// A coordinate search that starts from today's coefficients. It multiplies them, so they stay positive.
fn fit(shapes: &[&Timings]) -> Coefficients {
    let total = |coefficients: &Coefficients| {
        let drift = coefficients.values().iter().zip(FITTED.values()).map(|(new, old)| (new / old).ln().powi(2));
        let losses: Vec<f64> = shapes.par_iter().map(|timings| loss(timings, coefficients)).collect();
        losses.iter().sum::<f64>() + INERTIA * drift.sum::<f64>()
    };
    let (mut best, mut least, mut steps) = (FITTED, total(&FITTED), vec![0.1f64; FITTED.values().len()]);
    for _ in 0..300 {
        for (index, step) in steps.iter_mut().enumerate() {
            let mut trial = best;
            trial.values_mut()[index] *= step.exp();
            match total(&trial) {
                lower if lower < least => (best, least, *step) = (trial, lower, *step * 2.0),
                _ => *step *= -0.6,
            }
        }
    }
    best
}

/// Prints how far the estimates are off, and how much longer the chosen configuration takes than the fastest.
fn print_score(name: &str, shapes: &[&Timings], coefficients: &Coefficients) {
    let estimate = |workload: &Workload| workload.nanoseconds(coefficients);
    let errors = shapes.iter().copied().flatten().map(|(workload, time)| (estimate(workload) / time - 1.0).abs());
    let regret = |timings: &&Timings| {
        let chosen = timings.iter().min_by(|a, b| estimate(&a.0).total_cmp(&estimate(&b.0)));
        chosen.map(|&(_, time)| time / least_time(timings) - 1.0)
    };
    let (errors, regrets) = (errors.collect_vec(), shapes.iter().filter_map(regret).collect_vec());
    let percent = |values: &[f64]| 100.0 * values.iter().sum::<f64>() / values.len() as f64;
    println!(
        "{name}, {} shapes: estimates are {:.1}% off on average. \
         The choice is {:.1}% slower than the fastest, and {:.0}% at worst",
        shapes.len(),
        percent(&errors),
        percent(&regrets),
        100.0 * regrets.iter().copied().fold(0.0, f64::max)
    );
}

pub fn score(paths: &[PathBuf]) -> Result<(), String> {
    let shapes = read(paths)?;
    if shapes.is_empty() {
        return Err("the results have no times".into());
    }
    print_score("Today's coefficients", &shapes.iter().collect_vec(), &FITTED);
    Ok(())
}

pub fn report(paths: &[PathBuf]) -> Result<(), String> {
    let shapes = read(paths)?;
    let part = |is_test| shapes.iter().enumerate().filter(move |(index, _)| (index % 4 == 3) == is_test).map(|it| it.1);
    let [training, test] = [false, true].map(|is_test| part(is_test).collect_vec());
    if test.is_empty() {
        return Err("the results have fewer than four shapes".into());
    }
    let fitted = fit(&training);
    print_score("Today's coefficients, held out", &test, &FITTED);
    print_score("New coefficients, fitted", &training, &fitted);
    print_score("New coefficients, held out", &test, &fitted);
    let mut rounded = fitted;
    rounded.values_mut().iter_mut().for_each(|value| *value = format!("{value:.2e}").parse().unwrap_or(*value));
    println!("{rounded:#?}");
    Ok(())
}
