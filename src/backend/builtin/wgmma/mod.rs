//! `cuda-wgmma`: picks the configuration of the Hopper kernel, kernels/sm90/wgmma.cu, that its cost model expects to be
//! fastest.

mod choices;
mod coefficients;
mod config;
mod cost;
mod divisor;
pub mod fitting;
mod groups;
mod launch;
mod rules;
#[cfg(test)]
mod tests;
mod workload;

pub use launch::Persistent;

use super::cost_model::CALL_NS;
use super::{BuiltinKernel, KernelRequest, MainKernel, Product, TileScheduler};
use crate::problem::{Axis, Precision, axes};
use coefficients::FITTED;
use config::{Config, MOST_STAGES, Schedule};
use workload::Workload;

/// TMA's coordinates are 32-bit, and a tile may reach past the matrix.
const LARGEST_EXTENT: usize = (1 << 31) - 1024;

pub struct CudaWgmma;

/// What the `kernel` column says after `wgmma`.
fn details(config: &Config, task: &KernelRequest, stages: usize) -> String {
    let swap = if config.swaps_ab { " swap-AB" } else { "" };
    let resident = if config.resident > 1 { ", 2 resident" } else { "" };
    let schedule = match config.schedule {
        Schedule::WholeTiles | Schedule::SplitK(_) => String::new(),
        Schedule::ClusterSplitK(_) => format!(", cluster split-K {}", config.partition(&task.shape, task.gpu).parts),
        Schedule::StreamK(parts) => format!(", stream-K {parts}"),
    };
    let loader = match task.oriented(config.ordered(config.cp_async)) {
        [false, false] => "",
        [true, false] => ", cp.async A",
        [false, true] => ", cp.async B",
        [true, true] => ", cp.async A and B",
    };
    format!("{swap}, {stages} stages, cluster {}{resident}{loader}{schedule}", config.cluster)
}

impl BuiltinKernel for CudaWgmma {
    const NAME: &str = "cuda-wgmma";
    const PRECISIONS: &[Precision] =
        &[Precision::F16, Precision::Bf16, Precision::Tf32, Precision::E4m3, Precision::E5m2, Precision::I8];
    const PARAMETERS: &[&str] = &[
        "A_CP_ASYNC",
        "B_CP_ASYNC",
        "CLUSTER",
        "CLUSTER_PARTS",
        "PARTS",
        "RESIDENT",
        "STAGES",
        "STREAM_PARTS",
        "SWAP_AB",
    ];
    const AXES: &[&Axis] = axes::ALL;

    fn choose(task: KernelRequest) -> Result<Product, String> {
        let (shape, gpu) = (&task.shape, task.gpu);
        if gpu.capability != 90 {
            return Err("cuda-wgmma needs a Hopper GPU (sm_90)".into());
        }
        let too_large =
            || format!("{} takes m, n, k and the count of tiles up to {LARGEST_EXTENT}", task.variant.backend);
        if shape.extents().into_iter().any(|extent| extent > LARGEST_EXTENT) {
            return Err(too_large());
        }
        let estimate = |config| (config, Workload::of(&config, &task).nanoseconds(&FITTED) - CALL_NS);
        let fastest = choices::all(&task)?.into_iter().map(estimate).min_by(|a, b| a.1.total_cmp(&b.1));
        let (config, nanoseconds) = fastest.expect("there is a choice, or an error");
        let partition = config.partition(shape, gpu);
        if partition
            .tiles
            .max(config.most_tiles(shape))
            .saturating_mul(config.blocks_per_cluster(&partition))
            .max(partition.shared_stages)
            > LARGEST_EXTENT
        {
            return Err(too_large());
        }
        let stages = task.parameter("STAGES", 2..=MOST_STAGES)?.unwrap_or(config.default_stages(shape, gpu));
        let kernel = MainKernel {
            entry: "wgmma",
            details: details(&config, &task, stages),
            build: config.build(shape, stages),
            tile: config.tile(shape),
            threads: 128 * (1 + config.consumers()),
            shared_bytes: config.shared_bytes(shape, stages),
            scheduler: TileScheduler::Persistent(Persistent { config, partition }),
        };
        Ok(Product { staging: config.staging(shape), kernel, nanoseconds: Some(nanoseconds) })
    }
}
