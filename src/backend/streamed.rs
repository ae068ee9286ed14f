//! `streamed`: chooses the panels in which a product, or one device's share of it, is streamed through device memory.
//! Works with any backend.

use super::{Backend, LaunchPlan, PlanRequest, plan_point};
use crate::outcome::PointError;
use crate::problem::{Bytes, Paneling, Window, even_side};

/// The panel side lengths that are tried. Larger panels are no faster, and leave less memory for resident panels of B.
const SIDES: [usize; 20] =
    [16384, 12288, 8192, 6144, 4096, 3072, 2048, 1536, 1024, 768, 512, 384, 256, 128, 64, 32, 16, 8, 4, 1];

/// The most panels of B that stay on the device. Each reserves 16 GiB of virtual addresses for its guard regions.
const MOST_RESIDENT: usize = 32;

/// Rough times: the fixed overhead of one panel, and the time to generate and upload one byte.
const PANEL_NS: f64 = 100e3;
const BYTE_NS: f64 = 0.04;

/// The plan for panels of this shape. As many panels of B stay on the device as its memory allows.
fn with_panel(
    backend: &dyn Backend,
    request: PlanRequest,
    share: Window,
    panel: [usize; 3],
) -> Result<LaunchPlan, PointError> {
    if !request.problem.is_blas() {
        return Err(PointError::Skip("a product with an epilogue, scales or groups is not cut into panels".into()));
    }
    let (problem, one, room) = (request.problem, request.problem.cut(panel), request.room());
    let mut paneling = Paneling { share, panel, resident: 1 };
    let [batches, _, cols] = paneling.counts();
    paneling.resident = batches.saturating_mul(cols).min(2);
    // The backend plans a single panel, within the memory that the other panel buffers leave.
    let limit = Some(room + LaunchPlan::tensor_memory(&one) - paneling.bytes(problem));
    let plan = plan_point(backend, PlanRequest { problem: &one, limit, ..request })?;
    let fits = |&resident: &usize| Paneling { resident, ..paneling }.bytes(problem) + plan.workspace <= room;
    paneling.resident =
        (paneling.resident..=cols.min(MOST_RESIDENT)).take_while(fits).last().unwrap_or(paneling.resident);
    Ok(LaunchPlan { paneling: Some(paneling), ..plan })
}

/// Plans the device's whole share of the product as one panel, even if that panel does not fit in memory.
pub fn in_one_panel(backend: &dyn Backend, request: PlanRequest, share: Window) -> Result<LaunchPlan, PointError> {
    with_panel(backend, request, share, share.extents)
}

/// Plans the device's share with the panel shape that is expected to be fastest, among the shapes that fit in memory.
pub fn in_panels(backend: &dyn Backend, request: PlanRequest, share: Window) -> Result<LaunchPlan, PointError> {
    let (problem, room, [batch, m, n]) = (request.problem, request.room(), share.extents);
    let whole_matrices = (0..=batch.ilog2()).map(|halvings| [batch.div_ceil(1 << halvings), m, n]);
    let panels = whole_matrices.chain(SIDES.map(|side| [1, even_side(m, side), even_side(n, side)]));
    let plans: Vec<_> = panels.map(|panel| with_panel(backend, request, share, panel)).collect();
    let cost = |plan: &LaunchPlan| {
        let (count, uploaded) = plan.paneling.map_or((1, Bytes(0)), |it| (it.count(), it.uploaded(problem)));
        count as f64 * (PANEL_NS + plan.estimated_ns.unwrap_or(0.0)) + uploaded.0 as f64 * BYTE_NS
    };
    let fitting = plans.iter().flatten().filter(|plan| plan.memory(problem) <= room);
    if let Some(best) = fitting.min_by(|a, b| cost(a).total_cmp(&cost(b))) {
        return Ok(best.clone());
    }
    match plans.iter().flatten().map(|plan| plan.memory(problem)).min() {
        Some(least) => Err(PointError::Skip(format!(
            "needs {least} of the device's memory in its smallest panels, which have all k terms; {room} can be used"
        ))),
        None => plans[0].clone(),
    }
}
