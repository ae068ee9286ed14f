//! Kernels that flush subnormal numbers to zero: how they are recognised, and what that may cost on the job's inputs.

use super::check_cache::CheckCache;
use super::kernel_under_test::KernelUnderTest;
use super::test_case::{TestCase, modulus};
use crate::outcome::{Norms, PointError};
use crate::problem::{Problem, Role, Storage, WeightFormat};

/// If flushing costs more than this relative error, the job's inputs depend on their subnormals, and the kernel fails.
pub const LARGEST_EXCUSED_ERROR: f64 = 0.01;

/// Whether a range probe that has passed with these norms was flushed. The probe allows a subnormal an error as large
/// as itself, and no other element comes near its bound.
pub fn was_flushed(norms: &Norms) -> bool {
    norms.error_ratio > 0.999
}

/// Runs the range probes to see whether the kernel flushes. It does not if it fails them.
pub fn is_flushing(
    kernel: &mut dyn KernelUnderTest,
    check_cache: &mut CheckCache,
    range_probes: &[&dyn TestCase],
) -> Result<bool, PointError> {
    for &probe in range_probes {
        let result = check_cache.check(kernel, probe)?.undamaged()?;
        if result.wrong.is_none() && was_flushed(&result.norms) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The most by which flushing the inputs and the result can change an element of a test case's answer.
pub fn flush_allowance(problem: &Problem, case: &dyn TestCase) -> f64 {
    if problem.output.is_integer() {
        return 0.0;
    }
    let [[flushed_a, largest_a], [flushed_b, largest_b]] = [Role::A, Role::B].map(|role| scan(problem, case, role));
    let of_inputs = flushed_a * largest_b + flushed_b * largest_a;
    case.epilogue().alpha.abs() * of_inputs + (1.0 + case.epilogue().beta.abs()) * problem.output.smallest_normal()
}

/// The largest sum of subnormal magnitudes in any row of op(A) or column of op(B), and the operand's largest magnitude.
fn scan(problem: &Problem, case: &dyn TestCase, role: Role) -> [f64; 2] {
    const PIECE: usize = 64 * Storage::BLOCK;
    // The job's scales are under 1/2, and leave no weight subnormal.
    if role == Role::B && problem.weights.is_some() {
        return [0.0, WeightFormat::MIDDLE];
    }
    let storage = problem.by_vectors(role);
    let (dtype, elements) = (storage.dtype, storage.stride() * storage.batch);
    let (mut flushed, mut largest, mut bytes) = (vec![0.0; storage.rows * storage.batch], 0f64, Vec::new());
    let subnormal = |part: f64| if part.abs() < dtype.smallest_normal() { part.abs() } else { 0.0 };
    for first in (0..elements).step_by(PIECE) {
        bytes.resize(dtype.bytes(PIECE.min(elements - first)), 0);
        case.fill(role, first, &mut bytes);
        for (run, range) in storage.runs(first, bytes.len()).filter(|(run, _)| !run.is_padding) {
            dtype.decode(&bytes[range], |i, value| {
                flushed[run.batch * storage.rows + run.place(i).row] += subnormal(value.re) + subnormal(value.im);
                largest = largest.max(modulus(value));
            });
        }
    }
    [flushed.into_iter().fold(0.0, f64::max), largest]
}
