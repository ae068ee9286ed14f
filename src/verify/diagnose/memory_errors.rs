//! Diagnoses out-of-bounds writes, modified inputs, and memory faults that stopped a kernel.

use super::describe::place;
use crate::outcome::{Diagnosis, PointError};
use crate::problem::{Problem, Role};
use crate::text::count;
use crate::verify::compare::ErrorTally;
use crate::verify::kernel_under_test::Matrices;
use crate::verify::test_case::TestCase;

fn slack(matrices: &mut dyn Matrices, problem: &Problem, role: Role) -> Result<Option<PointError>, PointError> {
    let dtype = problem.storage(role).dtype;
    let mut sides = ["before the start", "past the end"].into_iter().zip(matrices.slack(role)?);
    Ok(sides.find(|(_, bytes)| !dtype.is_poison(bytes)).map(|(side, bytes)| {
        let written =
            count(bytes.chunks(dtype.bytes(1)).filter(|element| !dtype.is_poison(element)).count(), "element");
        PointError::Fail(
            Diagnosis::OutOfBounds,
            format!("the kernel wrote {written} {side} of {role}. Likely cause: a store with no bounds check"),
        )
    }))
}

/// Explains how the kernel changed an input. Call this when the input's fingerprint has changed.
pub fn input(
    matrices: &mut dyn Matrices,
    problem: &Problem,
    case: &dyn TestCase,
    role: Role,
) -> Result<PointError, PointError> {
    if let Some(stray) = slack(matrices, problem, role)? {
        return Ok(stray);
    }
    let storage = problem.storage(role);
    let (width, mut first_changed, mut count, mut original) = (storage.dtype.bytes(1), None, 0, Vec::new());
    matrices.read(role, &mut |first, bytes| {
        original.resize(bytes.len(), 0);
        case.fill(role, first, &mut original);
        for (i, _) in bytes.chunks(width).zip(original.chunks(width)).enumerate().filter(|(_, (now, then))| now != then)
        {
            count += 1;
            first_changed.get_or_insert(first + i);
        }
    })?;
    let run = first_changed.and_then(|index| storage.runs(index, width).next());
    let at = run.map(|(run, _)| format!(", the first at {}", place(problem, run.place(0)))).unwrap_or_default();
    let cause = "Likely cause: a store through the wrong pointer";
    Ok(PointError::Fail(
        Diagnosis::InputModified,
        format!("the kernel changed {count} of the elements of {role}{at}. {cause}"),
    ))
}

/// Reports writes before or after C, or into its padding. Returns None if there are none.
pub fn output(
    matrices: &mut dyn Matrices,
    problem: &Problem,
    tally: &ErrorTally,
) -> Result<Option<PointError>, PointError> {
    let padding = tally.padding.map(|run| {
        let cause = "Likely cause: a store with no bounds check, or one that does not use ldc";
        PointError::Fail(
            Diagnosis::OutOfBounds,
            format!("the kernel wrote to the padding of C, from {}. {cause}", place(problem, run.place(0))),
        )
    });
    Ok(slack(matrices, problem, Role::C)?.or(padding))
}

/// A likely cause for a message, if a matrix has too many elements for an `int` index.
pub fn index_overflow(problem: &Problem) -> Option<String> {
    let product = |role: Role| {
        let product = match role {
            Role::A => "m * k",
            Role::B => "k * n",
            Role::C => "m * n",
            _ => return format!("the size of {role}"),
        };
        let matrices = if problem.groups.is_some() { " * groups" } else { " * batch" };
        product.to_owned() + if problem.matrices(role) > 1 { matrices } else { "" }
    };
    let elements = |role| problem.storage(role).bytes().0 * 8 / problem.storage(role).dtype.bits() as u128;
    let large = problem.tensors().map(|tensor| tensor.role).rev().find(|&role| elements(role) > 1 << 31)?;
    Some(format!(
        "{} does not fit 31 bits: {large} has {} elements, so its index needs 64 bits",
        product(large),
        elements(large)
    ))
}

/// Adds a likely cause to an illegal-address or misaligned-address fault. The cause is inferred from the problem's
/// shape, since the device does not report the address.
pub fn explain_fault(error: PointError, problem: &Problem, tile_sides: &[usize]) -> PointError {
    let PointError::Crash(Some(diagnosis), message) = error else { return error };
    let ragged = || {
        let extents = [("m", problem.size.m), ("n", problem.size.n), ("k", problem.size.k)];
        let side = tile_sides
            .iter()
            .copied()
            .filter(|&side| side > 1 && extents.iter().any(|it| !it.1.is_multiple_of(side)))
            .min()?;
        let extents =
            extents.iter().filter(|it| !it.1.is_multiple_of(side)).map(|(name, extent)| format!("{name} = {extent}"));
        Some(format!(
            "no bounds check for the last tile; {side} does not divide {}",
            extents.collect::<Vec<_>>().join(", ")
        ))
    };
    let unaligned = || {
        let apart = |role| problem.storage(role).line_bytes();
        let role = Role::MATRICES.into_iter().find(|&role| !apart(role).is_multiple_of(16))?;
        Some(format!(
            "a vector load or store, while the lines of {role} are {} bytes apart, not a multiple of 16",
            apart(role)
        ))
    };
    let cause = match diagnosis {
        Diagnosis::Misaligned => unaligned().unwrap_or("a vector access to shared memory, or at an odd offset".into()),
        _ => index_overflow(problem).or_else(ragged).unwrap_or("a wrong index, or no bounds check".into()),
    };
    PointError::Crash(Some(diagnosis), format!("{message}. Likely cause: {cause}"))
}
