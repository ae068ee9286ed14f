//! The checks of a product that goes through a device in panels. Each panel is checked as it comes back.

use std::cell::Cell;

use super::check_cache::CheckCache;
use super::compare::ErrorTally;
use super::diagnose::memory_errors;
use super::kernel_under_test::{Contents, KernelUnderTest, Pipeline, Scratch};
use super::panel_view::PanelView;
use super::probes::{Probes, TestCases};
use super::test_case::{TestCase, TestCaseKind};
use super::variation::Variation;
use super::verifier::{Verifier, VerifyOptions, run_cases, run_delayed};
use crate::outcome::{Caveat, Diagnosis, Norms, PointError};
use crate::problem::random::Key;
use crate::problem::{ByRole, Paneling, Place, Problem, Role, Step, Tensor};

/// Which panels of an operand are on the device. A new one takes the place of the oldest.
struct PanelCache {
    corners: Vec<Option<Place>>,
    /// The fingerprint of what each buffer was given.
    fingerprints: Vec<u128>,
    next: usize,
}

impl PanelCache {
    fn new(buffers: usize) -> Self {
        Self { corners: vec![None; buffers], fingerprints: vec![0; buffers], next: 0 }
    }

    /// The panel's buffer, and whether it has to be filled.
    fn place(&mut self, corner: Place) -> (usize, bool) {
        if let Some(buffer) = self.corners.iter().position(|held| *held == Some(corner)) {
            return (buffer, false);
        }
        let buffer = self.next;
        (self.corners[buffer], self.next) = (Some(corner), (buffer + 1) % self.corners.len());
        (buffer, true)
    }
}

/// One test case on its way through all panels.
struct Pass<'a> {
    case: &'a dyn TestCase,
    /// Whether each panel is waited for, to see that it leaves its inputs alone.
    checks_inputs: bool,
    panel_caches: ByRole<PanelCache>,
    /// The panel that the device is working on, and its buffers.
    running: Option<(Step, ByRole<usize>)>,
    tally: ErrorTally,
    ms: f64,
}

pub struct StreamedVerifier<'a> {
    verifier: &'a Verifier<'a>,
    paneling: Paneling,
    panel: &'a Problem,
    /// Those of one panel.
    probes: Probes<'a>,
    /// The number of timed calls so far, each of which has had its own variation.
    timed_calls: Cell<usize>,
}

impl<'a> StreamedVerifier<'a> {
    /// `panel` is the problem of one panel. The verifier has the point's options.
    pub fn new(verifier: &'a Verifier<'a>, paneling: Paneling, panel: &'a Problem) -> Self {
        Self { verifier, paneling, panel, probes: Probes::new(panel, &verifier.options), timed_calls: Cell::new(0) }
    }

    fn window(&self, whole: &'a dyn TestCase, step: Step) -> PanelView<'a> {
        PanelView { whole, problem: self.verifier.job.problem, panel: self.panel, step }
    }

    fn first_step(&self) -> Step {
        self.paneling.steps().next().expect("a share has a panel")
    }

    fn put(&self, pipeline: &mut dyn Pipeline, role: Role, case: &dyn TestCase) -> Result<(), PointError> {
        pipeline.matrices().put(role, if role == Role::C { Contents::initial_c(case) } else { Contents::Case(case) })
    }

    /// Puts the job's first panel in place, for calls that come before the checks.
    pub fn load_job(&self, pipeline: &mut dyn Pipeline) -> Result<(), PointError> {
        let window = self.window(&self.verifier.job, self.first_step());
        self.panel.tensors().try_for_each(|tensor| self.put(pipeline, tensor.role, &window))
    }

    /// Checks one panel as if it were a whole product.
    fn on_panel<T>(
        &self,
        step: Step,
        check: impl FnOnce(&mut CheckCache, &TestCases, &VerifyOptions) -> Result<T, PointError>,
    ) -> Result<T, PointError> {
        let (step, verifier) = (Step { overlap: [0; 3], ..step }, self.verifier);
        let (job, exactness) = (self.window(&verifier.job, step), self.window(&verifier.probes.exactness, step));
        let cases = TestCases { exactness: &exactness, ..self.probes.with(&job) };
        check(&mut CheckCache::new(self.panel), &cases, &verifier.options).map_err(|error| placed(error, step))
    }

    /// Runs the test cases that `pick` chooses on one panel, with the full diagnosis of a failure.
    fn run_on_panel(
        &self,
        kernel: &mut dyn KernelUnderTest,
        step: Step,
        pick: impl for<'c> FnOnce(&TestCases<'c>) -> Vec<&'c dyn TestCase>,
    ) -> Result<(), PointError> {
        self.on_panel(step, |check_cache, cases, options| {
            run_cases(kernel, check_cache, cases, (&pick(cases), Scratch::Poison), options).map(drop)
        })
    }

