//! The inside of the `runner` binary. Nothing here is a public API.

pub mod gemm;
pub mod job;
pub mod plan;
