//! Memory that a kernel should have left alone, and faults that stopped it.

use super::words::place;
use crate::gemm::{Operand, Problem};
use crate::outcome::{Diagnosis, Trouble};
use crate::verify::compare::Tally;
use crate::verify::subject::Matrices;
use crate::verify::trial::Trial;

fn slack(matrices: &mut dyn Matrices, problem: &Problem, operand: Operand) -> Result<Option<Trouble>, Trouble> {
    let format = problem.storage(operand).format;
    let mut sides = ["before the start", "past the end"].into_iter().zip(matrices.slack(operand)?);
    Ok(sides.find(|(_, bytes)| !format.is_poison(bytes)).map(|(side, bytes)| {
        let count = bytes.chunks(format.width()).filter(|element| !format.is_poison(element)).count();
        Trouble::Fail(
            Diagnosis::OutOfBounds,
            format!(
                "the kernel wrote {count} elements {side} of {operand}. Likely cause: a store with no bounds check"
            ),
        )
    }))
}

/// What happened to an input whose fingerprint has changed.
pub fn input(
    matrices: &mut dyn Matrices,
    problem: &Problem,
    trial: &dyn Trial,
    operand: Operand,
) -> Result<Trouble, Trouble> {
    if let Some(stray) = slack(matrices, problem, operand)? {
        return Ok(stray);
    }
    let storage = problem.storage(operand);
    let (width, mut first_changed, mut count, mut original) = (storage.format.width(), None, 0, Vec::new());
    matrices.read(operand, &mut |first, bytes| {
        original.resize(bytes.len(), 0);
        trial.fill(operand, first, &mut original);
        for (i, _) in bytes.chunks(width).zip(original.chunks(width)).enumerate().filter(|(_, (now, then))| now != then)
        {
            count += 1;
            first_changed.get_or_insert(first + i);
        }
    })?;
    let run = first_changed.and_then(|index| storage.runs(index, width).next());
    let at = run.map(|(run, _)| format!(", the first at {}", place(problem, run.place(0)))).unwrap_or_default();
    let cause = "Likely cause: a store through the wrong pointer, or the matrices in `args` in the wrong order";
    Ok(Trouble::Fail(
        Diagnosis::InputModified,
        format!("the kernel changed {count} of the elements of {operand}{at}. {cause}"),
    ))
}

/// Writes beside C or in its padding.
pub fn output(matrices: &mut dyn Matrices, problem: &Problem, tally: &Tally) -> Result<Option<Trouble>, Trouble> {
    let padding = tally.padding.map(|run| {
        let cause = "Likely cause: a store with no bounds check, or one that does not use ldc";
        Trouble::Fail(
            Diagnosis::OutOfBounds,
            format!("the kernel wrote to the padding of C, from {}. {cause}", place(problem, run.place(0))),
        )
    });
    Ok(slack(matrices, problem, Operand::C)?.or(padding))
}

/// Says so if a matrix is too large for an `int` index.
pub fn index_overflow(problem: &Problem) -> Option<String> {
    let product = |operand: Operand| {
        ["m * k", "k * n", "m * n"][operand as usize].to_owned() + if problem.batch > 1 { " * batch" } else { "" }
    };
    let elements = |operand| problem.storage(operand).bytes().0 / problem.storage(operand).format.width() as u128;
    let large = Operand::ALL.into_iter().rev().find(|&operand| elements(operand) > 1 << 31)?;
    Some(format!(
        "{} does not fit 31 bits: {large} has {} elements, so its index needs 64 bits",
        product(large),
        elements(large)
    ))
}

/// Adds to a fault what the problem's shape suggests. The device does not say which address it was.
pub fn explain_fault(trouble: Trouble, problem: &Problem, tile_sides: &[usize]) -> Trouble {
    let Trouble::Crash(Some(diagnosis), message) = trouble else { return trouble };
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
        let apart = |operand| problem.storage(operand).ld() * problem.storage(operand).format.width();
        let operand = Operand::ALL.into_iter().find(|&operand| !apart(operand).is_multiple_of(16))?;
        Some(format!(
            "a vector load or store, while the lines of {operand} are {} bytes apart, not a multiple of 16",
            apart(operand)
        ))
    };
    let cause = match diagnosis {
        Diagnosis::Misaligned => unaligned().unwrap_or("a vector access to shared memory, or at an odd offset".into()),
        _ => index_overflow(problem)
            .or_else(ragged)
            .unwrap_or("a wrong index, grid or order of `args`, or too little `shared_bytes`".into()),
    };
    Trouble::Crash(Some(diagnosis), format!("{message}. Likely cause: {cause}"))
}
