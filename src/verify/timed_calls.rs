//! The checks of timed calls. Each call gets its own [`Variation`] of the job's inputs and a C that holds no answer, each
//! result is checked, and probes come between the calls at places that no kernel can foresee.

use std::collections::HashSet;

use super::diagnose;
use super::job_inputs::JobInputs;
use super::kernel_under_test::{Contents, KernelUnderTest, Matrices, Scratch};
use super::variation::Variation;
use super::verifier::{Verifier, gather, run_cases};
use crate::outcome::{Norms, PointError};
use crate::problem::Role;
use crate::problem::random::Key;

/// The chance of a probe before a timed call is this many in [`PROBE_SPACING`] plus the number of samples so far. So about
/// four probes fall into the later half of the samples, however many there are.
const PROBE_CHANCE: usize = 6;
const PROBE_SPACING: usize = 18;

/// Calls that are queued together. Each is made within [`Burst::around`], after [`Burst::vary_b`].
pub struct Burst<'a> {
    job: &'a JobInputs<'a>,
    /// The variation that is in place before the burst, and then that of each call.
    variations: Vec<Variation>,
}

impl Burst<'_> {
    pub fn calls(&self) -> usize {
        self.variations.len() - 1
    }

    /// Gives B and what goes with it the variation of call number `call`. It comes before A's, so that a user's `prepare` cannot multiply.
    pub fn vary_b(&self, matrices: &mut dyn Matrices, call: usize) -> Result<(), PointError> {
        shuffle(matrices, self.job, Role::B, self.variations[call] ^ self.variations[call + 1])
    }

    /// Sets the other matrices up for call number `call`, has `time` make the call, and keeps its result. Nothing here waits for
    /// the device.
    pub fn around<M: Matrices, T>(
        &self,
        matrices: &mut M,
        call: usize,
        time: impl FnOnce(&mut M) -> Result<T, PointError>,
    ) -> Result<T, PointError> {
        let (problem, variation) = (self.job.problem, self.variations[call + 1]);
        shuffle(matrices, self.job, Role::A, self.variations[call] ^ variation)?;
        matrices.put(Role::C, Contents::initial_c(self.job))?;
        if problem.in_place || problem.reads_c() {
            matrices.shuffle(Role::C, variation.of(problem, if problem.in_place { Role::A } else { Role::C }))?;
        }
        let timed = time(matrices)?;
        // The last call's result stays in C, which is slot 0.
        matrices.keep_result(self.calls() - 1 - call, variation.of(problem, Role::C)).map(|()| timed)
    }
}

/// Shuffles the tensors that go with A or with B. In place, A is copied to C before each call, and is shuffled there.
fn shuffle(matrices: &mut dyn Matrices, job: &JobInputs, operand: Role, change: Variation) -> Result<(), PointError> {
    let problem = job.problem;
    let is_shuffled = |role: &Role| role.operand() == operand && !(problem.in_place && *role == Role::A);
    let mut roles = problem.input_tensors().map(|tensor| tensor.role).filter(is_shuffled);
    roles.try_for_each(|role| matrices.shuffle(role, change.of(problem, role)))
}

/// The state of one point's timing. Until [`TimedCalls::finish`], the matrices belong to it.
pub struct TimedCalls<'v, 'p> {
    verifier: &'v mut Verifier<'p>,
    /// Each random choice takes the next child of this key.
    key: Key,
    choices: usize,
    /// The variation that A and B hold. None if no timed call has been made since they were last checked.
    variation: Option<Variation>,
    /// The hashes of results that have passed.
    passed: HashSet<u64>,
    samples: usize,
    calls_before_probe: usize,
}

impl<'v, 'p> TimedCalls<'v, 'p> {
    pub fn new(verifier: &'v mut Verifier<'p>) -> Self {
        let (key, variation, passed) = (Key::new(verifier.options.entropy), None, HashSet::new());
        let mut this = Self { verifier, key, choices: 0, variation, passed, samples: 0, calls_before_probe: 0 };
        this.place_next_probe();
        this
    }

