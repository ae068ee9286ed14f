//! Loads the rows of earlier runs, for `--resume` and `--compare`.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::cli::Options;
use crate::commands::Failure;
use crate::commands::output::unwritable;
use crate::device::Architecture;
use crate::outcome::Status;
use crate::results::{self, BaselineTimes, Locator, ResultFile, Row};
use crate::schedule::{EarlierTimes, PoolId, RowKey, Run};
use crate::text::count;

/// Rewrites the file with only the rows that are still valid, and marks those rows as done in `run`. Returns the times
/// of the baselines among them.
pub fn resume(run: &mut Run, path: &Path, file: &mut ResultFile) -> Result<BaselineTimes, Failure> {
    let bytes = file.contents().map_err(|error| Failure::bad_input(format!("{}: {error}", path.display())))?;
    let rows =
        results::resumable_rows(&bytes, run.planner()).map_err(|error| Failure::bad_input(error.in_file(path)))?;
    let mut baselines = BaselineTimes::default();
    for (key, row) in &rows {
        baselines.note(&run.sweep, *key, row);
        run.trials.add(&run.sweep, *key, row.times().map(|times| times.median_ms), row.search_rank);
        if !row.is_trial() {
            run.resumed.insert(key.planned(), row.status == Status::Pass);
        }
        // If this machine has no GPU, do not add a skipped row for a point that has already run on a GPU.
        if run.sweep.machine.gpus.is_empty() {
            let on_gpus = run.sweep.rows_of(key.point).into_iter().filter(|key| key.pool != PoolId::Cpu);
            on_gpus.for_each(|key| run.resumed.insert(key, false));
        }
    }
    if !rows.is_empty() {
        tracing::info!("resuming {}, which has {} done", path.display(), count(rows.len(), "row"));
    }
    let gpus = &run.sweep.machine.gpus;
    let has_other_arch =
        |model: &str| gpus.iter().all(|gpu| Architecture::in_model(&gpu.model) != Architecture::in_model(model));
    let mut on_gpus = rows.iter().filter(|(key, _)| key.pool != PoolId::Cpu && !gpus.is_empty());
    if let Some((_, row)) = on_gpus.find(|(_, row)| has_other_arch(&row.device.0)) {
        tracing::warn!("the rows from {} had another --arch. They stay, and their points run again", row.device.0);
    }
    if !rows.is_empty() && run.rows_to_run().next().is_none() {
        tracing::warn!("{} is finished, so nothing runs. For new measurements choose another --out", path.display());
    }
    file.replace(rows.into_iter().map(Ok)).map_err(|error| unwritable(path, error))?;
    Ok(baselines)
}

/// Reads the older results, and stores their times in `run`. Rows of points that `--only` or `--shard` leave out are
/// dropped, so that they are not reported as missing.
pub fn compare_with(run: &mut Run, path: &Path, options: &Options) -> Result<Vec<Row>, Failure> {
    let sweep = &run.sweep;
    let (mut rows, locator) = (results::read(path).map_err(Failure::bad_input)?, Locator::new(sweep));
    let left_out: HashSet<String> = sweep.plan.left_out.iter().map(|&point| sweep.plan.point_id(point)).collect();
    rows.retain(|row| !left_out.contains(row.planned_id()));
    let mut times = HashMap::new();
    for row in rows.iter().filter(|row| row.search_id.is_empty()) {
        let (Some(point), Some(earlier)) = (locator.point(row), row.times()) else { continue };
        // A GPU is compared with its own earlier row, or else with a row from another GPU of the same model.
        let is_like =
            |key: &RowKey| sweep.pools.devices(key.pool).first().is_some_and(|device| device.model == row.device.0);
        for key in sweep.rows_of(point).into_iter().filter(is_like) {
            times.entry(key).or_insert(earlier);
        }
        times.extend(locator.key(row).map(|key| (key, earlier)));
    }
    for row in rows.iter().filter(|row| row.is_winner() || row.is_trial() && row.status.is_bad()) {
        let Some(key) = locator.key(row) else { continue };
        let Some(combination) = locator.combination(key.point, row) else { continue };
        if row.is_winner() {
            run.trials.earlier_winners.insert(key, combination);
        } else {
            run.trials.earlier_failures.entry(key).or_default().push(combination);
        }
    }
    run.earlier = EarlierTimes { times, threshold: options.gate.threshold, is_comparing: true };
    Ok(rows)
}
