//! Runs a sweep: its events go to the CSV and the terminal.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant, SystemTime};

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};

use super::{Exit, Failure};
use crate::cli::Cli;
use crate::outcome::Status;
use crate::results::{CreateError, Real, ResultFile, Row, count};
use crate::schedule::{self, Event, Slot, Sweep};
use crate::terminal::{Progress, Summary, Totals, say};

pub fn run(sweep: Sweep, cli: &Cli) -> Result<Exit, Failure> {
    let (sweep, start) = (Arc::new(sweep), Instant::now());
    let signal = catch_signals();
    for folder in [&sweep.keep_failures, &sweep.save_outputs].into_iter().flatten() {
        let refused =
            |error| Failure::bad_input(format!("cannot make the folder {}: {error}. Choose another", folder.display()));
        std::fs::create_dir_all(folder).map_err(refused)?;
    }
    let (path, mut file) = create(&sweep.plan.name, cli)?;
    let mut baselines = BaselineTimes::default();
    let stopped = record(&sweep, &mut file, &mut baselines, &signal).map_err(|error| unwritable(&path, &error))?;

    let (mut summary, mut totals) = (Summary::default(), Totals::default());
    let amend = |slot, row: &mut Row| {
        baselines.fill_speedup(&sweep, slot, row);
        summary.add(row);
        totals.add(&sweep, slot, row);
    };
    file.finish(amend).map_err(|error| Failure {
        exit: Exit::Unwritable,
        message: format!(
            "cannot sort {}: {error}. It holds every finished row, in the order they came",
            path.display()
        ),
    })?;

    let exit = stopped.unwrap_or(match () {
        () if summary.has(Status::is_bad) => Exit::Failed,
        () if summary.has(|status| status == Status::Pass) => Exit::Passed,
        () => Exit::Incomplete,
    });
    if !cli.quiet || exit != Exit::Passed {
        let best = if cli.quiet { String::new() } else { format!("{}{totals}", summary.best()) };
        let rerun = rerun_command(cli);
        let troubles = summary.troubles(!cli.quiet || exit == Exit::Incomplete, &rerun, sweep.keep_failures.as_deref());
        let verdict = if stopped.is_some() {
            "Stopped early: "
        } else if exit == Exit::Incomplete {
            "Nothing could run: "
        } else {
            ""
        };
        let (totals, seconds) = (summary.totals(), start.elapsed().as_secs_f64());
        say(format_args!("\n{best}{troubles}{verdict}{totals} in {seconds:.1} s\nResults: {}", path.display()));
    }
    Ok(exit)
}

/// The start of a shell command that runs a part of this job again.
fn rerun_command(cli: &Cli) -> String {
    let program = std::env::args_os().next().map_or("runner".into(), PathBuf::from);
    let job = cli.job.as_deref().unwrap_or(Path::new(""));
    let job = if job.as_os_str().as_encoded_bytes().starts_with(b"-") { Path::new(".").join(job) } else { job.into() };
    shlex::try_join([program, job].map(|path| path.to_string_lossy().into_owned()).iter().map(String::as_str))
        .unwrap_or_default()
}

/// Holds the number of the signal that asks the run to stop, once there is one.
fn catch_signals() -> Arc<AtomicUsize> {
    let signal = Arc::default();
    for number in [SIGINT, SIGTERM] {
        signal_hook::flag::register_usize(number, Arc::clone(&signal), number as usize).ok();
    }
    // A limit on file size then fails the write, as a full disk does, and does not kill the run.
    signal_hook::flag::register(SIGXFSZ, Arc::default()).ok();
    signal
}

