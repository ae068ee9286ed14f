//! Puts a kernel through the test cases of one problem.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::bound::Bound;
use super::check_cache::{CheckCache, CheckResult};
use super::diagnose::{self, Diagnoser, Evidence};
use super::fused_bound::FusedBound;
use super::job_inputs::JobInputs;
use super::kernel_under_test::{KernelUnderTest, Matrices, Scratch};
use super::probes::{Probes, TestCases};
use super::test_case::{TestCase, TestCaseKind};
use super::{save, subnormals};
use crate::outcome::{Caveat, Norms, PointError};
use crate::problem::{Bytes, DType, Problem, Role, Tolerance};

/// What the checks are told of a point besides its problem.
#[derive(Clone, Debug, Default)]
pub struct VerifyOptions {
    pub tolerance: Option<Tolerance>,
    pub sums_in_f16: bool,
    /// Whether an element that the kernel leaves out holds 0, and not poison.
    pub zeroes_c: bool,
    /// Numbers that may be sides of the kernel's tiles, to describe where errors lie.
    pub tile_sides: Vec<usize>,
    /// Where the matrices of a failure are saved.
    pub keep_in: Option<PathBuf>,
    /// Where the product that the norms describe is saved, right or wrong.
    pub save_as: Option<PathBuf>,
    /// Seeds the choices that a kernel must not foresee: the inputs of the timed calls, and the probes among them.
    pub entropy: u64,
}

impl VerifyOptions {
    pub(super) fn accumulator(&self, problem: &Problem) -> DType {
        if self.sums_in_f16 { DType::F16 } else { problem.accumulator() }
    }
}

/// Serves all points of a problem on one set of matrices. After a failure the matrices may hold
/// anything, and must be replaced along with a call to [`Verifier::forget`].
pub struct Verifier<'a> {
    pub(super) job: JobInputs<'a>,
    pub(super) probes: Probes<'a>,
    pub(super) check_cache: CheckCache<'a>,
    pub(super) options: VerifyOptions,
    /// None until the matrices' GPU has a certified reference.
    gpu_reference_time: Option<Duration>,
    /// Why all of the problem's points are skipped, if the GPU's reference has shown that its sums may overflow.
    overflow: Option<PointError>,
}

impl<'a> Verifier<'a> {
    pub fn new(job: JobInputs<'a>) -> Self {
        let problem = job.problem;
        Self {
            job,
            probes: Probes::new(problem, &VerifyOptions::default()),
            check_cache: CheckCache::new(problem),
            options: VerifyOptions::default(),
            gpu_reference_time: None,
            overflow: None,
        }
    }

    /// The host memory of the probes, at most: a few words for each row and column, and two bits for each term of a pattern.
    pub fn memory(problem: &Problem) -> Bytes {
        let vectors =
            Bytes::from(problem.size.m) * problem.batch + Bytes::from(problem.size.n) * problem.matrices(Role::B);
        vectors * if problem.is_quantized() { 106 } else { 42 } + vectors.min(Bytes(512)) * problem.size.k.div_ceil(4)
    }

    pub fn has_gpu_reference(&self) -> bool {
        self.job.has_gpu_reference()
    }

    /// Forgets all that it knows of the matrices, for when they are replaced.
    pub fn forget(&mut self) {
        self.check_cache = CheckCache::new(self.check_cache.problem);
        self.gpu_reference_time = None;
    }

    /// Forgets which inputs are in place, for when a point has ended among its timed calls.
    pub fn forget_loaded(&mut self) {
        self.check_cache.forget_loaded();
    }

    /// Puts the job's inputs in place, for calls that come before the checks.
    pub fn load_job(&mut self, kernel: &mut dyn KernelUnderTest) -> Result<(), PointError> {
        self.check_cache.load(kernel.matrices(), &self.job)
    }