    fn choice(&mut self) -> Key {
        self.choices += 1;
        self.key.at(self.choices)
    }

    fn place_next_probe(&mut self) {
        let key = self.choice();
        let is_probe = |&i: &usize| key.at(i).below(PROBE_SPACING + self.samples + i) < PROBE_CHANCE;
        self.calls_before_probe = (0..usize::MAX).find(is_probe).unwrap_or(usize::MAX);
    }

    /// A burst of at least one call and at most `most`.
    pub fn burst(&mut self, matrices: &mut dyn Matrices, most: usize) -> Result<Burst<'_>, PointError> {
        self.verifier.check_cache.load_inputs(matrices, &self.verifier.job)?;
        let mut variations = vec![self.variation.unwrap_or_default()];
        for _ in 0..matrices.reserve_results(most)? {
            let variation = Variation::draw(self.verifier.job.problem, self.verifier.options.tolerance, self.choice());
            variations.push(*self.variation.insert(variation));
        }
        Ok(Burst { job: &self.verifier.job, variations })
    }

    /// Runs the probes that are due, and returns the number of timed calls that may follow before the next one.
    pub fn probe_if_due(&mut self, kernel: &mut dyn KernelUnderTest) -> Result<usize, PointError> {
        if self.calls_before_probe == 0 {
            self.restore_inputs(kernel.matrices())?;
        }
        while self.calls_before_probe == 0 {
            let (choice, Verifier { job, probes, check_cache, options, .. }) = (self.choice(), &mut *self.verifier);
            let cases = probes.with(job);
            run_cases(kernel, check_cache, &cases, (&[cases.draw_probe(choice)], Scratch::AsLeft), options)?;
            self.place_next_probe();
        }
        Ok(self.calls_before_probe)
    }

    /// Counts calls whose times are used. Warm-up calls need no probes, since a kernel gains nothing from them.
    pub fn count_samples(&mut self, calls: usize) {
        self.samples += calls;
        self.calls_before_probe -= calls;
    }

    /// Checks the results of the last burst, which had so many calls. `norms` are replaced only if one is wrong.
    pub fn check(
        &mut self,
        kernel: &mut dyn KernelUnderTest,
        calls: usize,
        norms: &mut Option<Norms>,
    ) -> Result<(), PointError> {
        for (slot, hash) in kernel.matrices().result_hashes(calls)?.into_iter().enumerate() {
            if !self.passed.insert(hash) {
                continue;
            }
            kernel.matrices().recall_result(slot)?;
            let result = self.verifier.check_cache.judge_output(kernel.matrices(), &self.verifier.job)?;
            if result.damage.is_none() && result.wrong.is_none() {
                continue;
            }
            // A changed input would be the cause.
            self.restore_inputs(kernel.matrices())?;
            let Verifier { job, options, .. } = &*self.verifier;
            *norms = result.wrong.as_ref().map(|_| result.norms).or(*norms);
            let evidence = gather(kernel, job.problem, job, &result, options)?;
            return evidence.map_or(Ok(()), |evidence| Err(diagnose::wrong_timed_call(&evidence)));
        }
        Ok(())
    }

    /// Undoes the variation, and checks that the calls have left A and B alone.
    fn restore_inputs(&mut self, matrices: &mut dyn Matrices) -> Result<(), PointError> {
        let Verifier { job, check_cache, .. } = &*self.verifier;
        let Some(variation) = self.variation.take() else { return Ok(()) };
        shuffle(matrices, job, Role::A, variation)?;
        shuffle(matrices, job, Role::B, variation)?;
        check_cache.damage_to_inputs(matrices, job)?.map_or(Ok(()), Err)
    }

    pub fn finish(mut self, matrices: &mut dyn Matrices) -> Result<(), PointError> {
        self.restore_inputs(matrices)
    }
}
