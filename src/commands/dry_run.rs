//! `--dry-run`: lists the rows that a run would have. Users' kernels are compiled, with or without a GPU.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use super::Exit;
use super::prepare::with_options;
use crate::backend::{LaunchPlan, plan_point};
use crate::cli::Options;
use crate::cuda::compile::SourceKind;
use crate::device::{Device, Missing};
use crate::outcome::{Outcome, PointError};
use crate::problem::Bytes;
use crate::results::Row;
use crate::schedule::{Activities, Compiler, Planner, PoolId, RowKey, RowPlan, Run, Sweep};
use crate::terminal::{Table, Waiting, say};
use crate::text::{count, rounded};

use rayon::prelude::*;

fn flops(amount: f64) -> String {
    const UNITS: [&str; 7] = ["", "k", "M", "G", "T", "P", "E"];
    let unit = (amount.max(1.0).log10() as usize / 3).min(UNITS.len() - 1);
    format!("{} {}FLOP", rounded(amount / 1e3f64.powi(unit as i32), 3), UNITS[unit])
}

/// What would happen to one row in a real run.
struct DryRunRow {
    plan: Result<RowPlan, PointError>,
    /// An error from the backend's rules or from the compiler, if it differs from the error in `plan`. It lets the user
    /// find such errors on a machine without a GPU.
    planning_error: Option<PointError>,
    /// For a user's kernel or launcher: whether it was compiled, or what that lacks.
    compiled: Option<Result<(), Missing>>,
}

impl DryRunRow {
    fn refused(plan: Result<RowPlan, PointError>, error: PointError) -> Self {
        Self { planning_error: Some(error).filter(|it| plan.as_ref().err() != Some(it)), plan, compiled: None }
    }
}

fn forecast(planner: Planner, key: RowKey, stand_in: &Device, compiler: &Compiler) -> DryRunRow {
    let (sweep, plan) = (planner.sweep, planner.plan(key));
    let device = if key.pool == PoolId::AllGpus { sweep.pools.members.first() } else { sweep.pools.roomiest(key.pool) };
    let device = device.unwrap_or(stand_in);
    // One variant stands for a search.
    let plan_variant = |it| {
        plan_point(
            sweep.backend(key.point),
            planner.request(key.point, &sweep.variant_of(key.trying(it)), device, None),
        )
    };
    let variant = match sweep.space(key.point).map(|space| space.first_that_runs(plan_variant)).transpose() {
        Ok(found) => sweep.variant_of(RowKey { combination: found.map(|it| it.0), ..key }),
        Err(error) => return DryRunRow::refused(plan, error),
    };
    let request = planner.request(key.point, &variant, device, None);
    let compile = || {
        // If the row cannot run on this machine, ask the backend for a plan anyway, so that it can be compiled.
        let elsewhere = plan.is_err().then(|| plan_point(sweep.backend(key.point), request)).transpose()?;
        let plan = plan.as_ref().ok().map(|plan| plan.main(request.problem)).or(elsewhere.as_ref());
        let is_users = |plan: &&LaunchPlan| plan.builds.iter().any(|it| !matches!(it.source, SourceKind::Builtin(_)));
        let Some((plan, gpu)) = plan.filter(is_users).zip(request.device.gpu.as_ref()) else { return Ok(None) };
        // PTX for an older architecture is assembled only by a driver, so building it here would prove little.
        let nvrtc = sweep.machine.libraries.nvrtc.as_ref();
        let lack = nvrtc.map_or_else(|missing| Some(missing.clone()), |nvrtc| nvrtc.too_old_for(gpu.capability));
        let Some(target) = sweep.target(request.device).filter(|_| lack.is_none()) else { return Ok(lack.map(Err)) };
        let binaries = plan.builds.iter().map(|build| Ok((build.id(), compiler.get(build, &target)?)));
        let binaries = binaries.collect::<Result<_, PointError>>()?;
        plan.check_binaries(request.problem, &binaries, request.device).map(|()| Some(Ok(())))
    };
    match compile() {
        Ok(compiled) => DryRunRow { plan, planning_error: None, compiled },
        Err(error) => DryRunRow::refused(plan, error),
    }
}

fn search_name(sweep: &Sweep, key: RowKey) -> Option<String> {
    let (variants, point) = (sweep.space(key.point)?.candidates.len(), sweep.plan.points[key.point]);
    let budget = sweep.plan.jobs[point.job].search?.budget.filter(|&budget| budget < variants);
    let most = budget.map(|budget| format!("up to {budget} of ")).unwrap_or_default();
    Some(format!("{}, a search of {most}{}", sweep.variant(key.point).backend, count(variants, "variant")))
}

