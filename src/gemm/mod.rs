//! The vocabulary: problems, precisions, stored matrices and seeded inputs.

mod bytes;
mod format;
mod inputs;
mod matrix;
mod minifloat;
mod panels;
mod precision;
mod problem;
pub mod random;
mod settings;
mod storage;
mod variant;

pub use bytes::Bytes;
pub use format::{Format, Value};
pub use inputs::{Distribution, Inputs};
pub use matrix::Matrix;
pub use minifloat::pow2;
pub use panels::{Paneling, Step, Window, even_side};
pub use precision::Precision;
pub use problem::{Layout, Op, Operand, Problem, Size, Transpose};
pub use settings::{Cache, Coverage, Placement, Settings, Timing, Tolerance};
pub use storage::{Place, Run, Storage};
pub use variant::{Params, Tile, Variant};

/// The shortest text that reads back as `x`, without hundreds of zeros.
pub fn number(x: f64) -> String {
    if x == 0.0 || (1e-4..1e15).contains(&x.abs()) { format!("{x}") } else { format!("{x:e}") }
}

/// `x` to `digits` significant digits.
pub fn rounded(x: f64, digits: usize) -> String {
    number(format!("{x:.*e}", digits - 1).parse().unwrap_or(x))
}

/// The largest count up to `most` that fits, or 0. Whatever is smaller than one that fits must fit too.
pub fn largest_fitting(most: usize, fits: impl Fn(usize) -> bool) -> usize {
    let grown = |found: usize, bit: u32| Some(found | 1 << bit).filter(|&it| it <= most && fits(it)).unwrap_or(found);
    (0..=most.max(1).ilog2()).rev().fold(0, grown)
}
