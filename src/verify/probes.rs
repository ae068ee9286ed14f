//! The probes of a problem, and when each of them runs.

use super::exactness_probe::ExactnessProbe;
use super::index_probe::IndexProbe;
use super::one_sign_probe::OneSignProbe;
use super::precision_probe::PrecisionProbe;
use super::test_case::TestCase;
use super::verifier::VerifyOptions;
use crate::problem::random::Key;
use crate::problem::{Problem, Role};

pub struct Probes<'a> {
    pub exactness: ExactnessProbe<'a>,
    mirrored: Option<ExactnessProbe<'a>>,
    index: Option<IndexProbe<'a>>,
    precision: Vec<PrecisionProbe<'a>>,
    range: Vec<PrecisionProbe<'a>>,
    one_sign: OneSignProbe<'a>,
}

impl<'a> Probes<'a> {
    pub fn new(problem: &'a Problem, options: &VerifyOptions) -> Self {
        // Integers of 4 bits have no digits or range to lose. The index probe has all their codes.
        let has_digits = |role: &Role| match role {
            Role::B => problem.weights.is_none(),
            Role::ZeroB | Role::Offsets => false,
            _ => true,
        };
        let precise = problem.input_tensors().map(|tensor| tensor.role).filter(has_digits);
        let ranged =
            problem.input_tensors().map(|tensor| tensor.role).filter(|role| has_digits(role) && *role != Role::Bias);
        Self {
            exactness: ExactnessProbe::new(problem),
            mirrored: problem.fusion.has_activation().then(|| ExactnessProbe::mirrored(problem)),
            index: IndexProbe::new(problem, options),
            precision: precise.map(|full| PrecisionProbe::new(problem, full)).collect(),
            range: ranged.map(|full| PrecisionProbe::of_range(problem, full)).collect(),
            one_sign: OneSignProbe::new(problem, options),
        }
    }

    /// Makes the probes anew that depend on the options.
    pub fn set_options(&mut self, problem: &'a Problem, options: &VerifyOptions) {
        (self.one_sign, self.index) = (OneSignProbe::new(problem, options), IndexProbe::new(problem, options));
    }

    pub fn with<'c>(&'c self, job: &'c dyn TestCase) -> TestCases<'c> {
        let [precision, range] =
            [&self.precision, &self.range].map(|probes| probes.iter().map(|probe| probe as &dyn TestCase).collect());
        let mirrored = self.mirrored.as_ref().map(|probe| probe as &dyn TestCase);
        let index = self.index.as_ref().map(|probe| probe as &dyn TestCase);
        TestCases { job, exactness: &self.exactness, mirrored, index, precision, range, one_sign: &self.one_sign }
    }
}

#[derive(Clone)]
pub struct TestCases<'a> {
    pub job: &'a dyn TestCase,
    pub exactness: &'a dyn TestCase,
    /// Only with an activation.
    pub mirrored: Option<&'a dyn TestCase>,
    /// Only with scales or groups.
    pub index: Option<&'a dyn TestCase>,
    /// One for each operand, bias and tensor of scales.
    pub precision: Vec<&'a dyn TestCase>,
    pub range: Vec<&'a dyn TestCase>,
    pub one_sign: &'a dyn TestCase,
}

impl<'a> TestCases<'a> {
    pub fn before_timing(&self) -> Vec<&'a dyn TestCase> {
        [self.exactness].into_iter().chain(self.mirrored).chain(self.index).chain(self.precision.clone()).collect()
    }

    /// Among the timed calls, any probe may come.
    pub fn draw_probe(&self, key: Key) -> &'a dyn TestCase {
        let all = [self.before_timing(), self.after_timing()].concat();
        all[key.below(all.len())]
    }

    /// These also have full mantissas and exact sums, so they expose a kernel that has turned sloppy since the others.
    pub fn after_timing(&self) -> Vec<&'a dyn TestCase> {
        [&self.range[..], &[self.one_sign]].concat()
    }
}
