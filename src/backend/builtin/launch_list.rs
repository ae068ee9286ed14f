//! The launch list, which is the plan of a built-in kernel: its launches in order, and their workspace buffers.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Argument, Pointer, Product};
use crate::backend::launch_plan::{GpuProgram, Program};
use crate::backend::{KernelTraits, LaunchPlan};
use crate::cuda::compile::{Build, BuildId};
use crate::problem::{Bytes, Tile};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LaunchList {
    pub(super) buffers: Vec<WorkspaceBuffer>,
    pub(super) launches: Vec<(BuildId, Launch)>,
    /// So many of the first launches prepare the weights, and are no part of a call.
    pub(super) preparations: usize,
    /// Usually one product. `cuda-split` and `cuda-ozaki` have several, among which the device chooses in each call. The
    /// inputs of the probes lead to the first product, unless another path is forced.
    pub(super) products: Vec<AddedProduct>,
    /// With several products, a buffer of device counters: the number of calls that ran each product, followed by the
    /// number of recomputed elements.
    pub(super) path_counts: Option<Pointer>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct WorkspaceBuffer {
    name: String,
    pub bytes: Bytes,
    /// Whether it is zeroed, once, when it is allocated.
    pub starts_zeroed: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Launch {
    pub entry: String,
    pub threads: usize,
    pub shared_bytes: usize,
    pub work: Work,
    pub arguments: Vec<Argument>,
}

/// How a kernel's tiles are divided among launches and blocks. The kernel is launched until all tiles are covered.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Work {
    pub tiles: usize,
    pub tiles_per_launch: usize,
    /// The largest number of clusters in a grid. A persistent kernel may have fewer clusters than tiles.
    pub most_clusters: usize,
    pub blocks_per_cluster: usize,
}

impl Work {
    /// A single launch of `count` blocks.
    pub fn blocks(count: usize) -> Self {
        Self { tiles: count, tiles_per_launch: count, most_clusters: count, blocks_per_cluster: 1 }
    }
}

/// A product whose launches are in the list, with the kernel name and the tile that its result row reports.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct AddedProduct {
    pub kernel: String,
    pub tile: Tile,
    /// The index of the main kernel's launch in the list.
    pub main_launch: usize,
}

impl AddedProduct {
    /// Puts the name of its path in front of the kernel's.
    pub fn on_path(self, path: &str) -> Self {
        Self { kernel: format!("{path}, {}", self.kernel), ..self }
    }
}

#[derive(Default)]
pub(super) struct LaunchListBuilder {
    list: LaunchList,
    builds: Vec<(BuildId, Arc<Build>)>,
}

impl LaunchListBuilder {
    /// A pointer to the workspace buffer with this name. Requests for the same name share one buffer, which gets the
    /// largest of the requested sizes.
    pub fn buffer(&mut self, name: &str, bytes: Bytes) -> Pointer {
        self.add_buffer(name, bytes, false)
    }

    pub fn zeroed_buffer(&mut self, name: &str, bytes: Bytes) -> Pointer {
        self.add_buffer(name, bytes, true)
    }

    fn add_buffer(&mut self, name: &str, bytes: Bytes, starts_zeroed: bool) -> Pointer {
        let buffers = &mut self.list.buffers;
        let index = buffers.iter().position(|buffer| buffer.name == name).unwrap_or_else(|| {
            buffers.push(WorkspaceBuffer { name: name.into(), bytes, starts_zeroed });
            buffers.len() - 1
        });
        buffers[index].bytes = buffers[index].bytes.max(bytes);
        Pointer::Buffer { index, offset: 0 }
    }

    /// Adds a launch of a kernel in `build`. Returns the launch's index.
    pub fn launch(&mut self, mut build: Build, mut launch: Launch) -> usize {
        for argument in &mut launch.arguments {
            if let Argument::Struct(fields) = argument {
                build.assertions.extend(std::mem::take(&mut fields.assertions));
            }
        }
        let id = build.id();
        if self.builds.iter().all(|(known, _)| *known != id) {
            self.builds.push((id, Arc::new(build)));
        }
        self.list.launches.push((id, launch));
        self.list.launches.len() - 1
    }

    /// Adds a launch that comes before each call, and is not timed. No launch of the call may have been added.
    pub fn prepare(&mut self, build: Build, launch: Launch) {
        assert_eq!(self.launch(build, launch), self.list.preparations);
        self.list.preparations += 1;
    }

    /// `usual` is the product that `products[0]` was made from. The plan reports the name, the tile and the estimated
    /// time of that product, since the device has not yet chosen among the products.
    pub fn finish(self, usual: &Product, products: Vec<AddedProduct>, path_counts: Option<Pointer>) -> LaunchPlan {
        let builds: Vec<_> = self.builds.into_iter().map(|(_, build)| build).collect();
        let join = |hash, build: &Arc<Build>| xxh3_64_with_seed(&build.source_hash().to_le_bytes(), hash);
        let (kernel, tile) = (products[0].kernel.clone(), Some(products[0].tile));
        LaunchPlan {
            tile,
            source_hash: Some(builds.iter().fold(0, join)),
            builds,
            workspace: self.list.buffers.iter().map(|buffer| buffer.bytes).sum(),
            traits: KernelTraits { tile_sides: usual.kernel.tile[..2].into(), ..KernelTraits::default() },
            estimated_ns: usual.nanoseconds,
            ..LaunchPlan::new(
                kernel,
                Program::Gpu(GpuProgram::Builtin(LaunchList { products, path_counts, ..self.list })),
            )
        }
    }
}
