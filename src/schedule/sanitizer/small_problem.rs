//! Shrinks a row's problem to a size at which the sanitizer is quick.

use crate::backend::{LaunchPlan, PlanRequest, plan_point};
use crate::device::Device;
use crate::outcome::PointError;
use crate::problem::{Problem, Size};
use crate::schedule::{RowKey, Sweep};

/// The steps by which m and n are shrunk, in the order in which they are tried. k has twice the step, so that a deep
/// pipeline still wraps around.
const STEPS: [usize; 5] = [256, 512, 768, 1024, 1280];

/// Keeps the remainder of `extent`, so that a tile which divides the step stays ragged or aligned.
fn shrunk(extent: usize, step: usize) -> usize {
    extent.min(step + extent % step)
}

/// The problem of one call, with default inputs, and its plan.
pub struct Planned {
    pub problem: Problem,
    pub plan: LaunchPlan,
}

pub struct SmallProblems<'a> {
    pub sweep: &'a Sweep,
    pub key: RowKey,
    pub device: &'a Device,
    /// The plan with which the row has run.
    pub own: &'a LaunchPlan,
}

impl SmallProblems<'_> {
    fn called(&self) -> Problem {
        self.own.problem_of_a_call(self.sweep.problem(self.key.point))
    }

    fn at(&self, size: Size) -> Result<Planned, PointError> {
        let (called, variant) = (self.called(), self.sweep.variant_of(self.key));
        let Problem { inputs, seed, .. } = called.plain();
        let problem = Problem { size, batch: called.batch.min(2), inputs, seed, in_place: false, ..called };
        let request = PlanRequest { problem: &problem, variant: &variant, device: self.device, limit: None };
        plan_point(self.sweep.backend(self.key.point), request).map(|plan| Planned { problem, plan })
    }

    pub fn at_own_size(&self) -> Result<Planned, PointError> {
        self.at(self.called().size)
    }

    /// The smallest problem that has the row's builds. Otherwise, as when sizes are macros, the smallest that the backend
    /// takes.
    pub fn smallest(&self) -> Result<Planned, PointError> {
        let Size { m, n, k } = self.called().size;
        let stated_rows = self.called().groups.and_then(|groups| groups.rows());
        let sizes =
            STEPS.map(|step| Size::new(stated_rows.unwrap_or(shrunk(m, step)), shrunk(n, step), shrunk(k, 2 * step)));
        let planned = sizes.into_iter().filter_map(|size| self.at(size).ok());
        planned.min_by_key(|it| it.plan.builds != self.own.builds).map_or_else(|| self.at_own_size(), Ok)
    }
}