    /// Computes and certifies the GPU's reference, if the problem uses one and no earlier point has done so. Returns
    /// the time that it took. `progress` is called now and then.
    pub fn obtain_reference(
        &mut self,
        matrices: &mut dyn Matrices,
        progress: &dyn Fn(),
    ) -> Result<Duration, PointError> {
        self.overflow.clone().map_or(Ok(()), Err)?;
        if self.job.has_gpu_reference() && self.gpu_reference_time.is_none() {
            let start = Instant::now();
            self.set_options(matrices, VerifyOptions::default())?;
            self.check_cache.load(matrices, &self.job)?;
            self.job.compute_on_gpu(matrices, progress)?;
            let in_range = self.job.check_range(matrices, self.job.problem.accumulator());
            self.overflow = in_range.clone().err().filter(|error| matches!(error, PointError::Skip(_)));
            in_range?;
            self.gpu_reference_time = Some(start.elapsed());
        }
        Ok(self.gpu_reference_time.unwrap_or_default())
    }

    /// Sets the bounds for a point. Skips one whose kernel could not hold the sums.
    pub fn set_options(&mut self, matrices: &mut dyn Matrices, options: VerifyOptions) -> Result<(), PointError> {
        let (problem, accumulator) = (self.job.problem, options.accumulator(self.job.problem));
        if (options.tolerance, options.sums_in_f16) != (self.options.tolerance, self.options.sums_in_f16) {
            self.probes.set_options(problem, &options);
            self.check_cache.forget_passes();
        }
        self.set_bound(options.tolerance.map_or(Bound::new(problem, accumulator), Bound::from));
        (self.job.fused_bound, self.job.has_tolerance) =
            (FusedBound::new(problem, accumulator), options.tolerance.is_some());
        self.options = options;
        if self.options.sums_in_f16 { self.job.check_range(matrices, accumulator) } else { Ok(()) }
    }

    fn set_bound(&mut self, bound: Bound) {
        if std::mem::replace(&mut self.job.bound, bound) != bound {
            self.check_cache.forget_passes();
        }
    }

    /// Runs the job's inputs, and the probes that come before the timing. `norms` gets those of the job's inputs, whether
    /// they pass or not.
    pub fn verify(
        &mut self,
        kernel: &mut dyn KernelUnderTest,
        options: VerifyOptions,
        norms: &mut Option<Norms>,
    ) -> Result<(), PointError> {
        self.set_options(kernel.matrices(), options)?;
        let mut result = self.check_cache.check(kernel, &self.job)?;
        if let Some(allowance) = self.excusable_flush(&result) {
            let range_probes = self.probes.with(&self.job).range;
            let is_flushing = subnormals::is_flushing(kernel, &mut self.check_cache, &range_probes)?;
            if is_flushing {
                self.set_bound(Bound { underflow: self.job.bound.underflow + allowance, ..self.job.bound });
            }
            result = self.check_cache.check(kernel, &self.job)?;
            if !is_flushing && result.wrong.is_none() {
                return Err(diagnose::right_after_wrong());
            }
        }
        *norms = Some(result.norms);
        if let Some(path) = &self.options.save_as {
            save::output(path, kernel.matrices(), self.job.problem)?;
        }
        let cases = self.probes.with(&self.job);
        conclude(kernel, &mut self.check_cache, &cases, cases.job, &result, &self.options)?;
        self.probe(kernel)
    }

    /// What flushing subnormals may cost, if that could explain the job's wrong result and would be excused.
    fn excusable_flush(&self, result: &CheckResult) -> Option<f64> {
        let is_slight = result.damage.is_none() && result.norms.rel_l2 <= subnormals::LARGEST_EXCUSED_ERROR;
        let miss = result.wrong.as_ref().filter(|_| is_slight && self.options.tolerance.is_none())?.first?;
        Some(subnormals::flush_allowance(self.job.problem, &self.job)).filter(|&allowance| miss.is_within(allowance))
    }

