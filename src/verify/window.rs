//! A trial as one panel sees it.

use rayon::prelude::*;

use super::trial::{Expected, Trial, TrialKind};
use crate::gemm::{Operand, Problem, Run, Step, Storage};

pub struct Windowed<'a> {
    pub whole: &'a dyn Trial,
    pub problem: &'a Problem,
    /// The panel as a problem of its own.
    pub panel: &'a Problem,
    pub step: Step,
}

impl Trial for Windowed<'_> {
    fn kind(&self) -> TrialKind {
        self.whole.kind()
    }

    fn scalars(&self) -> [f64; 2] {
        self.whole.scalars()
    }

    fn fill(&self, operand: Operand, first: usize, bytes: &mut [u8]) {
        let (own, whole) = (self.panel.storage(operand), self.problem.storage(operand));
        let corner = self.step.window.corner_of(operand);
        bytes.par_chunks_mut(Storage::BLOCK * own.format.width()).enumerate().for_each(|(i, block)| {
            for (run, range) in own.runs(first + i * Storage::BLOCK, block.len()) {
                match run.is_padding {
                    true => own.format.fill_poison(&mut block[range]),
                    false => self.whole.fill(operand, whole.index(run.moved(corner).place(0)), &mut block[range]),
                }
            }
        });
    }

    /// What an earlier panel has covered is not counted twice.
    fn expect(&self, run: &Run, into: &mut [Expected]) {
        self.whole.expect(&run.moved(self.step.window.corner_of(Operand::C)), into);
        let [batch, rows, cols] = self.step.overlap;
        let is_covered = |&i: &usize| run.batch < batch || run.place(i).row < rows || run.place(i).col < cols;
        let covered = (0..run.len).take_while(is_covered).count();
        into[..covered].fill(Expected::UNKNOWN);
    }
}
