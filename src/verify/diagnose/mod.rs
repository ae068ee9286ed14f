//! Diagnoses why a result is wrong. Each diagnosis rests on running the kernel again with other inputs,
//! or on a recomputation that reproduces the wrong values. Root causes, such as races, are tested
//! before the symptoms that they would produce.

mod evidence;
pub mod hints;
mod hypotheses;
pub mod memory_errors;

mod codes;
mod dependence;
mod describe;
mod epilogue;
mod experiment;
mod operands;
mod precision;
mod terms;

pub use evidence::Evidence;

use super::check_cache::{CheckCache, CheckResult};
use super::compare::ErrorTally;
use super::kernel_under_test::{Contents, KernelUnderTest, Scratch};
use super::probes::TestCases;
use super::test_case::{TestCase, TestCaseKind};
use super::verifier::VerifyOptions;
use crate::outcome::{Diagnosis, PointError};
use crate::problem::{Place, Problem, Role, Value};
use codes::CodeProbe;
use dependence::DependenceProbe;
use experiment::Experiment;
use hypotheses::Hypotheses;
use terms::TermProbe;

/// The number of launches on the exactness check's inputs that are compared to detect a race.
const REPEATS: usize = 4;

const RACE: &str = "a race, such as a missing barrier, or memory that is read before it is written";

pub struct Finding {
    diagnosis: Diagnosis,
    what: String,
    cause: String,
}

impl Finding {
    fn new(diagnosis: Diagnosis, what: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { diagnosis, what: what.into(), cause: cause.into() }
    }

    fn with(self, evidence: &Evidence) -> PointError {
        PointError::Fail(self.diagnosis, format!("{}. {}. Likely cause: {}", self.what, evidence.facts, self.cause))
    }
}

fn wrong_after_right() -> Finding {
    let cause = format!("state that lasts from one launch to the next, or {RACE}");
    Finding::new(Diagnosis::Unstable, "the same inputs give a right result at first and a wrong one later", cause)
}

/// The error for a wrong result that did not come again.
pub fn right_after_wrong() -> PointError {
    PointError::Fail(Diagnosis::Unstable, format!("the same inputs give different results. Likely cause: {RACE}"))
}

pub fn wrong_timed_call(evidence: &Evidence) -> PointError {
    let what = "a timed call is wrong, on inputs that were right before their rows and columns were moved or negated";
    let cause = format!("a result or an operand that is kept from an earlier call, or {RACE}");
    Finding::new(Diagnosis::Unstable, what, cause).with(evidence)
}

pub fn wrong_under_delays(evidence: &Evidence) -> PointError {
    let what = "the result is right until warps and blocks are delayed unevenly";
    let cause = "a race: a missing barrier, wait or fence, or a flag that is left set by the previous launch";
    Finding::new(Diagnosis::Unstable, what, cause).with(evidence)
}

fn uninitialised() -> Finding {
    let cause =
        "a part of a tile that is not filled with zeros where the matrix ends. Multiplying it by zero does not help";
    Finding::new(
        Diagnosis::Uninitialised,
        "the result depends on shared memory or workspace that was never written",
        cause,
    )
}

pub struct Diagnoser<'a, 'p> {
    pub kernel: &'a mut dyn KernelUnderTest,
    pub check_cache: &'a mut CheckCache<'p>,
    pub cases: TestCases<'a>,
    pub options: &'a VerifyOptions,
}

type MaybeFinding = Result<Option<Finding>, PointError>;

