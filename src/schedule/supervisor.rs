//! Feeds one device's worker, one point at a time, and replaces it when it crashes or hangs.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::board::Task;
use super::child::Child;
use super::deadlines::{STARTUP, await_result, crashed, default_timeout, housekeeping};
use super::{Attempt, Event, Finished, Shared, Slot};
use crate::cuda::{Binary, Build, support_build};
use crate::device::Device;

use crate::outcome::{Outcome, Status, Trouble};
use crate::worker::protocol::{Entrant, Opening, Order, Role, Setup, Side};

/// A point that seems slower than in the older results is measured up to so many times.
const MOST_MEASUREMENTS: usize = 3;

/// Before each further one, so that a hot card can cool and a passing load can pass.
const REST: Duration = Duration::from_millis(500);

struct Worker {
    child: Child,
    /// Whether it has been told the current task's problem.
    is_open: bool,
}

pub struct Supervisor<'a> {
    shared: &'a Shared,
    pool: usize,
    index: usize,
    device: &'a Device,
    worker: Option<Worker>,
    /// Why the device takes no more points.
    retired: Option<String>,
    has_seen_others: bool,
}

impl<'a> Supervisor<'a> {
    pub fn new(shared: &'a Shared, pool: usize, index: usize) -> Self {
        Self {
            shared,
            pool,
            index,
            device: &shared.sweep.pools[pool][index],
            worker: None,
            retired: None,
            has_seen_others: false,
        }
    }

    pub fn serve(mut self) {
        let board = &self.shared.board;
        // A context takes a while, and the first reference is not ready yet.
        self.revive();
        while let Some(mut task) = board.take(self.pool, self.index) {
            self.work_through(&mut task);
            self.worker = self.worker.take().and_then(|mut worker| {
                let is_alive = !std::mem::take(&mut worker.is_open) || worker.child.send(&None::<Order>).is_ok();
                is_alive.then_some(worker)
            });
            board.give_back(self.pool, task);
        }
        if let Some(worker) = self.worker {
            worker.child.dismiss();
        }
    }

    /// Leaves in the task what another device should try.
    fn work_through(&mut self, task: &mut Task) {
        let (sweep, board) = (&self.shared.sweep, &self.shared.board);
        let done = task.slots.iter().filter_map(|slot| Some(Slot { point: sweep.baselines[slot.point]?, ..*slot }));
        task.passed.extend(done.filter(|slot| sweep.done.get(slot) == Some(&true)).map(|slot| slot.point));
        while let Some(&slot @ Slot { point, .. }) = task.slots.front() {
            let started_at = SystemTime::now();
            let (mut outcome, trouble) = self.measure(slot, task);
            if self.retired.is_some() && board.has_taker(self.pool, task) {
                return;
            }
            // Retired devices count here: a point that is lost with one is an error, not a skip.
            let is_last_to_try = task.refused_by.len() + 1 == sweep.pools[self.pool].len();
            if matches!(trouble, Some(Trouble::NoRoom { .. })) && !is_last_to_try {
                task.refused_by.push(self.index);
                return;
            }
            if let Some(trouble) = trouble {
                outcome = outcome.with(trouble);
            }
            self.add_notes(slot, &mut outcome);
            if outcome.status == Status::Pass && sweep.baselines[point] == Some(point) {
                task.passed.push(point);
            }
            let attempt = Attempt { device: self.index, started_at, reference: task.reference.took };
            self.shared.report(Finished { slot, outcome, attempt: Some(attempt) });
            task.slots.pop_front();
        }
    }

    /// Runs a slot, and again while it seems slower than in the older results. The last measurement counts.
    fn measure(&mut self, slot: Slot, task: &mut Task) -> (Outcome, Option<Trouble>) {
        let ((times, threshold), mut measurements) = (&self.shared.sweep.earlier, 1);
        loop {
            self.revive();
            let (mut outcome, trouble) = self.run(slot, task).unwrap_or_else(|it| (Outcome::default(), Some(it)));
            let is_suspect =
                outcome.times.zip(times.get(&slot)).is_some_and(|(new, old)| threshold.is_slower(&new, old));
            if !is_suspect || measurements == MOST_MEASUREMENTS {
                if measurements > 1 {
                    outcome.note(&format!("measured {measurements} times, since it seemed slower"));
                }
                return (outcome, trouble);
            }
            measurements += 1;
            std::thread::sleep(REST);
        }
    }

    fn add_notes(&mut self, slot: Slot, outcome: &mut Outcome) {
        if outcome.telemetry.other_processes > 0 {
            outcome.note("another process was using this GPU, so the time may be off");
            if !std::mem::replace(&mut self.has_seen_others, true) {
                tracing::warn!("another process is using {}, so its times may be off. See nvidia-smi", self.name());
            }
        }
        let Some(binary) = self.entrant(slot).ok().and_then(|entrant| entrant.binaries.into_iter().next()) else {
            return;
        };
        outcome.compiler = Some(binary.compiler.clone());
        if binary.spilled_bytes > 0 && outcome.status != Status::Skipped {
            outcome.note(&format!("each thread spills {} bytes of registers to local memory", binary.spilled_bytes));
        }
    }