    /// The precision probes on one panel, and the exactness probe on all.
    pub fn probe(&self, pipeline: &mut dyn Pipeline) -> Result<(), PointError> {
        self.run_on_panel(pipeline, self.first_step(), |it| vec![it.job, it.precision[0], it.precision[1]])?;
        self.run(pipeline, &self.verifier.probes.exactness, true, &mut None).map(drop)
    }

    /// The probes that come before the timing, on one panel.
    pub fn probe_one_panel(&self, kernel: &mut dyn KernelUnderTest) -> Result<(), PointError> {
        self.run_on_panel(kernel, self.first_step(), |cases| cases.before_timing())
    }

    pub fn probe_after_timing(&self, kernel: &mut dyn KernelUnderTest) -> Result<Option<Caveat>, PointError> {
        self.on_panel(self.first_step(), |check_cache, cases, options| {
            run_cases(kernel, check_cache, cases, (&cases.after_timing(), Scratch::AsLeft), options)
        })
    }

    /// See [`Verifier::verify_delayed`].
    pub fn verify_delayed(&self, kernel: &mut dyn KernelUnderTest) -> Result<(), PointError> {
        self.on_panel(self.first_step(), |check_cache, cases, options| run_delayed(kernel, check_cache, cases, options))
    }

    /// The job's inputs through all panels, checked. Gives the milliseconds of the products.
    pub fn time(&self, pipeline: &mut dyn Pipeline, norms: &mut Option<Norms>) -> Result<f64, PointError> {
        self.run(pipeline, &self.verifier.job, false, norms)
    }

    /// Runs a test case on all panels. If the host compares the results, it checks the previous panel and prepares the
    /// next one while the device multiplies.
    fn run(
        &self,
        pipeline: &mut dyn Pipeline,
        case: &'a dyn TestCase,
        checks_inputs: bool,
        norms: &mut Option<Norms>,
    ) -> Result<f64, PointError> {
        let panel_caches = self.panel.per_tensor(|tensor| PanelCache::new(self.paneling.buffers(tensor.role)));
        let mut pass = Pass { case, checks_inputs, panel_caches, running: None, tally: ErrorTally::default(), ms: 0.0 };
        let mut ended = self.paneling.steps().try_for_each(|step| self.advance(pipeline, &mut pass, step));
        ended =
            ended.and_then(|()| pass.running.take().map_or(Ok(()), |last| self.check_panel(pipeline, &mut pass, last)));
        *norms = (pass.tally.checked > 0).then(|| pass.tally.norms(self.verifier.job.problem.outputs()));
        ended.map(|()| pass.ms)
    }

