//! Descriptions of the devices and CUDA libraries of a machine: plain data, gathered once.

mod architecture;
mod guards;
mod least_time;
mod libraries;
mod peak_rate;

use serde::{Deserialize, Serialize};

use crate::problem::Bytes;

pub use architecture::{Architecture, UnitRates};
pub use guards::Guards;
pub use libraries::{HEADERS_BEYOND_RUNTIME, Libraries, Library, LibraryInfo, Missing, Python, pip_install};

/// The CPU, with all its cores, or one GPU.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Device {
    pub model: String,
    pub memory: Bytes,
    pub gpu: Option<Gpu>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Gpu {
    /// `GPU-...` or `MIG-...`, as `CUDA_VISIBLE_DEVICES` takes it.
    pub uuid: String,
    /// The compute capability times ten: 90 for 9.0.
    pub capability: u32,
    /// Set if `--arch` has replaced `capability`.
    pub own_capability: Option<u32>,
    pub multiprocessors: usize,
    pub clock_mhz: f64,
    pub memory_gb_per_s: f64,
    pub l2: Bytes,
    /// The free memory. It is queried only on request, because the query needs a CUDA context.
    pub free: Option<Bytes>,
    pub memory_kind: MemoryKind,
    pub limits: Limits,
    /// The strongest guards to try.
    pub guards: Guards,
    /// Whether the Multi-Process Service runs this GPU's contexts, so that a fault reaches its other clients.
    pub is_under_mps: bool,
}

/// Whether Linux also uses a GPU's memory, for its page cache.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub enum MemoryKind {
    #[default]
    Dedicated,
    /// The GPU uses the host's memory, as on a GB10.
    Integrated,
    /// The GPU's memory is this NUMA node of the host, as on a GH200.
    NumaNode(usize),
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Limits {
    pub threads_per_block: usize,
    pub block: [usize; 3],
    pub grid: [usize; 3],
    pub shared_per_block: usize,
    pub registers_per_block: usize,
    /// The most bytes of L2 that can be set aside for lines that persist.
    pub persisting_l2: usize,
}

impl Limits {
    /// The error says why a block cannot have `needed` bytes of shared memory, static and dynamic together.
    pub fn check_shared(&self, needed: usize) -> Result<(), String> {
        let most = self.shared_per_block;
        if needed > most {
            return Err(format!("needs {needed} bytes of shared memory per block; this device allows {most}"));
        }
        Ok(())
    }
}

impl Device {
    /// A GPU with the limits of an architecture and the size and clocks of an H100, for planning points on a machine that has no GPU.
    pub fn typical_gpu(capability: u32) -> Self {
        let limits = Limits {
            threads_per_block: 1024,
            block: [1024, 1024, 64],
            grid: [i32::MAX as usize, 65_535, 65_535],
            shared_per_block: Architecture::nearest(capability).shared_per_block(),
            registers_per_block: 65_536,
            persisting_l2: 0,
        };
        let gpu = Gpu {
            capability,
            multiprocessors: 132,
            clock_mhz: 1980.0,
            memory_gb_per_s: 3352.32,
            l2: Bytes::mib(50),
            limits,
            ..Gpu::default()
        };
        Self { model: format!("sm_{capability}"), memory: Bytes(u128::MAX), gpu: Some(gpu) }
    }

    /// A device that represents several GPUs working on one product. It has their models, their UUIDs and their total
    /// memory, but no clock or peak rates.
    pub fn joined(members: &[Self]) -> Self {
        let join = |name: fn(&Self) -> &str| members.iter().map(name).collect::<Vec<_>>().join(" + ");
        let gpu = Gpu { uuid: join(|device| device.gpu.as_ref().map_or("", |gpu| &gpu.uuid)), ..Gpu::default() };
        Self { model: join(|device| &device.model), memory: members.iter().map(|it| it.memory).sum(), gpu: Some(gpu) }
    }

    /// The memory that a point can count on, after an allowance for the driver and a CUDA context.
    pub fn usable_memory(&self) -> Bytes {
        Bytes(self.memory.0 - Bytes::mib(1024).0.min(self.memory.0 / 4))
    }
}

#[derive(Clone, Debug)]
pub struct Machine {
    pub host: String,
    /// The CPU. Its `memory` is the amount available to this run, not the amount installed.
    pub cpu: Device,
    pub threads: usize,
    pub gpus: Vec<Device>,
    pub libraries: Libraries,
}

impl Machine {
    /// The first reason why the libraries in `needs` cannot be used on this machine: a missing library, or no GPU.
    pub fn lack(&self, needs: &[Library]) -> Option<Missing> {
        let no_gpu = || {
            (needs.contains(&Library::Driver) && self.gpus.is_empty())
                .then(|| Missing::new("no GPU", "See `runner devices`"))
        };
        needs.iter().find_map(|&library| self.libraries.get(library).as_ref().err().cloned()).or_else(no_gpu)
    }
}
