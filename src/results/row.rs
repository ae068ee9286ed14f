//! One row of the CSV. The fields are the columns, in order; new ones go at the end.

use serde::{Deserialize, Serialize};

use super::{Real, Text};
use crate::gemm::Size;
use crate::outcome::{Diagnosis, Status, Timer, Times};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub job: Text,
    pub backend: Text,
    pub precision: String,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub tile: String,
    pub status: Status,

    pub time_ms: Option<Real>,
    pub gflops: Option<Real>,
    pub speedup: Option<Real>,

    pub l2_error: Option<Real>,
    pub rel_l2_error: Option<Real>,
    pub max_abs_error: Option<Real>,
    pub sum_abs_error: Option<Real>,
    pub mean_abs_error: Option<Real>,
    pub mismatches: Option<u64>,
    pub error_ratio: Option<Real>,
    pub checked_pct: Option<Real>,

    pub diagnosis: Option<Diagnosis>,
    pub message: Text,

    pub layout: String,
    pub transpose: String,
    pub alpha: Real,
    pub beta: Real,
    pub batch: usize,
    pub pad: usize,
    pub output: String,
    pub input: Text,
    pub seed: u64,
    pub params: Text,
    pub in_place: bool,
    pub placement: String,
    pub calls: u64,
    pub baseline: Text,
    pub tolerance: String,
    pub memory_limit: Option<u64>,

    pub time_min_ms: Option<Real>,
    pub noise_pct: Option<Real>,
    pub samples: Option<usize>,
    pub cache: String,
    pub timer: Option<Timer>,
    pub transfer_ms: Option<Real>,
    pub reference_ms: Option<Real>,
    pub peak_pct: Option<Real>,

    pub kernel: Text,
    pub registers: Option<u32>,
    pub shared_bytes: Option<u32>,
    pub device_bytes: Option<u64>,
    pub panels: Option<u64>,
    pub source_hash: String,

    pub device: Text,
    pub device_uuid: String,
    pub sm_clock_mhz: Option<Real>,
    pub power_w: Option<Real>,
    pub throttled: String,
    pub driver: String,
    pub library: String,
    pub host: Text,
    pub started_at: String,
    pub runner_version: String,
    pub job_hash: String,
    pub point_id: String,

    /// The point's place in the whole plan, from 1, and the plan's count of points. Shards are merged by them.
    #[serde(default)]
    pub plan_index: Option<usize>,
    #[serde(default)]
    pub plan_points: Option<usize>,
    #[serde(default)]
    pub plan_hash: String,
}

impl Row {
    pub fn size(&self) -> Size {
        Size::new(self.m, self.n, self.k)
    }

    /// The UUID of its GPU, where each has rows of its own.
    pub fn card(&self) -> Option<&str> {
        (self.placement == "each" && !self.device_uuid.is_empty()).then_some(&self.device_uuid)
    }

    /// What no two rows of a file share.
    pub fn key(&self) -> (&str, &str, Option<&str>) {
        (&self.point_id, &self.device.0, self.card())
    }

    /// None unless it passed.
    pub fn times(&self) -> Option<Times> {
        Some(Times {
            median_ms: self.time_ms.filter(|time| self.status == Status::Pass && time.0 > 0.0)?.0,
            min_ms: self.time_min_ms?.0,
            noise_pct: self.noise_pct.map(|noise| noise.0),
            samples: self.samples?,
            timer: self.timer?,
            speedup: self.speedup.map(|speedup| speedup.0),
        })
    }
}
