//! The inside of the `runner` binary. Nothing here is a public API.

pub mod backend;
pub mod cli;
pub mod commands;
pub mod cuda;
pub mod device;
pub mod files;
pub mod gemm;
pub mod host;
pub mod job;
pub mod outcome;
pub mod plan;
pub mod report;
pub mod results;
pub mod schedule;
#[cfg(feature = "simulation")]
pub mod simulation;
pub mod slots;
pub mod terminal;
pub mod threshold;
pub mod user;
pub mod verify;
pub mod worker;
