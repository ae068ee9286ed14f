//! Descriptions of the devices and CUDA libraries of a machine: plain data, gathered once.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::gemm::{Bytes, Precision};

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
    pub multiprocessors: usize,
    pub clock_mhz: f64,
    pub memory_gb_per_s: f64,
    pub l2: Bytes,
    /// Known only where it was asked for, since it takes a context.
    pub free: Option<Bytes>,
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Limits {
    pub threads_per_block: usize,
    pub block: [usize; 3],
    pub grid: [usize; 3],
    pub shared_per_block: usize,
    pub registers_per_block: usize,
}

impl Device {
    /// A stand-in with the launch limits that current GPUs have, for judging points where there is none.
    pub fn typical_gpu(capability: u32) -> Self {
        let limits = Limits {
            threads_per_block: 1024,
            block: [1024, 1024, 64],
            grid: [i32::MAX as usize, 65_535, 65_535],
            shared_per_block: 227 << 10,
            registers_per_block: 65_536,
        };
        let gpu = Gpu { capability, multiprocessors: 132, limits, ..Gpu::default() };
        Self { model: format!("sm_{capability}"), memory: Bytes(u128::MAX), gpu: Some(gpu) }
    }
    /// One device that stands for several that work together. It has their models and UUIDs, and no rates.
    pub fn team(members: &[Self]) -> Self {
        let joined = |name: fn(&Self) -> &str| members.iter().map(name).collect::<Vec<_>>().join(" + ");
        let gpu = Gpu { uuid: joined(|device| device.gpu.as_ref().map_or("", |gpu| &gpu.uuid)), ..Gpu::default() };
        Self { model: joined(|device| &device.model), memory: members.iter().map(|it| it.memory).sum(), gpu: Some(gpu) }
    }

    /// What a point can count on: the driver and a context take some of a GPU's memory.
    pub fn usable_memory(&self) -> Bytes {
        Bytes(self.memory.0 - Bytes::mib(1024).0.min(self.memory.0 / 4))
    }

    /// Their speeds in one unit: by peak rates if all are known, and otherwise by multiprocessors and clock.
    pub fn speeds<'a>(devices: impl Iterator<Item = &'a Self> + Clone, precision: Precision) -> Vec<f64> {
        let rough = |device: &Self| device.gpu.as_ref().map_or(0.0, |gpu| gpu.multiprocessors as f64 * gpu.clock_mhz);
        let peaks: Option<Vec<f64>> = devices.clone().map(|device| device.peak_gflops(precision)).collect();
        peaks.unwrap_or_else(|| devices.map(rough).collect()).into_iter().map(|speed| speed.max(1e-9)).collect()
    }

    /// The rate of the fastest unit for `precision` at the highest clock, for architectures whose rates are known.
    pub fn peak_gflops(&self, precision: Precision) -> Option<f64> {
        let gpu = self.gpu.as_ref()?;
        // Dense operations per multiprocessor and cycle. GeForce cards halve tensor-core rates with f32 sums.
        let half = if self.model.contains("GeForce") { 2 } else { 1 };
        let [f64, f32, tf32, f16, bf16, fp8, i8] = match gpu.capability {
            70 => [64, 128, 0, 1024, 0, 0, 0],
            75 => [4, 128, 0, 1024 / half, 0, 0, 2048],
            80 => [128, 128, 1024, 2048, 2048, 0, 4096],
            86 => [4, 256, 512 / half, 1024 / half, 1024 / half, 0, 2048],
            89 => [4, 256, 512 / half, 1024 / half, 1024 / half, 2048 / half, 2048],
            90 => [256, 256, 2048, 4096, 4096, 8192, 8192],
            _ => return None,
        };
        let rate = match precision {
            Precision::F64 | Precision::Cf64 => f64,
            Precision::F32 | Precision::Cf32 => f32,
            Precision::Tf32 => tf32,
            Precision::F16 => f16,
            Precision::Bf16 => bf16,
            Precision::E4m3 | Precision::E5m2 => fp8,
            Precision::I8 => i8,
        };
        (rate > 0).then(|| (rate * gpu.multiprocessors) as f64 * gpu.clock_mhz / 1e3)
    }
}

/// A CUDA library that was found and loaded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Found {
    pub path: PathBuf,
    /// The kind of place it was found in, such as "CUDA_HOME".
    pub place: String,
    /// Its name and version, such as "cuBLAS 13.1.0".
    pub version: String,
}

/// Why something cannot be used, and what to do about it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Missing {
    pub reason: String,
    pub cure: String,
}

impl Missing {
    pub fn new(reason: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { reason: reason.into(), cure: cure.into() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Libraries {
    pub driver: Result<Found, Missing>,
    pub nvrtc: Result<Found, Missing>,
    pub cublas: Result<Found, Missing>,
    pub nvcc: Result<Found, Missing>,
    /// The folders of CUDA's headers, for users' kernels.
    pub headers: Vec<PathBuf>,
}

impl Libraries {
    pub fn all_missing(missing: Missing) -> Self {
        let [driver, nvrtc, cublas, nvcc] = [(); 4].map(|()| Err(missing.clone()));
        Self { driver, nvrtc, cublas, nvcc, headers: Vec::new() }
    }
}

#[derive(Clone, Debug)]
pub struct Machine {
    pub host: String,
    /// Its memory is what is available to this run.
    pub cpu: Device,
    pub threads: usize,
    pub gpus: Vec<Device>,
    pub libraries: Libraries,
}
