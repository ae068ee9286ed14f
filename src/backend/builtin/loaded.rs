//! Loads a launch list in a worker and enqueues its launches. Every built-in kernel runs through this code.

use std::cell::Cell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::time::Instant;

use super::arguments::{Gap, LateValue};
use super::{Argument, LaunchList, Pointer};
use crate::backend::{GpuKernel, Kernel, Paths};
use crate::cuda::compile::Binaries;
use crate::cuda::driver::{Address, Buffer, Context, Function, LaunchChain, LaunchConfig, Module, TensorMap};
use crate::outcome::{KernelResources, PathReport, PathUse, PointError, Timer};
use crate::problem::LaunchArgs;

struct LoadedLaunches {
    context: &'static Context,
    list: LaunchList,
    /// One entry for each launch in the list.
    functions: Vec<(Function, KernelResources)>,
    buffers: Vec<Buffer>,
    forced_path: Option<usize>,
    prepare_ms: Cell<Option<f64>>,
}

impl LaunchList {
    pub fn load(&self, binaries: &Binaries, context: &'static Context) -> Result<impl GpuKernel + use<>, PointError> {
        let (mut modules, mut functions, mut buffers) = (HashMap::new(), Vec::new(), Vec::new());
        for (build, launch) in &self.launches {
            let module = match modules.entry(build) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(Module::load(binaries.get(*build)?)?),
            };
            let function = module.function(&launch.entry)?;
            let resources =
                function.reserve(LaunchConfig::linear(1, launch.threads).with_shared(launch.shared_bytes), context)?;
            functions.push((function, resources));
        }
        for wanted in &self.buffers {
            let buffer = Buffer::new(wanted.bytes.length())?;
            if wanted.starts_zeroed {
                context.zero_range((buffer.address, buffer.len))?;
            }
            buffers.push(buffer);
        }
        Ok(LoadedLaunches {
            context,
            list: self.clone(),
            functions,
            buffers,
            forced_path: None,
            prepare_ms: Cell::new(None),
        })
    }
}

impl LoadedLaunches {
    fn address(&self, pointer: Pointer, args: &LaunchArgs<Address>) -> Address {
        match pointer {
            Pointer::Null | Pointer::UnusedWithoutBeta => 0,
            Pointer::Tensor { role, offset } => args.tensors[role] + offset as Address,
            Pointer::Buffer { index, offset } => self.buffers[index].address + offset as Address,
        }
    }

    /// The bytes of an argument with its gaps filled in, for the launch that computes `tiles`.
    fn bytes(
        &self,
        argument: &Argument,
        args: &LaunchArgs<Address>,
        tiles: &Range<usize>,
    ) -> Result<Vec<u8>, PointError> {
        let fields = match *argument {
            Argument::Struct(ref fields) => fields,
            Argument::UnusedTensorMap => return Ok(TensorMap::unused().bytes().into()),
            Argument::TensorMap { at, storage, sides, rounds_to_tf32 } => {
                return Ok(TensorMap::new(self.address(at, args), &storage, sides, rounds_to_tf32)?.bytes().into());
            }
        };
        let mut all = fields.bytes.clone();
        for &Gap { offset, bytes, value } in &fields.gaps {
            let gap = &mut all[offset..][..bytes];
            let mut put = |number: u64| gap.copy_from_slice(&number.to_le_bytes()[..bytes]);
            match value {
                LateValue::Address(Pointer::UnusedWithoutBeta) if args.epilogue.reads_c() => {
                    return Err(PointError::Error(
                        "the kernel was planned for a beta of 0, and called with another".into(),
                    ));
                }
                LateValue::Address(pointer) => put(self.address(pointer, args)),
                LateValue::FirstTile => put(tiles.start as u64),
                LateValue::EndTile => put(tiles.end as u64),
                LateValue::ForcedPath => put(self.forced_path.map_or(u64::MAX, |path| path as u64)),
                LateValue::Alpha(dtype) => dtype.set(gap, 0, args.epilogue.alpha.into()),
                LateValue::Beta(dtype) => dtype.set(gap, 0, args.epilogue.beta.into()),
            }
        }
        Ok(all)
    }

