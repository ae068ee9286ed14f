//! The binary as a user meets it, with real child processes and no real GPU.

#[path = "../common/mod.rs"]
pub mod common;

mod compare;
mod drivers;
mod epilogues;
mod exit_codes;
mod faults;
mod few_samples;
mod files;
mod health;
mod host_limits;
mod memory;
mod options;
mod overwrite;
mod quantized;
mod references;
mod report;
mod resaved;
mod results;
mod resume;
mod rig;
mod scheduling;
mod search;
mod shards;
mod signals;
mod unwritable;
mod user_kernels;

use common::Sandbox;

/// Any GPU that the machine has is hidden.
fn sandbox() -> Sandbox {
    Sandbox::new().env("CUDA_VISIBLE_DEVICES", "")
}

/// A job file whose points are timed once, and may be held for as long as a test needs.
fn quick(job: &str) -> String {
    format!("defaults: {{timeout: 5min, timing: {{warmup: 0, samples: 1, cache: hot}}}}\n{job}\n")
}
