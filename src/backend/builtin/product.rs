//! One product as launches: repacking its operands, the main kernel, and the split-K reduction.

use super::launch_list::AddedProduct;
use super::weights::Packing;
use super::wgmma::Persistent;
use super::{
    KernelEpilogue, KernelRequest, Launch, LaunchListBuilder, Pointer, Shape, grid_launch, repack, split_k_reduce,
};
use crate::cuda::compile::Build;
use crate::problem::{Bytes, Role, Storage};

pub struct Product {
    pub staging: Staging,
    pub kernel: MainKernel,
    /// The cost model's estimate. None for a kernel that is not meant to be fast.
    pub nanoseconds: Option<f64>,
}

/// The launches around the main kernel: repacking before it, and the split-K reduction after it.
#[derive(Clone, Copy)]
pub struct Staging {
    /// The layout of each operand after repacking, or None if the operand is not repacked.
    pub packed: [Option<Storage>; 2],
    pub k_per_split: usize,
    pub weights: Option<Packing>,
}

impl Staging {
    pub fn none(shape: &Shape) -> Self {
        Self { packed: [None; 2], k_per_split: shape.extents()[2], weights: None }
    }

    /// The split-K factor: the number of ranges that k is cut into.
    pub fn splits(&self, shape: &Shape) -> usize {
        shape.extents()[2].div_ceil(self.k_per_split)
    }

    /// The shape that the main kernel sees. It has the repacked operands and, with split-K, partial sums in place of C.
    pub fn inner(&self, shape: &Shape) -> Shape {
        let splits = self.splits(shape);
        let c = if splits > 1 { split_k_reduce::storage(shape, splits) } else { shape.c };
        Shape {
            sides: [0, 1].map(|i| self.packed[i].unwrap_or(shape.sides[i])),
            c,
            reads_c: shape.reads_c && splits == 1,
            ..*shape
        }
    }
}

pub struct MainKernel {
    /// The name of the `__global__` function.
    pub entry: &'static str,
    /// What the `kernel` column says after the function's name.
    pub details: String,
    pub build: Build,
    /// BM, BN and BK.
    pub tile: [usize; 3],
    pub threads: usize,
    pub shared_bytes: usize,
    pub scheduler: TileScheduler,
}

#[derive(Clone, Copy)]
pub enum TileScheduler {
    /// One block for each tile.
    Grid,
    /// One block for each multiprocessor. Each block computes one tile after another.
    Persistent(Persistent),
}

/// The addresses of a kernel's two operands and of C.
#[derive(Clone, Copy)]
pub struct Operands {
    pub sides: [Pointer; 2],
    pub c: Pointer,
}

impl Product {
    /// Adds the product's launches and buffers to `list`. An error names the device limit that the kernel exceeds.
    pub fn add_to(
        &self,
        list: &mut LaunchListBuilder,
        mut task: KernelRequest,
        operands: Operands,
        epilogue: KernelEpilogue,
    ) -> Result<AddedProduct, String> {
        self.check_limits(task)?;
        let (Self { staging, kernel, .. }, shape) = (self, task.shape);
        let (splits, mut inner, mut label) = (staging.splits(&shape), operands, String::new());
        if let Some(packing) = staging.weights {
            [inner.sides[shape.side_of(Role::B)], task.shape.form.weight_factors] =
                packing.add_preparation(list, &shape);
        }
        for (i, name) in ["packed rows", "packed columns"].into_iter().enumerate() {
            if let Some(packed) = staging.packed[i] {
                inner.sides[i] = list.buffer(name, packed.bytes());
                repack::add_launch(list, (operands.sides[i], shape.sides[i]), (inner.sides[i], packed));
                label += "repack, ";
            }
        }
        label = label + kernel.entry + &kernel.details;
        let main_launch = if splits > 1 {
            inner.c = list.buffer("partial sums", split_k_reduce::storage(&shape, splits).bytes());
            let main_launch = self.add_main_kernel(list, task, inner, epilogue.before_reduction());
            split_k_reduce::add_reduction(list, task, splits, inner.c, operands, epilogue);
            label += &format!(", split-K {splits}");
            main_launch
        } else {
            self.add_main_kernel(list, task, inner, epilogue)
        };
        Ok(AddedProduct { kernel: label, tile: task.shown(kernel.tile), main_launch })
    }

    fn add_main_kernel(
        &self,
        list: &mut LaunchListBuilder,
        task: KernelRequest,
        operands: Operands,
        epilogue: KernelEpilogue,
    ) -> usize {
        let MainKernel { entry, ref build, tile, threads, shared_bytes, scheduler, .. } = self.kernel;
        let (shape, k_per_split) = (&self.staging.inner(&task.shape), self.staging.k_per_split);
        let (work, arguments) = match scheduler {
            TileScheduler::Grid => {
                (grid_launch::work(shape, tile, task.gpu), vec![grid_launch::argument(shape, operands, k_per_split)])
            }
            TileScheduler::Persistent(it) => (it.work(shape), it.arguments(list, shape, operands)),
        };
        let build = self.staging.weights.map_or(build.clone(), |packing| packing.define(build.clone(), shape));
        epilogue.launch(list, shape, build, Launch { entry: entry.into(), threads, shared_bytes, work, arguments })
    }

    fn check_limits(&self, task: KernelRequest) -> Result<(), String> {
        let (kernel, limits, tile) = (&self.kernel, task.gpu.limits, task.shown(self.kernel.tile));
        if kernel.threads > limits.threads_per_block {
            let (threads, most) = (kernel.threads, limits.threads_per_block);
            let side = (most * (kernel.tile[0] * kernel.tile[1] / threads)).isqrt();
            return Err(format!(
                "tile {tile} needs {threads} threads per block; this device allows {most}. Use {side} or less"
            ));
        }
        if kernel.shared_bytes > limits.shared_per_block {
            let [needed, most] = [kernel.shared_bytes, limits.shared_per_block].map(Bytes::from);
            return Err(format!(
                "tile {tile} needs {needed} of shared memory per block; this device allows {most}. Use a smaller tile"
            ));
        }
        Ok(())
    }
}
