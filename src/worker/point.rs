//! One point from start to end: load, check, time, check again.

use super::bench::{Bench, Station};
use super::protocol::{Entrant, Order, Reply, Side};
use super::timing;
use crate::backend::{GpuKernel, Kernel, Recipe, Registry, Request};
use crate::cuda::Monitor;
use crate::device::Device;
use crate::gemm::Problem;
use crate::host::channel::Channel;
use crate::outcome::{Outcome, Status, Timer, Trouble};
use crate::verify::{Brief, Examiner, Matrices, Prepared, Subject, explain_fault};

/// What the points of one problem share.
pub struct Desk<'a> {
    station: &'a Station,
    monitor: &'a Monitor,
    registry: &'a Registry,
    device: &'a Device,
    problem: &'a Problem,
    examiner: Examiner<'a>,
    bench: Option<Box<dyn Bench + 'a>>,
}

/// Launches, with the runner told when to expect them back.
fn watched<T>(channel: &Channel, burst: Option<Side>, launch: impl FnOnce() -> T) -> T {
    // If the runner is gone, so will this process be.
    channel.send(&Reply::Launching { burst }).ok();
    let result = launch();
    channel.send(&Reply::Returned).ok();
    result
}

struct Candidate<'a, 'k> {
    bench: &'a mut dyn Bench,
    kernel: &'a mut Kernel<'k>,
    channel: &'a Channel,
}

impl Subject for Candidate<'_, '_> {
    fn matrices(&mut self) -> &mut dyn Matrices {
        self.bench.matrices()
    }

    fn call(&mut self, scalars: [f64; 2]) -> Result<(), Trouble> {
        watched(self.channel, None, || self.bench.call(self.kernel, scalars))
    }
}

impl<'a> Desk<'a> {
    pub fn new(
        station: &'a Station,
        monitor: &'a Monitor,
        registry: &'a Registry,
        device: &'a Device,
        prepared: Prepared<'a>,
    ) -> Self {
        Self {
            station,
            monitor,
            registry,
            device,
            problem: prepared.problem,
            examiner: Examiner::new(prepared),
            bench: None,
        }
    }

    pub fn run(&mut self, order: &Order, channel: &Channel) -> Reply {
        let mut outcome = Outcome::default();
        let trouble = self.measure(order, channel, &mut outcome).err();
        if let Some(Trouble::Fail(..)) = trouble {
            self.bench = None;
            self.examiner.forget();
        }
        Reply::Done(Box::new(outcome), trouble)
    }

    fn request<'r>(&self, entrant: &'r Entrant) -> Request<'r>
    where
        'a: 'r,
    {
        Request { problem: self.problem, variant: &entrant.variant, device: self.device }
    }

    fn load(&self, entrant: &Entrant) -> Result<Kernel<'static>, Trouble> {
        self.registry.of(&entrant.variant).load(self.request(entrant), &entrant.binaries, self.station.context())
    }

    fn measure(&mut self, order: &Order, channel: &Channel, outcome: &mut Outcome) -> Result<(), Trouble> {
        let point = &order.point;
        let recipe = self.registry.of(&point.variant).recipe(self.request(point))?;
        self.follow(order, &recipe, channel, outcome)
            .map_err(|trouble| explain_fault(trouble, self.problem, &recipe.tile_sides))
    }

    fn follow(
        &mut self,
        order: &Order,
        recipe: &Recipe,
        channel: &Channel,
        outcome: &mut Outcome,
    ) -> Result<(), Trouble> {
        let Order { point, baseline, settings, keep_in, save_as } = order;
        // Memory comes first, so that a full device is told apart from a broken one.
        if self.bench.is_none() {
            self.bench = Some(self.station.bench(self.problem, recipe.memory(self.problem))?);
        }
        let mut kernel = self.load(point)?;
        let mut baseline = baseline.as_ref().map(|baseline| self.load(baseline)).transpose()?;
        let mut timer = Timer::Clock;
        if let Kernel::Gpu(kernel) = &mut kernel {
            // A speedup is a ratio of times that were taken in the same way.
            if let Some(Kernel::Gpu(baseline)) = &mut baseline {
                kernel.keeps_to_stream &= baseline.keeps_to_stream;
                baseline.keeps_to_stream = kernel.keeps_to_stream;
            }
            (outcome.resources, timer) =
                (kernel.resources, if kernel.keeps_to_stream { Timer::Events } else { Timer::Sync });
        }
        let bench = self.bench.as_mut().expect("it was just set up");
        let mut candidate = Candidate { bench: &mut **bench, kernel: &mut kernel, channel };
        let (tile_sides, keep_in) = (recipe.tile_sides.clone(), keep_in.clone());
        let brief = Brief {
            tolerance: settings.tolerance,
            sums_in_f16: recipe.sums_in_f16,
            zeroes_c: recipe.zeroes_c,
            tile_sides,
            keep_in,
            save_as: save_as.clone(),
        };
        for side in [Side::Baseline, Side::Point] {
            let kernel = if side == Side::Point { Some(&*candidate.kernel) } else { baseline.as_ref() };
            if let Some(Kernel::Gpu(GpuKernel { candidates: Some((count, chosen)), .. })) = kernel {
                let (count, chosen) = (*count, chosen.clone());
                self.examiner.load_job(&mut candidate)?;
                let kernel = baseline.as_mut().filter(|_| side == Side::Baseline).unwrap_or(candidate.kernel);
                chosen.set(timing::fastest(count, |index, calls| {
                    chosen.set(index);
                    watched(channel, Some(side), || candidate.bench.burst(kernel, calls, settings.timing.cache))
                })?);
            }
        }
        if let Kernel::Gpu(GpuKernel { taken: Some(_), .. }) = candidate.kernel {
            self.examiner.load_job(&mut candidate)?;
            candidate.call(self.problem.scalars())?;
            (outcome.taken, outcome.resources) = candidate.kernel.taken()?.unzip();
        }
        self.examiner.examine(&mut candidate, brief, &mut outcome.norms)?;

        outcome.telemetry = self.monitor.begin();
        let times = timing::measure(&settings.timing, timer, baseline.is_some(), |side, count| {
            let kernel = baseline.as_mut().filter(|_| side == Side::Baseline).unwrap_or(candidate.kernel);
            let times = watched(channel, Some(side), || candidate.bench.burst(kernel, count, settings.timing.cache));
            self.monitor.read_if_due(&mut outcome.telemetry);
            times
        })?;
        self.monitor.end(&mut outcome.telemetry);

        self.examiner.examine_timed(&mut candidate, &mut outcome.norms)?;
        self.examiner.examine_again(&mut candidate, &mut outcome.norms)?;
        (outcome.status, outcome.times, outcome.transfer_ms) =
            (Status::Pass, Some(times), candidate.bench.transfer_ms());
        Ok(())
    }
}
