//! Puts a kernel through the trials of one problem.

use std::path::PathBuf;

use super::bound::Bound;
use super::diagnose::{self, Evidence, Inquiry};
use super::exactness::Exactness;
use super::ledger::{Judgement, Ledger};
use super::precision::PrecisionProbe;
use super::prepared::Prepared;
use super::save;
use super::subject::Subject;
use super::trial::Trial;
use crate::gemm::{Bytes, Format, Operand, Problem, Tolerance};
use crate::outcome::{Norms, Trouble};

/// What the checks are told of a point besides its problem.
#[derive(Clone, Debug, Default)]
pub struct Brief {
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
}

impl Brief {
    pub(super) fn accumulator(&self, problem: &Problem) -> Format {
        if self.sums_in_f16 { Format::F16 } else { problem.precision.accumulator() }
    }
}

pub(super) struct Trials<'a> {
    pub job: Prepared<'a>,
    pub exactness: Exactness<'a>,
    pub precision: [PrecisionProbe<'a>; 2],
}

/// Serves all points of a problem on one set of matrices. After a failure the matrices may hold
/// anything, and must be replaced along with a call to [`Examiner::forget`].
pub struct Examiner<'a> {
    trials: Trials<'a>,
    ledger: Ledger<'a>,
    brief: Brief,
}

impl<'a> Examiner<'a> {
    pub fn new(job: Prepared<'a>) -> Self {
        let problem = job.problem;
        let precision = [Operand::A, Operand::B].map(|full| PrecisionProbe::new(problem, full));
        let trials = Trials { job, exactness: Exactness::new(problem), precision };
        Self { trials, ledger: Ledger::new(problem), brief: Brief::default() }
    }

    /// The host memory of the probes, at most: a few words for each row and column, and two bits for each term of a pattern.
    pub fn memory(problem: &Problem) -> Bytes {
        let vectors = Bytes::from(problem.size.m + problem.size.n) * problem.batch;
        vectors * 24 + vectors.min(Bytes(512)) * problem.size.k.div_ceil(4)
    }

    pub fn forget(&mut self) {
        self.ledger = Ledger::new(self.ledger.problem);
    }

    /// Puts the job's inputs in place, for calls that come before the checks.
    pub fn load_job(&mut self, subject: &mut dyn Subject) -> Result<(), Trouble> {
        self.ledger.load(subject.matrices(), &self.trials.job)
    }

    /// Runs the job's inputs and the probes, and leaves the job's inputs in place for timing.
    /// `norms` gets those of the job's inputs, whether they pass or not.
    pub fn examine(
        &mut self,
        subject: &mut dyn Subject,
        brief: Brief,
        norms: &mut Option<Norms>,
    ) -> Result<(), Trouble> {
        if (brief.tolerance, brief.sums_in_f16) != (self.brief.tolerance, self.brief.sums_in_f16) {
            self.ledger.forget_passes();
        }
        let (job, problem) = (&mut self.trials.job, self.ledger.problem);
        let accumulator = brief.accumulator(problem);
        (job.tolerance, job.bound, self.brief) = (brief.tolerance, Bound::new(problem, accumulator), brief);
        if self.brief.sums_in_f16 {
            job.check_range(accumulator).map_err(Trouble::Skip)?;
        }
        let Trials { job, exactness, precision } = &self.trials;
        for trial in [job as &dyn Trial, exactness, &precision[0], &precision[1]] {
            let judgement = self.ledger.check(subject, trial)?;
            norms.get_or_insert(judgement.norms);
            if let Some(path) = self.brief.save_as.take() {
                let unwritable = |error| Trouble::Error(format!("cannot write {}: {error}", path.display()));
                save::output(&path, subject.matrices(), problem).map_err(unwritable)?;
            }
            if let Some(evidence) = gather(subject, problem, trial, &judgement, &self.brief)? {
                let mut inquiry =
                    Inquiry { subject, ledger: &mut self.ledger, trials: &self.trials, brief: &self.brief };
                return Err(inquiry.explain(trial, &evidence));
            }
        }
        self.ledger.load(subject.matrices(), job)
    }

    /// Checks what the timed calls have left in C.
    pub fn examine_timed(&mut self, subject: &mut dyn Subject, norms: &mut Option<Norms>) -> Result<(), Trouble> {
        let judgement = self.ledger.judge(subject.matrices(), &self.trials.job)?;
        self.confirm(subject, &judgement, norms)
    }

    /// Checks the job's inputs once more, on a fresh C.
    pub fn examine_again(&mut self, subject: &mut dyn Subject, norms: &mut Option<Norms>) -> Result<(), Trouble> {
        let judgement = self.ledger.check(subject, &self.trials.job)?;
        self.confirm(subject, &judgement, norms)
    }

    /// For inputs that have passed before. `norms` are replaced only if they now fail.
    fn confirm(
        &self,
        subject: &mut dyn Subject,
        judgement: &Judgement,
        norms: &mut Option<Norms>,
    ) -> Result<(), Trouble> {
        *norms = judgement.wrong.as_ref().map(|_| judgement.norms).or(*norms);
        let evidence = gather(subject, self.ledger.problem, &self.trials.job, judgement, &self.brief)?;
        evidence.map_or(Ok(()), |evidence| Err(diagnose::relapse(&evidence)))
    }
}

/// The evidence of a wrong result. Damage to other memory needs no inquiry, and is the error.
fn gather(
    subject: &mut dyn Subject,
    problem: &Problem,
    trial: &dyn Trial,
    judgement: &Judgement,
    brief: &Brief,
) -> Result<Option<Evidence>, Trouble> {
    if judgement.damage.is_none() && judgement.wrong.is_none() {
        return Ok(None);
    }
    let evidence = Evidence::gather(
        subject.matrices(),
        problem,
        trial,
        judgement.wrong.clone().unwrap_or_default(),
        &brief.tile_sides,
    )?;
    if let Some(folder) = &brief.keep_in
        && let Err(error) = save::failure(folder, subject.matrices(), problem, trial, &evidence)
    {
        tracing::warn!("cannot keep the failure in {}: {error}", folder.display());
    }
    judgement.damage.clone().map_or(Ok(Some(evidence)), Err)
}
