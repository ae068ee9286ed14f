//! Diagnoses a kernel whose indexing is right, but which loses digits or range: in its inputs, its sums or its output.

use super::{Diagnoser, Evidence, Finding, MaybeFinding};
use crate::outcome::Diagnosis;
use crate::problem::{Precision, Role};
use crate::text::rounded;
use crate::verify::compare::{ErrorTally, Miss};
use crate::verify::subnormals;
use crate::verify::test_case::{TestCase, TestCaseKind};

pub const NARROW_RANGE: &str = "a type with a narrower range on the way, such as half for bf16 or float for double";

impl Diagnoser<'_, '_> {
    pub(super) fn lost_digits(&mut self) -> MaybeFinding {
        let (mut tensors, mut worst, problem) = (Vec::new(), 0f64, self.problem());
        for probe in self.cases.precision.clone() {
            if let (Some(tally), TestCaseKind::Precision(role)) = (self.check(probe)?.wrong, probe.kind()) {
                tensors.push(role);
                // The probe's values all have the same exponent.
                let unit = |miss: Miss| miss.expected.value.re.abs().log2().floor().exp2();
                worst = worst.max(tally.first.map_or(0.0, |miss| tally.max_abs / unit(miss)));
            }
        }
        let name = |role: &Role| if *role == Role::Bias { "the bias".into() } else { role.to_string() };
        let operands: Vec<String> = tensors.iter().map(name).collect();
        Ok(tensors.first().filter(|_| worst < 1.0).map(|&first| {
            let dtype = problem.storage(first).dtype;
            let precision = if Role::MATRICES.contains(&first) { problem.precision.name() } else { dtype.name() };
            let digits = dtype.digits();
            let bits = (-worst.log2()).round();
            let what = format!(
                "{} reach{} the result with about {bits} bits, where {precision} has {digits}",
                operands.join(" and "),
                if operands.len() == 1 { "es" } else { "" }
            );
            Finding::new(
                Diagnosis::LowPrecision,
                what,
                "a narrower type on the way, such as tf32 or half in tensor cores",
            )
        }))
    }

    /// Explains a failed range probe, or a job whose inputs are subnormal for a kernel that flushes them.
    pub(super) fn lost_range(&mut self, case: &dyn TestCase, evidence: &Evidence) -> MaybeFinding {
        let (problem, finding) = (self.problem(), |what, cause| Finding::new(Diagnosis::LowPrecision, what, cause));
        if let TestCaseKind::Range(role) = case.kind() {
            let what = match role {
                Role::A | Role::B => {
                    format!("values at the ends of the range of {} are changed", problem.precision.input())
                }
                _ => format!("very large or very small values of {role} are changed"),
            };
            return Ok(Some(finding(what, NARROW_RANGE)));
        }
        let allowance = subnormals::flush_allowance(problem, case);
        let is_flushed = evidence.samples.iter().all(|miss| miss.is_within(allowance))
            && subnormals::is_flushing(self.kernel, self.check_cache, &self.cases.range)?;
        let what = "subnormal numbers are flushed to zero, and these inputs depend on them".to_owned();
        Ok(is_flushed.then(|| finding(what, "--use_fast_math, -ftz=true, or a conversion by hand")))
    }

    /// Tests whether exact sums end on the farther of their two neighbours in C's type, always in one direction.
    pub(super) fn biased_rounding(&mut self) -> MaybeFinding {
        let (problem, probe) = (self.problem(), self.cases.one_sign);
        let Some(tally) = self.check(probe)?.wrong.filter(|_| problem.output.bits() == 16) else { return Ok(None) };
        let samples = Evidence::gather(self.kernel.matrices(), problem, probe, tally, &[])?.samples;
        // In units of the last place, and positive away from zero.
        let error = |Miss { expected, actual, .. }: &Miss| {
            let unit = 2.0 * problem.output.roundoff() * expected.value.re.abs().log2().floor().exp2();
            (actual.re.abs() - expected.value.re.abs()) / unit
        };
        let directions = [(-1.0, "cut toward zero"), (1.0, "rounded away from zero")];
        let is_followed = |sign: f64| samples.iter().all(|miss| error(miss) * sign > 0.0 && error(miss).abs() < 1.0);
        Ok(directions.into_iter().find(|&(sign, _)| is_followed(sign)).map(|(_, way)| {
            let cause = format!("a conversion to {} by a shift or a mask, or in another rounding mode", problem.output);
            Finding::new(Diagnosis::LowPrecision, format!("C is {way}, and not rounded to nearest"), cause)
        }))
    }

    /// Attributes the error to rounding in the accumulation, if its size allows that. Call this only after the probes
    /// have shown that indexing and input precision are right.
    pub(super) fn imprecise_sums(&self, case: &dyn TestCase, tally: &ErrorTally) -> Option<Finding> {
        let error = tally.norms(self.problem().outputs()).rel_l2;
        let may_declare = self.problem().precision == Precision::F16 || self.problem().precision.is_fp8();
        let advice = if may_declare { ". If they are meant to be f16, state `accumulate: f16`" } else { "" };
        if let TestCaseKind::OneSign(_) = case.kind() {
            let what = format!("sums of one sign have a relative error of {}", rounded(error, 2));
            let cause = format!("a part of the sum that is estimated, or sums in too narrow a type{advice}");
            return Some(Finding::new(Diagnosis::LowPrecision, what, cause));
        }
        if let TestCaseKind::Index(_) = case.kind() {
            let what = format!("sums that are exact in f32 have a relative error of {}", rounded(error, 2));
            return Some(Finding::new(
                Diagnosis::LowPrecision,
                what,
                format!("partial sums in too narrow a type{advice}"),
            ));
        }
        let what = format!("the probes pass, but the relative error is {}", rounded(error, 2));
        (case.kind() == TestCaseKind::Job && error < 0.7 && (tally.misses * 100 >= tally.checked || error < 0.01)).then(
            || match self.options.tolerance {
                Some(tolerance) => Finding::new(
                    Diagnosis::WrongValues,
                    what,
                    format!("the job's tolerance ({tolerance}) is tighter than the kernel's rounding"),
                ),
                None => Finding::new(Diagnosis::LowPrecision, what, format!("sums in too narrow a type{advice}")),
            },
        )
    }
}
