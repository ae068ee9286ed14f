//! The types that describe a GEMM problem: sizes, precisions, memory layouts and seeded inputs.

pub mod axes;
mod axis;
mod bytes;
mod dtype;
mod epilogue;
mod fusion;
mod groups;
mod inputs;
mod matrix;
mod minifloat;
mod panels;
mod precision;
mod product;
mod quantized;
pub mod random;
mod scales;
mod settings;
mod shuffle;
pub mod spellings;
mod storage;
mod tensor;
mod variant;
mod weights;

pub use axis::{Axis, AxisValue, Domain, Syntax};
pub use bytes::Bytes;
pub use dtype::{DType, Value};
pub use epilogue::Epilogue;
pub use fusion::{Activation, Fusion};
pub use groups::{Groups, Offsets};
pub use inputs::{Distribution, Inputs};
pub use matrix::{Decoder, Elements, Matrix};
pub use minifloat::pow2;
pub use panels::{Paneling, Step, Window, even_side};
pub use precision::Precision;
pub use product::{Layout, Op, Problem, Size, Transpose};
pub use quantized::Quantized;
pub use scales::{ScaleGrid, Scales};
pub use settings::{CacheState, Coverage, Placement, ReferenceMode, Settings, Timing, Tolerance};
pub use shuffle::Shuffle;
pub use storage::{Place, Run, Storage};
pub use tensor::{ByRole, LaunchArgs, Role, Tensor};
pub use variant::{Params, Tile, Variant};
pub use weights::{WeightFormat, Weights};

/// Binary search for the largest count up to `most` for which `fits` holds, or 0 if there is none. `fits` must be
/// monotonic: if a count fits, every smaller count must fit too.
pub fn largest_fitting(most: usize, fits: impl Fn(usize) -> bool) -> usize {
    let grown = |found: usize, bit: u32| Some(found | 1 << bit).filter(|&it| it <= most && fits(it)).unwrap_or(found);
    (0..=most.max(1).ilog2()).rev().fold(0, grown)
}