    fn advance(&self, pipeline: &mut dyn Pipeline, pass: &mut Pass<'a>, step: Step) -> Result<(), PointError> {
        let places = self.panel.per_tensor(|it| pass.panel_caches[it.role].place(step.window.corner_of(it.role)));
        let (buffers, window) = (places.map(|&(buffer, _)| buffer), self.window(pass.case, step));
        let is_in_the_way =
            |(_, used): &mut (Step, ByRole<usize>)| used.iter().any(|(role, &buffer)| places[role] == (buffer, true));
        if let Some(earlier) = pass.running.take_if(is_in_the_way) {
            self.check_panel(pipeline, pass, earlier)?;
        }
        pipeline.select(&buffers)?;
        for (role, _) in places.iter().filter(|(_, (_, must_be_filled))| *must_be_filled) {
            self.put(pipeline, role, &window)?;
            if pass.checks_inputs && role.is_input() {
                pass.panel_caches[role].fingerprints[buffers[role]] = pipeline.matrices().fingerprint(role)?;
            }
        }
        self.start(pipeline, pass.case)?;
        // Checks on the device would wait for the next panel in any case, and would not time out if it hung.
        let is_checked_at_once = pass.checks_inputs
            || self.verifier.job.lets_device_compare && pipeline.matrices().device_checks().is_some();
        let ready = if is_checked_at_once { Some((step, buffers)) } else { pass.running.replace((step, buffers)) };
        ready.map_or(Ok(()), |ready| self.check_panel(pipeline, pass, ready))
    }

    /// A timed call gets its own variation of the panel, which is undone behind it.
    fn start(&self, pipeline: &mut dyn Pipeline, case: &dyn TestCase) -> Result<(), PointError> {
        if case.kind() != TestCaseKind::Job {
            return pipeline.start(case.epilogue());
        }
        let (options, call) = (&self.verifier.options, self.timed_calls.replace(self.timed_calls.get() + 1));
        let variation = Variation::draw(self.panel, options.tolerance, Key::new(options.entropy).at(call));
        let shuffle = |pipeline: &mut dyn Pipeline, it: Tensor| {
            pipeline.matrices().shuffle(it.role, variation.of(self.panel, it.role))
        };
        self.panel.tensors_read(case.epilogue()).try_for_each(|tensor| shuffle(pipeline, tensor))?;
        pipeline.start(case.epilogue())?;
        self.panel.tensors().try_for_each(|tensor| shuffle(pipeline, tensor))
    }

    /// Waits for the oldest panel, and checks it.
    fn check_panel(
        &self,
        pipeline: &mut dyn Pipeline,
        pass: &mut Pass<'a>,
        (step, buffers): (Step, ByRole<usize>),
    ) -> Result<(), PointError> {
        pass.ms += pipeline.finish()?;
        pipeline.select(&buffers)?;
        let (matrices, window) = (pipeline.matrices(), self.window(pass.case, step));
        let tally = ErrorTally::of(matrices, &self.panel.storage(Role::C), &window)?;
        let (mut damage, misses) = (memory_errors::output(matrices, self.panel, &tally)?, tally.misses);
        for Tensor { role, .. } in self.panel.input_tensors().rev().filter(|_| pass.checks_inputs) {
            if matrices.fingerprint(role)? != pass.panel_caches[role].fingerprints[buffers[role]] {
                damage = damage.or(Some(memory_errors::input(matrices, self.panel, &window, role)?));
            }
        }
        pass.tally.add(tally);
        if damage.is_none() && misses == 0 {
            return Ok(());
        }
        pass.running.take().map(|_| pipeline.finish()).transpose()?;
        damage.map_or(Ok(()), |damage| Err(placed(damage, step)))?;
        let is_job = pass.case.kind() == TestCaseKind::Job;
        self.run_on_panel(
            pipeline,
            step,
            |cases| if is_job { vec![cases.job] } else { vec![cases.job, cases.exactness] },
        )?;
        let message = format!(
            "{misses} elements were wrong, and are right when it runs again. Likely cause: a race, a result that is kept from an earlier call, or a fault of the memory"
        );
        Err(placed(PointError::Fail(Diagnosis::Unstable, message), step))
    }
}

fn placed(error: PointError, step: Step) -> PointError {
    let PointError::Fail(diagnosis, message) = error else { return error };
    PointError::Fail(diagnosis, format!("in the panel of {}, counting from its corner: {message}", step.window))
}