    fn enqueue_range(&self, range: Range<usize>, args: &LaunchArgs<Address>) -> Result<(), PointError> {
        let chain = LaunchChain::new(self.context);
        for ((_, launch), (function, _)) in self.list.launches[range.clone()].iter().zip(&self.functions[range]) {
            let work = launch.work;
            for first in (0..work.tiles).step_by(work.tiles_per_launch) {
                let tiles = first..work.tiles.min(first + work.tiles_per_launch);
                let blocks = tiles.len().min(work.most_clusters) * work.blocks_per_cluster;
                let arguments = launch.arguments.iter().map(|argument| self.bytes(argument, args, &tiles));
                let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
                // A cluster launch takes longer to start than an ordinary launch, even if a cluster has only one block.
                let cluster = (work.blocks_per_cluster > 1).then_some([work.blocks_per_cluster as u32, 1, 1]);
                let config = LaunchConfig { cluster, ..LaunchConfig::linear(blocks, launch.threads) };
                let config = config.with_shared(launch.shared_bytes);
                chain.launch(function, config, &arguments.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
            }
        }
        Ok(())
    }
}

impl GpuKernel for LoadedLaunches {
    /// Only the first preparation is timed, because later ones may be queued behind a kernel that holds the stream.
    fn prepare(&self, args: &LaunchArgs<Address>) -> Result<(), PointError> {
        let enqueue = || self.enqueue_range(0..self.list.preparations, args);
        enqueue()?;
        if self.list.preparations > 0 && self.prepare_ms.get().is_none() {
            let start = self.context.wait().map(|()| Instant::now())?;
            enqueue().and_then(|()| self.context.wait())?;
            self.prepare_ms.set(Some(start.elapsed().as_secs_f64() * 1e3));
        }
        Ok(())
    }

    fn enqueue(&self, args: &LaunchArgs<Address>) -> Result<(), PointError> {
        self.enqueue_range(self.list.preparations..self.functions.len(), args)
    }

    fn fill_workspace(&self, byte: u8) -> Result<(), PointError> {
        let mut scratch = self.buffers.iter().zip(&self.list.buffers).filter(|(_, wanted)| !wanted.starts_zeroed);
        scratch.try_for_each(|(buffer, _)| self.context.fill_range((buffer.address, buffer.len), byte))
    }
}

impl Kernel for LoadedLaunches {
    fn timer(&self) -> Timer {
        Timer::Events
    }

    fn prepare_ms(&self) -> Option<f64> {
        self.prepare_ms.get()
    }

    fn resources(&self) -> Option<KernelResources> {
        Some(self.functions[self.list.products[0].main_launch].1)
    }

    fn paths(&mut self) -> Option<&mut dyn Paths> {
        self.list.path_counts.is_some().then_some(self)
    }
}

impl Paths for LoadedLaunches {
    fn take_report(&mut self) -> Result<PathReport, PointError> {
        let Some(Pointer::Buffer { index, .. }) = self.list.path_counts else { return Ok(PathReport::default()) };
        let (range, products) = ((self.buffers[index].address, self.buffers[index].len), &self.list.products);
        let counts: Vec<u64> = self.context.read(range)?;
        self.context.zero_range(range)?;
        let uses = products.iter().zip(&counts).filter(|(_, panels)| **panels > 0).map(|(product, &panels)| PathUse {
            kernel: product.kernel.clone(),
            tile: Some(product.tile),
            resources: self.functions[product.main_launch].1,
            panels,
        });
        let unprobed = (1..counts.len()).filter(|&path| counts[path] > 0).collect();
        Ok(PathReport { paths: uses.collect(), recomputed: counts[products.len()], unprobed })
    }

    fn force(&mut self, path: Option<usize>) {
        self.forced_path = path;
    }
}