    fn name(&self) -> String {
        let uuid = self.device.gpu.as_ref().map(|gpu| format!(" ({})", gpu.uuid)).unwrap_or_default();
        format!("{}{uuid}", self.device.model)
    }

    /// Starts a worker if there is none. That is also the check of a device after a crash or a kill.
    fn revive(&mut self) {
        // One that died while it had no point is nobody's crash.
        self.worker.take_if(|worker| worker.child.has_ended());
        if self.worker.is_some() || self.retired.is_some() {
            return;
        }
        // The second try is for a driver that is still clearing up after the last worker.
        let again = |_| {
            std::thread::sleep(Duration::from_secs(1));
            self.start()
        };
        match self.start().or_else(again) {
            Ok(child) => {
                tracing::debug!("a worker is ready on {}", self.device.model);
                self.worker = Some(Worker { child, is_open: false });
            }
            Err(trouble) => {
                let reason = format!("{} does not work and is retired: {trouble}", self.name());
                tracing::error!("{reason}");
                self.retired = Some(reason);
                if self.device.gpu.is_some() {
                    self.shared.events.send(Event::Retired).ok();
                }
                self.shared.board.retire(self.pool, self.index);
            }
        }
    }

    fn start(&self) -> Result<Child, Trouble> {
        let machine = &self.shared.sweep.machine;
        let setup = Setup {
            device: self.device.clone(),
            libraries: machine.libraries.clone(),
            threads: machine.threads,
            kernels: self.shared.sweep.plan.kernels.clone(),
        };
        let uuid = self.device.gpu.as_ref().map(|gpu| gpu.uuid.as_str());
        let mut child = Child::spawn(&Role::Work(Box::new(setup)), uuid).map_err(crashed)?;
        if uuid.is_some() {
            // If this fails, the worker has already given up, and its answer says why.
            child.send(&self.build(&support_build())?).ok();
        }
        child.receive::<Result<(), Trouble>>(STARTUP).map_err(crashed)?.map(|()| child)
    }

    fn build(&self, build: &Build) -> Result<Arc<Binary>, Trouble> {
        let target = self.shared.sweep.target(self.device).ok_or_else(|| Trouble::Skip("no compiler".into()))?;
        self.shared.compiler.get(build, &target, &self.shared.cores)
    }

    fn entrant(&self, slot @ Slot { point, .. }: Slot) -> Result<Entrant, Trouble> {
        let recipe = self.shared.sweep.assess(slot)?;
        let binaries: Vec<_> = recipe.builds.iter().map(|build| self.build(build)).collect::<Result<_, _>>()?;
        self.shared.sweep.backend(point).vet(self.shared.sweep.request(point, self.device), &binaries)?;
        Ok(Entrant { variant: self.shared.sweep.variant(point).clone(), binaries })
    }

    /// A worker that crashed, hung or met an error is dropped: CUDA does not recover within a process.
    fn run(&mut self, slot @ Slot { point, .. }: Slot, task: &mut Task) -> Result<(Outcome, Option<Trouble>), Trouble> {
        let sweep = &self.shared.sweep;
        let (problem, settings) = (sweep.problem(point), *sweep.settings(point));
        let baseline = sweep.baselines[point].filter(|baseline| task.passed.contains(baseline));
        let stem = sweep.file_stem(slot);
        let order = Order {
            point: self.entrant(slot)?,
            baseline: baseline.map(|point| self.entrant(Slot { point, ..slot })).transpose()?,
            settings,
            keep_in: sweep.keep_failures.as_ref().map(|folder| folder.join(&stem)),
            save_as: sweep.save_outputs.as_ref().map(|folder| folder.join(stem + ".npy")),
        };
        let mut worker = self.worker.take().ok_or_else(|| Trouble::Error(self.retired.clone().unwrap_or_default()))?;
        let cores = self.device.gpu.is_none().then(|| self.shared.cores.write());
        tracing::debug!(
            "starting {} {} {} on {}",
            order.point.variant.backend,
            problem.precision,
            problem.size,
            self.device.model
        );
        if !std::mem::replace(&mut worker.is_open, true) {
            let opening = Opening {
                problem: problem.clone(),
                coverage: settings.coverage,
                prepared: task.reference.memory.path(),
            };
            worker.child.send(&opening).map_err(crashed)?;
        }
        worker.child.send(&Some(order)).map_err(crashed)?;
        let timeout = settings.timeout.unwrap_or_else(|| default_timeout(problem, self.device));
        let mut side = Side::Point;
        let result = await_result(&mut worker.child, timeout, housekeeping(problem), &mut side);
        if let (Side::Baseline, Ok((_, Some(trouble))) | Err(trouble)) = (side, &result) {
            tracing::warn!(
                "the baseline broke down after it had passed, so {} has no speedups: {trouble}",
                problem.size
            );
            task.passed.retain(|&passed| Some(passed) != baseline);
            drop((worker, cores));
            self.revive();
            return self.run(slot, task);
        }
        let (outcome, trouble) = result?;
        if matches!(trouble, None | Some(Trouble::Skip(_) | Trouble::NoRoom { .. } | Trouble::Fail(..))) {
            self.worker = Some(worker);
        }
        Ok((outcome, trouble))
    }
}
