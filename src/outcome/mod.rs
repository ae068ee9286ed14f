//! The outcome of a point: its status, diagnosis, times, error norms and GPU telemetry.

mod caveat;
mod error;
mod median;
mod norms;
mod paths;
mod status_counts;
mod threshold;

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::device::Guards;

pub use caveat::Caveat;
pub use error::PointError;
pub use median::median;
pub use norms::Norms;
pub use paths::{PathReport, PathUse};
pub use status_counts::StatusCounts;
pub use threshold::{FEWEST_SAMPLES, Threshold};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass,
    Fail,
    Crash,
    Timeout,
    #[default]
    Error,
    Skipped,
}

impl Status {
    /// Whether the point was tried and did not pass.
    pub fn is_bad(self) -> bool {
        !matches!(self, Self::Pass | Self::Skipped)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Diagnosis {
    Unwritten,
    MissingTerms,
    ExtraTerms,
    Transposed,
    Conjugated,
    WrongStride,
    ReadsC,
    Scaled,
    Unstable,
    OutOfBounds,
    Misaligned,
    InputModified,
    LowPrecision,
    NotFinite,
    Compile,
    WrongIndex,
    WrongValues,
    /// The GPU computed a wrong reference. The row may still pass, against the CPU's.
    FaultyGpu,
    Uninitialised,
    /// The time is shorter than the device allows.
    FalseTime,
    WrongEpilogue,
    WrongScale,
    WrongUnpacking,
    WrongGroup,
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Timer {
    /// CUDA events around the work that a call queues.
    Events,
    /// The host's clock, between two device synchronisations.
    Sync,
    /// The host's monotonic clock.
    Clock,
}

impl fmt::Display for Timer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Times {
    pub median_ms: f64,
    pub min_ms: f64,
    pub noise_pct: Option<f64>,
    pub samples: usize,
    pub timer: Timer,
    /// The speedup over the baseline, measured by alternating bursts of calls to this point and to the baseline.
    pub speedup: Option<f64>,
}

/// The registers per thread and the shared memory per block that a loaded GPU kernel uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelResources {
    pub registers: u32,
    pub shared_bytes: u32,
}

/// A GPU's state while a point was timed. A field is None if NVML does not report it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Telemetry {
    /// The lowest SM clock that was sampled.
    pub sm_clock_mhz: Option<u32>,
    /// The highest power draw that was sampled.
    pub power_mw: Option<u32>,
    /// Every throttle reason that was sampled.
    pub throttles: Option<BTreeSet<String>>,
    pub other_processes: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub status: Status,
    pub diagnosis: Option<Diagnosis>,
    pub message: String,
    pub caveats: BTreeSet<Caveat>,
    pub norms: Option<Norms>,
    /// Only a point that passed has times.
    pub times: Option<Times>,
    pub transfer_ms: Option<f64>,
    pub prepare_ms: Option<f64>,
    /// How long the GPU took to compute the reference and have it certified. Zero for a reference from the CPU.
    pub gpu_reference_time: Duration,
    pub resources: Option<KernelResources>,
    pub paths: Option<PathReport>,
    pub telemetry: Telemetry,
    /// The guards around the matrices. None on the CPU.
    pub guards: Option<Guards>,
    /// The compiler with which the runner built the kernel, or the packages of a Python function.
    pub library: Option<String>,
    /// The bytes of registers that each thread spills to local memory. Reported only for a user's kernel.
    pub spilled_bytes: u32,
    /// Whether `--save-outputs` could not write the product. That stops the run, and the point gets no row.
    pub is_unsaved: bool,
}

impl Outcome {
    /// Adds a remark to the message.
    pub fn note(&mut self, remark: &str) {
        self.message += if self.message.is_empty() { "" } else { ". Also, " };
        self.message += remark;
    }

    /// Returns this outcome with the status, diagnosis and message of `error`, and without times.
    pub fn with(self, error: PointError) -> Self {
        let is_unsaved = matches!(error, PointError::Unsaved(_));
        let (status, diagnosis, message) = match error {
            PointError::Skip(message) | PointError::HostLimit(message) => (Status::Skipped, None, message),
            PointError::OutOfMemory(call) => {
                (Status::Skipped, None, format!("the device has run out of memory ({call})"))
            }
            PointError::NoRoom { needed, free } => (
                Status::Skipped,
                None,
                format!("needs {needed} of the device's memory; {free} are free. `streamed: true` runs it in panels"),
            ),
            PointError::NeedsCpuReference { .. } => (Status::Error, None, "there is no reference".into()),
            PointError::Fail(diagnosis, message) => (Status::Fail, Some(diagnosis), message),
            PointError::Crash(diagnosis, message) => (Status::Crash, diagnosis, message),
            PointError::Timeout(message) => (Status::Timeout, None, message),
            PointError::Compile(message) => (Status::Error, Some(Diagnosis::Compile), message),
            PointError::Error(message) | PointError::Raised(message) | PointError::Unsaved(message) => {
                (Status::Error, None, message)
            }
        };
        Self { status, diagnosis, message, times: None, is_unsaved, ..self }
    }
}

impl From<PointError> for Outcome {
    fn from(error: PointError) -> Self {
        Self::default().with(error)
    }
}