/// Writes rows until the sweep ends, or gives the reason why it stopped early.
fn record(
    sweep: &Arc<Sweep>,
    file: &mut ResultFile,
    baselines: &mut BaselineTimes,
    signal: &AtomicUsize,
) -> io::Result<Option<Exit>> {
    let mut progress = Progress::new(sweep);
    let devices: Vec<&str> = sweep.pools.iter().flatten().map(|device| device.model.as_str()).collect();
    tracing::info!("{}: {} on {}", sweep.plan.name, count(progress.rows(), "row"), devices.join(", "));
    let events = schedule::start(sweep.clone());
    let mut stopping: Option<(Exit, Instant)> = None;
    loop {
        let event = events.recv_timeout(if stopping.is_some() { Duration::ZERO } else { Duration::from_millis(50) });
        match &event {
            Ok(Event::Finished(finished)) => {
                let row = Row::new(sweep, finished);
                file.append(finished.slot, &row)?;
                baselines.note(sweep, finished.slot, &row);
                progress.advance(sweep, finished, &row);
            }
            Ok(Event::Broken) => return Ok(Some(Exit::Failed)),
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
            Err(RecvTimeoutError::Timeout) => {}
        }
        file.sync_if_due()?;
        match (stopping, signal.load(Ordering::Relaxed) as i32) {
            // Rows that were already finished are still taken, but not an endless stream of them.
            (Some((exit, since)), _) if event.is_err() || since.elapsed() > Duration::from_millis(200) => {
                return Ok(Some(exit));
            }
            (None, SIGINT) => stopping = Some((Exit::Interrupted, Instant::now())),
            (None, SIGTERM) => stopping = Some((Exit::Terminated, Instant::now())),
            _ => {}
        }
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Failure {
    Failure {
        exit: Exit::Unwritable,
        message: format!("cannot write {}: {error}. Make room, or choose another --out", path.display()),
    }
}

fn create(name: &str, Cli { job, options, .. }: &Cli) -> Result<(PathBuf, ResultFile), Failure> {
    let real = |path: &Option<PathBuf>| path.as_ref()?.canonicalize().ok();
    if real(job).is_some_and(|job| Some(job) == real(&options.out)) {
        return Err(Failure::bad_input("--out names the job file itself. Give it another name, such as out.csv"));
    }
    let name: String = name.chars().take(50).map(|c| if c.is_alphanumeric() || c == '-' { c } else { '_' }).collect();
    let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string().replace(['-', ':'], "");
    let mut attempt = 1;
    loop {
        // Runs that start in the same second get a number.
        let suffix = if attempt > 1 { format!("-{attempt}") } else { String::new() };
        let path = options.out.clone().unwrap_or_else(|| format!("results/{name}-{time}{suffix}.csv").into());
        let refuse = |problem| Err(Failure::bad_input(format!("{} {problem}", path.display())));
        match ResultFile::create(&path, options.force && options.out.is_some()) {
            Ok(file) => return Ok((path, file)),
            Err(CreateError::Exists) if options.out.is_none() => attempt += 1,
            Err(CreateError::Exists) => return refuse("exists. Pass --force to replace it, or choose another --out"),
            Err(CreateError::NotAFile) => {
                return refuse("is not a regular file. Give --out the name of one, such as out.csv");
            }
            Err(CreateError::Io(error)) => return Err(unwritable(&path, &error)),
        }
    }
}

/// The times of baselines. A CPU point cannot take turns with a GPU baseline, nor the other way
/// round, so its speedup is the ratio of the two rows, known only at the end.
#[derive(Default)]
struct BaselineTimes(HashMap<usize, (usize, f64)>);

impl BaselineTimes {
    /// Of several GPU models, the first one's time is kept.
    fn note(&mut self, sweep: &Sweep, slot: Slot, row: &Row) {
        if let Some(time) = row.time_ms.filter(|_| sweep.baselines[slot.point] == Some(slot.point)) {
            let kept = self.0.entry(slot.point).or_insert((slot.pool, time.0));
            if slot.pool < kept.0 {
                *kept = (slot.pool, time.0);
            }
        }
    }

    fn fill_speedup(&self, sweep: &Sweep, slot: Slot, row: &mut Row) {
        let baseline =
            sweep.baselines[slot.point].filter(|&baseline| sweep.is_on_cpu(baseline) != sweep.is_on_cpu(slot.point));
        if let Some(((_, baseline), time)) = baseline.and_then(|baseline| self.0.get(&baseline)).zip(row.time_ms) {
            row.speedup = Real::of(baseline / time.0, 4);
        }
    }
}
