//! Test cases as formulas, from which a GPU makes the inputs and compares the result without any copy.
//!
//! The GPU can only pass a result. If it finds a wrong element, the result is downloaded and the host judges it.

use bytemuck::{Pod, Zeroable};

use super::compare::ErrorTally;
use super::job_inputs::JobInputs;
use super::kernel_under_test::Matrices;
use super::range::Range;
use super::test_case::{Expected, TestCase};
use crate::outcome::PointError;
use crate::problem::random::Key;
use crate::problem::{Place, Role, Size, Step, Storage, Value};

/// The parameters from which a GPU computes a test case's inputs and its answer.
#[derive(Clone, Copy)]
pub enum Formula<'a> {
    Job(&'a JobInputs<'a>),
    /// A probe that only products with scales or groups have. Those are checked on the host.
    OnHost,
    /// See `exactness_probe.rs`.
    Exactness {
        size: Size,
        keys: [Key; 2],
        free: usize,
        inverse: usize,
        sums: &'a [Value],
        sums_per_row: usize,
    },
    /// See `precision_probe.rs`.
    Precision {
        size: Size,
        key: Key,
        full: Role,
        spans_range: bool,
        values: &'a [Expected],
    },
    /// See `one_sign_probe.rs`.
    OneSign {
        size: Size,
        key: Key,
        levels: [f64; 2],
        period: usize,
        sums: &'a [Expected],
    },
}

/// The errors that one thread block has found in its part of C.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct DeviceTally {
    pub checked: u64,
    /// Elements that do not pass, and padding that has been written to.
    pub faults: u64,
    pub sum_abs: f64,
    /// A sum of squares is stored as a scale, the scale's inverse, and the sum of the scaled squares.
    pub error: [f64; 3],
    pub answer: [f64; 3],
    pub max_abs: f64,
    pub max_ratio: f64,
    pub range: Range,
}

/// A device that can check the C that it holds.
pub trait DeviceChecks {
    /// Compares all of C with the answer. If the answer is a reference on the host, it only checks that C is finite.
    fn compare(&mut self, case: &dyn TestCase) -> Result<Vec<DeviceTally>, PointError>;

    /// The bytes of the elements of C with these indices.
    fn gather(&mut self, indices: &[usize]) -> Result<Vec<u8>, PointError>;
}

/// Compares C on the device, and returns the tally if C passes. None means that the host has to compare all of C.
pub fn passing_tally(
    matrices: &mut dyn Matrices,
    c: &Storage,
    case: &dyn TestCase,
) -> Result<Option<ErrorTally>, PointError> {
    let Some(device) = matrices.device_checks() else { return Ok(None) };
    let Some(job) = case.job() else { return compare_all(device, c, case) };
    // Copying a whole reference to the device would cost more than fetching C.
    let corner = case.panel().map_or(Place::default(), |step| step.window.corner_of(Role::C));
    let Some(indices) = job.sample_within(c, corner) else { return Ok(None) };
    let gathered = device.gather(&indices)?;
    if job.has_gpu_reference() {
        let passes_sample = ErrorTally::of_gathered(c, &job.cpu_sample(), &indices, &gathered).misses == 0;
        return if passes_sample { compare_all(device, c, case) } else { Ok(None) };
    }
    let of_sample = ErrorTally::of_gathered(c, case, &indices, &gathered);
    if of_sample.misses > 0 {
        return Ok(None);
    }
    Ok(ErrorTally::from_device(&device.compare(case)?).map(|_| of_sample))
}

fn compare_all(
    device: &mut dyn DeviceChecks,
    c: &Storage,
    case: &dyn TestCase,
) -> Result<Option<ErrorTally>, PointError> {
    let [batch, rows, cols] = case.panel().map_or([0; 3], |Step { overlap, .. }| overlap);
    let elements = (c.batch - batch) * (c.rows - rows) * (c.cols - cols);
    Ok(ErrorTally::from_device(&device.compare(case)?).filter(|tally| tally.checked == elements as u64))
}