/// Says what is being compiled if `work` takes long.
fn with_progress<T>(activities: &Activities, work: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        let (_until_done, done) = channel::<()>();
        let show = move || {
            let mut waiting = Waiting::default();
            while done.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                waiting.show(activities);
            }
        };
        // If the system refuses the thread, the work goes on without progress.
        thread::Builder::new().spawn_scoped(scope, show).ok();
        work()
    })
}

pub fn dry_run(run: &Run, options: &Options) -> Exit {
    let (sweep, activities) = (&run.sweep, Arc::new(Activities::default()));
    let (stand_in, compiler, keys) = (
        with_options(Device::typical_gpu(90), options),
        Compiler::new(Arc::default(), activities.clone()),
        run.rows_to_run().collect::<Vec<_>>(),
    );
    let mut table = Table::new(&["job", "backend", "problem", ">memory", ">work", "where"]);
    let (mut to_run, mut work, mut most_memory, mut errors) = (0, 0.0, Bytes(0), Vec::<(String, String, usize)>::new());
    let mut not_compiled = None;
    for keys in keys.chunks(4096) {
        let forecasts: Vec<_> = with_progress(&activities, || {
            keys.par_iter().map(|&key| forecast(run.planner(), key, &stand_in, &compiler)).collect()
        });
        for (&key, DryRunRow { plan, planning_error, compiled }) in keys.iter().zip(forecasts) {
            let (problem, mut row) = (sweep.problem(key.point), Row::from_point(sweep, key));
            let memory = plan.as_ref().map_or(problem.bytes(), |plan| plan.main(problem).memory(problem));
            let outcomes: Vec<Outcome> =
                plan.as_ref().err().cloned().into_iter().chain(planning_error).map(Outcome::from).collect();
            let mut expected = match (outcomes.iter().find(|it| it.status.is_bad()), plan) {
                (Some(error), _) => {
                    let at = errors.iter().position(|known| known.1 == error.message).unwrap_or(errors.len());
                    if at == errors.len() {
                        errors.push((
                            format!("{} {}", row.variant_name(), row.problem_name()),
                            error.message.clone(),
                            0,
                        ));
                    }
                    errors[at].2 += 1;
                    format!("error {}, see below", at + 1)
                }
                (None, Ok(plan)) if outcomes.is_empty() => {
                    row.tile = plan.main(problem).tile.map(|tile| tile.to_string()).unwrap_or_default();
                    (to_run, work, most_memory) = (to_run + 1, work + problem.flops(), most_memory.max(memory));
                    let panels = plan.panels();
                    sweep.pools.devices(key.pool)[0].model.clone()
                        + &panels.map(|it| format!(", in {}", count(it, "panel"))).unwrap_or_default()
                }
                _ => format!(
                    "skipped: {}",
                    outcomes.iter().map(|it| it.message.as_str()).collect::<Vec<_>>().join("; and ")
                ),
            };
            expected += compiled.as_ref().map_or("", |it| if it.is_ok() { "; it compiles" } else { "; not compiled" });
            not_compiled = not_compiled.or(compiled.and_then(Result::err));
            table.push([
                row.job.0.clone(),
                search_name(sweep, key).unwrap_or(row.variant_name()),
                row.problem_name(),
                memory.to_string(),
                flops(problem.flops()),
                expected,
            ]);
        }
    }
    say(table);
    for (number, (example, message, rows)) in (1..).zip(&errors) {
        say(format_args!(
            "error {number}: {}, such as {example}\n  {}\n",
            count(*rows, "row"),
            message.replace('\n', "\n  ")
        ));
    }
    let faulty: usize = errors.iter().map(|error| error.2).sum();
    say(format_args!(
        "{}: {to_run} to run{} and {} skipped. One call of each is {} in all; the largest takes {most_memory}.",
        count(keys.len(), "row"),
        if faulty > 0 { format!(", {faulty} with errors") } else { String::new() },
        keys.len() - to_run - faulty,
        flops(work),
    ));
    if let Some(Missing { reason, cure }) = &not_compiled {
        say(format_args!("Your kernels were not compiled: {reason}. {cure}"));
    }
    match not_compiled.and(options.arch) {
        _ if faulty > 0 => Exit::Failed,
        Some(_) => Exit::Incomplete,
        None => Exit::Passed,
    }
}