    /// Runs the probes that come before the timing.
    pub fn probe(&mut self, kernel: &mut dyn KernelUnderTest) -> Result<(), PointError> {
        let cases = self.probes.with(&self.job);
        run_cases(kernel, &mut self.check_cache, &cases, (&cases.before_timing(), Scratch::Poison), &self.options)
            .map(drop)
    }

    pub fn probe_after_timing(&mut self, kernel: &mut dyn KernelUnderTest) -> Result<Option<Caveat>, PointError> {
        let cases = self.probes.with(&self.job);
        run_cases(kernel, &mut self.check_cache, &cases, (&cases.after_timing(), Scratch::AsLeft), &self.options)
    }

    /// Checks a build with delays, of a kernel that has passed without them.
    pub fn verify_delayed(&mut self, kernel: &mut dyn KernelUnderTest) -> Result<(), PointError> {
        run_delayed(kernel, &mut self.check_cache, &self.probes.with(&self.job), &self.options)
    }
}

/// Runs test cases until one fails, and diagnoses that. Returns what they have shown of a kernel that passes them.
pub(super) fn run_cases(
    kernel: &mut dyn KernelUnderTest,
    check_cache: &mut CheckCache,
    cases: &TestCases,
    (picked, scratch): (&[&dyn TestCase], Scratch),
    options: &VerifyOptions,
) -> Result<Option<Caveat>, PointError> {
    let mut caveat = None;
    for &case in picked {
        let result = check_cache.check_on(scratch, kernel, case)?;
        conclude(kernel, check_cache, cases, case, &result, options)?;
        if matches!(case.kind(), TestCaseKind::Range(_)) && subnormals::was_flushed(&result.norms) {
            caveat = Some(Caveat::FlushesSubnormals);
        }
    }
    Ok(caveat)
}

/// The build with delays has its own global variables. So it is launched twice, and the second launch meets what the
/// first has left there from other inputs.
pub(super) fn run_delayed(
    kernel: &mut dyn KernelUnderTest,
    check_cache: &mut CheckCache,
    cases: &TestCases,
    options: &VerifyOptions,
) -> Result<(), PointError> {
    for case in [cases.exactness, cases.job] {
        let result = check_cache.check(kernel, case)?;
        if let Some(evidence) = gather(kernel, check_cache.problem, case, &result, options)? {
            return Err(diagnose::wrong_under_delays(&evidence));
        }
    }
    Ok(())
}

/// Diagnoses the result of a launch, if it is wrong.
fn conclude(
    kernel: &mut dyn KernelUnderTest,
    check_cache: &mut CheckCache,
    cases: &TestCases,
    case: &dyn TestCase,
    result: &CheckResult,
    options: &VerifyOptions,
) -> Result<(), PointError> {
    match gather(kernel, check_cache.problem, case, result, options)? {
        Some(evidence) => {
            Err(Diagnoser { kernel, check_cache, cases: cases.clone(), options }.explain(case, &evidence))
        }
        None => Ok(()),
    }
}

/// The evidence of a wrong result. Damage to other memory needs no diagnosis, and is returned as the error.
pub(super) fn gather(
    kernel: &mut dyn KernelUnderTest,
    problem: &Problem,
    case: &dyn TestCase,
    result: &CheckResult,
    options: &VerifyOptions,
) -> Result<Option<Evidence>, PointError> {
    if result.damage.is_none() && result.wrong.is_none() {
        return Ok(None);
    }
    let evidence = Evidence::gather(
        kernel.matrices(),
        problem,
        case,
        result.wrong.clone().unwrap_or_default(),
        &options.tile_sides,
    )?;
    if let Some(folder) = &options.keep_in
        && let Err(error) = save::failure(folder, kernel.matrices(), problem, case, &evidence)
    {
        tracing::warn!("cannot keep the failure in {}: {error}", folder.display());
    }
    result.damage.clone().map_or(Ok(Some(evidence)), Err)
}
