//! Fits the cost model of `cuda-wgmma` to times that were measured on an H100, and tests it on other shapes:
//!
//!     cargo run --release --example fit_cost_model -- sweep 1 270 > sweep.yaml
//!     runner sweep.yaml --out sweep.csv
//!     cargo run --release --example fit_cost_model -- fit sweep.csv
//!
//! `fit` prints the coefficients for src/backend/builtin/wgmma/coefficients.rs. `score` only tests the present ones.
//! `versus-cublas` writes a job that holds `cuda-auto` against cuBLAS on random shapes.

mod fit;
mod jobs;

use std::path::PathBuf;

use clap::Parser;
use gemm_runner::backend::PlanRequest;
use gemm_runner::backend::wgmma_fitting::{self, Choice};
use gemm_runner::device::Device;
use gemm_runner::problem::{Problem, Variant};

#[derive(Parser)]
enum Command {
    /// Prints a job that times a sample of the promising configurations on random shapes
    Sweep { seed: u64, shapes: usize },
    /// Fits the model to three quarters of the shapes in these results, and tests it on the rest
    Fit { results: Vec<PathBuf> },
    /// Tests today's coefficients on all the shapes in these results
    Score { results: Vec<PathBuf> },
    /// Prints a job that times `cuda-auto` and cuBLAS on random shapes
    VersusCublas { seed: u64, shapes: usize },
}

fn choices(problem: &Problem, variant: &Variant) -> Result<Vec<Choice>, String> {
    wgmma_fitting::choices(PlanRequest { problem, variant, device: &Device::typical_gpu(90), limit: None })
}

fn main() -> Result<(), String> {
    match Command::parse() {
        Command::Sweep { seed, shapes } => jobs::print_sweep(seed, shapes)?,
        Command::Fit { results } => fit::report(&results)?,
        Command::Score { results } => fit::score(&results)?,
        Command::VersusCublas { seed, shapes } => jobs::print_comparison(seed, shapes),
    }
    Ok(())
}
