//! One row of the CSV. The fields are the columns, in order; new ones go at the end.

use serde::{Deserialize, Serialize};

use super::column_kind::{Cell, Kind, columns};
use super::{Real, Text};
use crate::outcome::{Caveat, Diagnosis, Status, Timer, Times};
use crate::problem::Size;

columns! {
    job: Text,
    backend: Text,
    precision: String,
    m: usize,
    n: usize,
    k: usize,
    tile: String,
    status: Status,

    time_ms: Option<Real>,
    gflops: Option<Real>,
    speedup: Option<Real>,

    l2_error: Option<Real>,
    rel_l2_error: Option<Real>,
    max_abs_error: Option<Real>,
    sum_abs_error: Option<Real>,
    mean_abs_error: Option<Real>,
    mismatches: Option<u64>,
    error_ratio: Option<Real>,
    checked_pct: Option<Real>,

    diagnosis: Option<Diagnosis>,
    message: Text,

    layout: String,
    transpose: String,
    alpha: Real,
    beta: Real,
    batch: usize,
    pad: usize,
    output: String,
    input: Text,
    seed: u64,
    params: Text,
    in_place: bool,
    placement: String,
    calls: u64,
    baseline: Text,
    tolerance: String,
    memory_limit: Option<u64>,

    time_min_ms: Option<Real>,
    noise_pct: Option<Real>,
    samples: Option<usize>,
    cache: String,
    timer: Option<Timer>,
    transfer_ms: Option<Real>,
    reference_ms: Option<Real>,
    peak_pct: Option<Real>,

    kernel: Text,
    registers: Option<u32>,
    shared_bytes: Option<u32>,
    device_bytes: Option<u64>,
    panels: Option<u64>,
    source_hash: String,

    device: Text,
    device_uuid: String,
    sm_clock_mhz: Option<Real>,
    power_w: Option<Real>,
    throttled: String,
    driver: String,
    library: String,
    host: Text,
    started_at: String,
    runner_version: String,
    job_hash: String,
    point_id: String,

    /// The point's position in the whole plan, from 1. `merge` uses it with `plan_points` to order rows and find gaps.
    #[serde(default)]
    plan_index: Option<usize>,
    #[serde(default)]
    plan_points: Option<usize>,
    #[serde(default)]
    plan_hash: String,

    #[serde(default)]
    reference: String,

    #[serde(default)]
    job_file: Text,

    #[serde(default)]
    guards: String,

    #[serde(default)]
    search_id: String,
    #[serde(default)]
    search_rank: Option<usize>,

    #[serde(default)]
    caveats: String,

    #[serde(default)]
    prepare_ms: Option<Real>,

    #[serde(default)]
    epilogue: String,
    #[serde(default)]
    scales: String,
    #[serde(default)]
    weights: String,
    #[serde(default)]
    groups: String,
}

impl Row {
    pub fn size(&self) -> Size {
        Size::new(self.m, self.n, self.k)
    }

    /// The UUID of the row's GPU under `placement: each`, where every GPU has its own rows. Otherwise None.
    pub fn card(&self) -> Option<&str> {
        (self.placement == "each" && !self.device_uuid.is_empty()).then_some(&self.device_uuid)
    }

    /// The key that is unique within a file: the series' id, the device model and, under `placement: each`, the UUID.
    pub fn key(&self) -> (&str, &str, Option<&str>) {
        (self.series_id(), &self.device.0, self.card())
    }

    pub fn has_caveat(&self, caveat: Caveat) -> bool {
        !self.caveats.is_empty() && self.caveats.split(' ').any(|word| word == caveat.to_string())
    }

    /// The row's times, or None if the row did not pass.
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
