//! Turns what the checks saw into a diagnosis and a message.

use super::compare::{Miss, Tally};
use super::subject::Matrices;
use super::trial::{Trial, TrialKind};
use crate::gemm::{Operand, Place, Problem, Value, rounded};
use crate::outcome::{Diagnosis, Trouble};

fn place(problem: &Problem, Place { batch, row, col }: Place) -> String {
    let matrix = if problem.batch > 1 { format!(" of matrix {batch}") } else { String::new() };
    format!("row {row}, column {col}{matrix}")
}

fn value(z: Value) -> String {
    let [re, im] = [z.re, z.im.abs()].map(|part| rounded(part, 9));
    if z.im == 0.0 { re } else { format!("{re}{}{im}i", if z.im < 0.0 { '-' } else { '+' }) }
}

/// Fails if the memory around a matrix was written.
pub fn slack(matrices: &mut dyn Matrices, problem: &Problem, operand: Operand) -> Result<(), Trouble> {
    let format = problem.storage(operand).format;
    for (side, bytes) in ["before", "after"].into_iter().zip(matrices.slack(operand)?) {
        if !format.is_poison(&bytes) {
            let count = bytes.chunks(format.width()).filter(|element| !format.is_poison(element)).count();
            return Err(Trouble::Fail(
                Diagnosis::OutOfBounds,
                format!("{count} elements {side} {operand} were written"),
            ));
        }
    }
    Ok(())
}

/// Says where an input differs from what was put there.
pub fn modified_input(matrices: &mut dyn Matrices, problem: &Problem, trial: &dyn Trial, operand: Operand) -> Trouble {
    let storage = problem.storage(operand);
    let (width, mut first_changed, mut original) = (storage.format.width(), None, Vec::new());
    let read = matrices.read(operand, &mut |first, bytes| {
        original.resize(bytes.len(), 0);
        trial.fill(operand, first, &mut original);
        let changed = || bytes.iter().zip(&original).position(|(now, then)| now != then).map(|at| first + at / width);
        first_changed = first_changed.or_else(changed);
    });
    let at =
        first_changed.and_then(|index| storage.runs(index, width).next()).map(|(run, _)| place(problem, run.place(0)));
    let at = at.map(|at| format!(", first at {at}")).unwrap_or_default();
    read.err().unwrap_or(Trouble::Fail(Diagnosis::InputModified, format!("{operand} was changed{at}")))
}

/// Fails if C or its padding is wrong.
pub fn result(problem: &Problem, trial: &dyn Trial, tally: &Tally) -> Result<(), Trouble> {
    if let Some(run) = tally.padding {
        let message = format!("the padding of C was written, from {}", place(problem, run.place(0)));
        return Err(Trouble::Fail(Diagnosis::OutOfBounds, message));
    }
    let Some(Miss { place: at, expected, actual }) = tally.first else { return Ok(()) };
    let (diagnosis, count, what) = match trial.kind() {
        _ if tally.unwritten > 0 => (Diagnosis::Unwritten, tally.unwritten, "were never written".into()),
        _ if tally.not_finite > 0 => (Diagnosis::NotFinite, tally.not_finite, "are NaN or infinite".into()),
        TrialKind::Job => (Diagnosis::WrongValues, tally.misses, "are beyond their bound".into()),
        TrialKind::Exactness => {
            (Diagnosis::WrongValues, tally.misses, "are wrong on inputs of 1 and -1, where the answer is exact".into())
        }
        TrialKind::Precision(full) => (Diagnosis::LowPrecision, tally.misses, format!("lost digits of {full}")),
    };
    let should = if expected.is_known() { format!(" and should be {}", value(expected.value)) } else { String::new() };
    let (all, at, actual) = (problem.outputs(), place(problem, at), value(actual));
    Err(Trouble::Fail(
        diagnosis,
        format!("{count} of {all} elements {what}; the first wrong one, at {at}, is {actual}{should}"),
    ))
}
