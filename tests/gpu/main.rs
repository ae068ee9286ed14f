//! Tests on a real GPU. They carry their job files, so this binary also runs when copied, with `RUNNER_BIN` set.

#[path = "../common/mod.rs"]
pub mod common;

mod architectures;
mod backends;
mod device_checks;
mod epilogues;
mod hidden_faults;
mod launches;
mod matrices;
mod memory;
mod model_products;
mod non_finite;
mod ozaki;
mod python;
mod split;
mod user_kernels;
mod wgmma;
