//! What examples/fit_cost_model needs of `cuda-wgmma`: its choices for a problem, each as a variant that a job can
//! state.

pub use super::coefficients::{Coefficients, FITTED};
pub use super::workload::Workload;

use super::choices;
use super::config::{Config, Schedule};
use crate::backend::PlanRequest;
use crate::backend::builtin::{KernelRequest, f16_split};
use crate::problem::{Params, Precision, Variant};

pub struct Choice {
    /// States the tile and every parameter but `STAGES`, so it leaves nothing to the cost model.
    pub variant: Variant,
    /// Equal for choices that differ only in the width of their tile, or in the number of their parts.
    pub family: String,
    pub workload: Workload,
    /// The estimated time of the launches that `cuda-split` adds.
    pub other_ns: f64,
}

fn choice(config: Config, task: &KernelRequest, other_ns: f64) -> Choice {
    let (schedule, parts) = match config.schedule {
        Schedule::WholeTiles => ("PARTS", 1),
        Schedule::SplitK(parts) => ("PARTS", parts),
        Schedule::ClusterSplitK(parts) => ("CLUSTER_PARTS", parts),
        Schedule::StreamK(parts) => ("STREAM_PARTS", parts),
    };
    let Config { block, swaps_ab, cluster, resident, cp_async, .. } = config;
    let [a, b] = task.oriented(config.ordered(cp_async)).map(usize::from);
    let params = [
        ("SWAP_AB", swaps_ab.into()),
        ("CLUSTER", cluster),
        ("RESIDENT", resident),
        ("A_CP_ASYNC", a),
        ("B_CP_ASYNC", b),
        (schedule, parts),
    ];
    // `cuda-split` has no swap-AB.
    let params = params.iter().filter(|(name, _)| *name != "SWAP_AB" || task.shape.halves.is_none());
    let params = Params(params.map(|(name, value)| (name.to_string(), value.to_string())).collect());
    Choice {
        variant: Variant { tile: Some(task.shown(config.tile(&task.shape))), params, ..task.variant.clone() },
        family: format!("{} {swaps_ab} {cluster} {resident} {cp_async:?} {schedule} {}", block[0], parts > 1),
        workload: Workload::of(&config, task),
        other_ns,
    }
}

/// All the choices that the request's variant leaves open. In f32 they are those of `cuda-split`, for its f16 product.
pub fn choices(request: PlanRequest) -> Result<Vec<Choice>, String> {
    let (mut task, mut other_ns) = (KernelRequest::new(request, &request.variant.backend, &Precision::ALL)?, 0.0);
    if task.shape.precision == Precision::F32 {
        other_ns = f16_split::nanoseconds(&task);
        task.shape = f16_split::product_of_halves(&task.shape, Precision::F16);
    }
    Ok(choices::all(&task)?.into_iter().map(|config| choice(config, &task, other_ns)).collect())
}