impl<'p> Diagnoser<'_, 'p> {
    /// Diagnoses `case`, the first test case that failed. The experiments overwrite the kernel's matrices.
    pub fn explain(&mut self, case: &dyn TestCase, evidence: &Evidence) -> PointError {
        match self.find(case, evidence) {
            Ok(finding) => finding.with(evidence),
            // A launcher may refuse an experiment's alpha or beta. The original result was still wrong,
            // so the point fails.
            Err(PointError::Skip(_) | PointError::NoRoom { .. } | PointError::OutOfMemory(_)) => {
                self.unexplained().with(evidence)
            }
            Err(error) => error,
        }
    }

    fn problem(&self) -> &'p Problem {
        self.check_cache.problem
    }

    fn check(&mut self, case: &dyn TestCase) -> Result<CheckResult, PointError> {
        self.check_cache.check(self.kernel, case)?.undamaged()
    }

    fn find(&mut self, case: &dyn TestCase, evidence: &Evidence) -> Result<Finding, PointError> {
        macro_rules! consider {
            ($finding:expr) => {
                if let Some(finding) = $finding {
                    return Ok(finding);
                }
            };
        }
        let (problem, tally) = (self.problem(), &evidence.tally);
        let hypotheses = Hypotheses::new(problem, case, &evidence.samples, self.options.accumulator(problem));
        // Zeros can hide a NaN that comes from a race, but they do not make its result right.
        let on_zeros = self.on_zeroed_scratch(case, tally)?;
        consider!(on_zeros.as_ref().filter(|after| after.misses == 0).map(|_| uninitialised()));
        consider!(self.instability(case)?);
        consider!(on_zeros.filter(|after| after.not_finite == 0).map(|_| uninitialised()));
        consider!(self.reading_of_c(case, tally)?);
        if tally.unwritten + tally.not_finite == 0 && !hypotheses.is_old_c() {
            consider!(hypotheses.epilogue());
            consider!(hypotheses.misread_operands());
        }
        let is_left_zero = self.options.zeroes_c && evidence.samples.iter().all(|miss| miss.actual == Value::ZERO);
        if tally.unwritten > 0 || is_left_zero || hypotheses.is_old_c() {
            let cause = memory_errors::index_overflow(problem);
            let cause = cause.as_deref().unwrap_or("the grid, a loop or a guard leaves them out");
            return Ok(Finding::new(Diagnosis::Unwritten, "elements of C are never written", cause));
        }
        if tally.not_finite > 0 {
            consider!(self.out_of_bounds_read(case, tally)?);
            let cause = match case.kind() {
                TestCaseKind::Range(_) => precision::NARROW_RANGE,
                _ => "an overflow, a division by zero, or a value that was never set",
            };
            return Ok(Finding::new(Diagnosis::NotFinite, "elements of C are NaN or infinite", cause));
        }
        let inexact = match (self.check(self.cases.exactness)?.wrong, self.cases.mirrored) {
            (None, Some(mirrored)) => self.check(mirrored)?.wrong,
            (wrong, _) => wrong,
        };
        let Some(inexact) = inexact else {
            consider!(self.wrong_scales_or_groups()?);
            consider!(self.lost_digits()?);
            consider!(self.lost_range(case, evidence)?);
            consider!(self.biased_rounding()?);
            consider!(hypotheses.scaled());
            // In a tiny product, a wrong index may meet the same signs as the right one.
            if self.options.tolerance.is_none() && !matches!(case.kind(), TestCaseKind::OneSign(_)) {
                consider!(self.wrong_index(evidence)?);
            }
            return Ok(self.imprecise_sums(case, tally).unwrap_or_else(|| self.unexplained()));
        };
        // Tested only if at least a quarter of the elements are wrong, since a few could match a hypothesis by chance.
        if tally.misses * 4 >= tally.checked {
            consider!(hypotheses.arrangement());
        }
        let at = inexact.first.map(|miss| miss.place).unwrap_or_default();
        self.check_cache.forget_loaded();
        consider!(TermProbe::new(self.kernel, problem, at).missing(&self.options.tile_sides)?);
        consider!(self.wrong_unpacking(at)?);
        consider!(hypotheses.scaled());
        // An out-of-bounds read usually shows as a NaN from the poison. Integers have no NaN, so they are tested here.
        if problem.output.is_integer() {
            consider!(self.out_of_bounds_read(case, tally)?);
        }
        consider!(TermProbe::new(self.kernel, problem, at).extra()?);
        consider!(self.wrong_index(evidence)?);
        Ok(self.unexplained())
    }

    fn wrong_unpacking(&mut self, at: Place) -> MaybeFinding {
        self.check_cache.forget_loaded();
        let problem = self.problem();
        CodeProbe(Experiment { kernel: self.kernel, problem, at }).wrong_unpacking()
    }

    /// For a kernel that passes the exactness check, which has scales of 1, two codes and the job's groups.
    fn wrong_scales_or_groups(&mut self) -> MaybeFinding {
        let (Some(probe), problem) = (self.cases.index, self.problem()) else { return Ok(None) };
        let Some(miss) = self.check(probe)?.wrong.and_then(|tally| tally.first) else { return Ok(None) };
        if let Some(finding) = self.wrong_unpacking(miss.place)? {
            return Ok(Some(finding));
        }
        // Sums in too narrow a type fail this probe too.
        if self.check(self.cases.one_sign)?.wrong.is_some() {
            return Ok(None);
        }
        let (of_scales, of_groups) = (
            "a scale or a zero point that is taken from the wrong place, or is decoded wrongly",
            "offsets that are kept from an earlier call, or a group that is empty or large",
        );
        Ok(Some(
            match problem.groups.is_some() && (!problem.is_quantized() || self.check(self.cases.job)?.wrong.is_none()) {
                true => Finding::new(
                    Diagnosis::WrongGroup,
                    "the result is right for the job's groups, and wrong for others",
                    of_groups,
                ),
                false => Finding::new(
                    Diagnosis::WrongScale,
                    "the result is right with scales of 1, and wrong with others",
                    of_scales,
                ),
            },
        ))
    }

    fn wrong_index(&mut self, evidence: &Evidence) -> MaybeFinding {
        // In the first row or column, many different index expressions give the same elements.
        let places = evidence.samples.iter().map(|miss| miss.place);
        let Some(at) = places.min_by_key(|at| (at.row == 0 || at.col == 0, at.row + at.col)) else { return Ok(None) };
        self.check_cache.forget_loaded();
        let problem = self.problem();
        DependenceProbe(Experiment { kernel: self.kernel, problem, at }).wrong_index()
    }

    fn unexplained(&self) -> Finding {
        let cause = memory_errors::index_overflow(self.problem());
        let cause =
            cause.as_deref().unwrap_or("unknown. --keep-failures DIR saves the matrices and a picture of the errors");
        Finding::new(Diagnosis::WrongValues, "the values are wrong in no known pattern", cause)
    }

    /// Tests whether the same inputs give different results. A correct kernel may round differently from run to run,
    /// but not on the exactness check's inputs.
    fn instability(&mut self, case: &dyn TestCase) -> MaybeFinding {
        if case.kind() != TestCaseKind::Job && self.check(self.cases.job)?.wrong.is_some() {
            return Ok(Some(wrong_after_right()));
        }
        let mut varies = self.check(case)?.wrong.is_none();
        let first = self.check(self.cases.exactness)?;
        for _ in 1..REPEATS {
            let next = self.check(self.cases.exactness)?;
            // Two right results may have different fingerprints, because +0 and -0 are both right.
            varies |= next.fingerprint != first.fingerprint && (next.wrong.is_some() || first.wrong.is_some());
        }
        Ok(varies.then(|| Finding::new(Diagnosis::Unstable, "the same inputs give different results", RACE)))
    }

    /// The tally of a call that finds zeros in shared memory and the workspace. None unless their poison may be the
    /// cause of NaNs that come every time.
    fn on_zeroed_scratch(
        &mut self,
        case: &dyn TestCase,
        before: &ErrorTally,
    ) -> Result<Option<ErrorTally>, PointError> {
        if before.not_finite == 0 {
            return Ok(None);
        }
        let on_zeros = self.check_cache.check_on(Scratch::Zeros, self.kernel, case)?.undamaged()?.wrong;
        let is_repeated = self.check(case)?.wrong.is_some_and(|again| again.not_finite > 0);
        Ok(is_repeated.then(|| on_zeros.unwrap_or_default()))
    }

    fn tally_after_call(&mut self, case: &dyn TestCase) -> Result<ErrorTally, PointError> {
        self.kernel.call(case.epilogue())?;
        let c = self.problem().storage(Role::C);
        ErrorTally::of(self.kernel.matrices(), &c, case)
    }

    fn reading_of_c(&mut self, case: &dyn TestCase, before: &ErrorTally) -> MaybeFinding {
        if case.epilogue().reads_c() || before.unwritten == before.misses {
            return Ok(None);
        }
        self.check_cache.load(self.kernel.matrices(), case)?;
        self.kernel.matrices().put(Role::C, Contents::Zeros)?;
        let after = self.tally_after_call(case)?;
        Ok((after.not_finite < before.not_finite || after.misses == 0 && before.unwritten == 0).then(|| {
            let cause = "`+=` or `beta * C` with no test for beta 0. If the kernel is meant to add into C, state `needs_zeroed_c: true`";
            Finding::new(Diagnosis::ReadsC, "the result depends on what C held before, although beta is 0", cause)
        }))
    }

    /// Tests for out-of-bounds reads: replaces the poison in the padding and slack of each input with zeros, and checks
    /// whether the result improves.
    fn out_of_bounds_read(&mut self, case: &dyn TestCase, before: &ErrorTally) -> MaybeFinding {
        for role in self.problem().input_tensors().map(|tensor| tensor.role) {
            let matrices = self.kernel.matrices();
            let storage = self.check_cache.problem.storage(role);
            let fill = |first, bytes: &mut [u8]| {
                case.fill(role, first, bytes);
                storage
                    .runs(first, bytes.len())
                    .filter(|(run, _)| run.is_padding)
                    .for_each(|(_, range)| bytes[range].fill(0));
            };
            self.check_cache.load(matrices, case)?;
            matrices.put(role, Contents::Experiment(&fill))?;
            matrices.zero_slack(role)?;
            let after = self.tally_after_call(case)?;
            if after.not_finite < before.not_finite || after.misses < before.misses {
                let cause = "a load with no bounds check, or one that ignores the leading dimension. Multiplying it by zero does not help";
                return Ok(Some(Finding::new(
                    Diagnosis::OutOfBounds,
                    format!("the result depends on memory outside {role}"),
                    cause,
                )));
            }
        }
        Ok(None)
    }
}
