//! Puts a kernel through the trials of one problem.

use std::collections::HashMap;

use super::compare::Tally;
use super::diagnose;
use super::exactness::Exactness;
use super::precision::PrecisionProbe;
use super::prepared::Prepared;
use super::subject::{Image, Matrices, Subject};
use super::trial::{Trial, TrialKind};
use crate::gemm::{Bytes, Operand, Problem, Tolerance};
use crate::outcome::{Diagnosis, Norms, Trouble};

/// Serves all points of a problem on one set of matrices. After a failure the matrices may hold
/// anything, and must be replaced along with a call to [`Examiner::forget`].
pub struct Examiner<'a> {
    job: Prepared<'a>,
    exactness: Exactness<'a>,
    precision: [PrecisionProbe<'a>; 2],
    ledger: Ledger,
}

/// What is known of the matrices' bytes, by fingerprint.
#[derive(Default)]
struct Ledger {
    /// Whose A and B are in place.
    loaded: Option<TrialKind>,
    inputs: HashMap<(TrialKind, Operand), u128>,
    /// Results that passed. The same bytes again need no second comparison.
    passed: HashMap<(TrialKind, u128), Norms>,
}

impl<'a> Examiner<'a> {
    pub fn new(job: Prepared<'a>) -> Self {
        let problem = job.problem;
        let precision = [Operand::A, Operand::B].map(|full| PrecisionProbe::new(problem, full));
        Self { job, exactness: Exactness::new(problem), precision, ledger: Ledger::default() }
    }

    /// The host memory of the probes, at most: a few words for each row and column, and two bits for each term of a pattern.
    pub fn memory(problem: &Problem) -> Bytes {
        let vectors = Bytes::from(problem.size.m + problem.size.n) * problem.batch;
        vectors * 24 + vectors.min(Bytes(512)) * problem.size.k.div_ceil(4)
    }

    pub fn forget(&mut self) {
        self.ledger = Ledger::default();
    }

    /// Runs the job's inputs and the probes, and leaves the job's inputs in place for timing.
    /// `norms` gets those of the job's inputs, whether they pass or not.
    pub fn examine(
        &mut self,
        subject: &mut dyn Subject,
        tolerance: Option<Tolerance>,
        norms: &mut Option<Norms>,
    ) -> Result<(), Trouble> {
        if std::mem::replace(&mut self.job.tolerance, tolerance) != tolerance {
            self.ledger.passed.clear();
        }
        let problem = self.job.problem;
        let is_unexplained = |trouble: &Trouble| matches!(trouble, Trouble::Fail(Diagnosis::WrongValues, _));
        // Wrong values are a symptom, and the probes may find its cause.
        let symptom = match self.ledger.check(subject, problem, &self.job, norms) {
            Err(trouble) if !is_unexplained(&trouble) => return Err(trouble),
            result => result,
        };
        for probe in [&self.exactness as &dyn Trial, &self.precision[0], &self.precision[1]] {
            if let Err(trouble) = self.ledger.check(subject, problem, probe, &mut None) {
                return if is_unexplained(&trouble) { symptom.and(Err(trouble)) } else { Err(trouble) };
            }
        }
        symptom.and_then(|()| self.ledger.load(subject.matrices(), &self.job))
    }

    /// Checks what the timed calls have left in C.
    pub fn examine_timed(&mut self, matrices: &mut dyn Matrices, norms: &mut Option<Norms>) -> Result<(), Trouble> {
        recheck(norms, |norms| self.ledger.judge(matrices, self.job.problem, &self.job, norms))
    }

    /// Checks the job's inputs once more, on a fresh C.
    pub fn examine_again(&mut self, subject: &mut dyn Subject, norms: &mut Option<Norms>) -> Result<(), Trouble> {
        recheck(norms, |norms| self.ledger.check(subject, self.job.problem, &self.job, norms))
    }
}

/// A check that has passed before. `norms` are replaced only if it now fails.
fn recheck(
    norms: &mut Option<Norms>,
    check: impl FnOnce(&mut Option<Norms>) -> Result<(), Trouble>,
) -> Result<(), Trouble> {
    let mut later = None;
    let Err(trouble) = check(&mut later) else { return Ok(()) };
    *norms = later.or(*norms);
    Err(match trouble {
        Trouble::Fail(diagnosis, message)
            if !matches!(diagnosis, Diagnosis::OutOfBounds | Diagnosis::InputModified) =>
        {
            Trouble::Fail(Diagnosis::Unstable, format!("right at first, but wrong on the same inputs later: {message}"))
        }
        other => other,
    })
}

impl Ledger {
    /// Puts a trial's A and B in place, and its C or else poison.
    fn load(&mut self, matrices: &mut dyn Matrices, trial: &dyn Trial) -> Result<(), Trouble> {
        let kind = trial.kind();
        let put = |matrices: &mut dyn Matrices, operand| {
            matrices.put(operand, Image::Of(kind, &|first, bytes| trial.fill(operand, first, bytes)))
        };
        if self.loaded.replace(kind) != Some(kind) {
            for operand in [Operand::A, Operand::B] {
                put(matrices, operand)?;
                if let std::collections::hash_map::Entry::Vacant(entry) = self.inputs.entry((kind, operand)) {
                    entry.insert(matrices.fingerprint(operand)?);
                }
            }
        }
        if trial.scalars()[1] == 0.0 { matrices.put(Operand::C, Image::Poison) } else { put(matrices, Operand::C) }
    }

    fn check(
        &mut self,
        subject: &mut dyn Subject,
        problem: &Problem,
        trial: &dyn Trial,
        norms: &mut Option<Norms>,
    ) -> Result<(), Trouble> {
        self.load(subject.matrices(), trial)?;
        subject.call(trial.scalars())?;
        self.judge(subject.matrices(), problem, trial, norms)
    }

    fn judge(
        &mut self,
        matrices: &mut dyn Matrices,
        problem: &Problem,
        trial: &dyn Trial,
        norms: &mut Option<Norms>,
    ) -> Result<(), Trouble> {
        let result = (trial.kind(), matrices.fingerprint(Operand::C)?);
        let known = self.passed.get(&result).copied();
        let tally = known.is_none().then(|| Tally::of(matrices, &problem.storage(Operand::C), trial)).transpose()?;
        *norms = known.or(tally.as_ref().map(|tally| tally.norms(problem.outputs())));
        for operand in [Operand::A, Operand::B] {
            if matrices.fingerprint(operand)? != self.inputs[&(trial.kind(), operand)] {
                diagnose::slack(matrices, problem, operand)?;
                return Err(diagnose::modified_input(matrices, problem, trial, operand));
            }
        }
        if let Some(tally) = tally {
            diagnose::slack(matrices, problem, Operand::C)?;
            diagnose::result(problem, trial, &tally)?;
            self.passed.extend(norms.map(|norms| (result, norms)));
        }
        Ok(())
    }
}
