//! Launches a trial and judges what it left, remembering bytes that are known already.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::compare::Tally;
use super::diagnose::hygiene;
use super::subject::{Image, Matrices, Subject};
use super::trial::{Trial, TrialKind};
use crate::gemm::{Operand, Problem};
use crate::outcome::{Norms, Trouble};

pub struct Ledger<'a> {
    pub problem: &'a Problem,
    /// Whose A and B are in place.
    loaded: Option<TrialKind>,
    inputs: HashMap<(TrialKind, Operand), u128>,
    /// Results that passed. The same bytes again need no second comparison.
    passed: HashMap<(TrialKind, u128), Norms>,
}

pub struct Judgement {
    pub norms: Norms,
    pub fingerprint: u128,
    /// What else the launch has touched.
    pub damage: Option<Trouble>,
    /// None if every element passed.
    pub wrong: Option<Tally>,
}

impl Judgement {
    /// Damage ends an inquiry: it is a cause, and all else may be its symptom.
    pub fn undamaged(self) -> Result<Self, Trouble> {
        self.damage.clone().map_or(Ok(self), Err)
    }
}

impl<'a> Ledger<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        Self { problem, loaded: None, inputs: HashMap::new(), passed: HashMap::new() }
    }

    /// For when the bounds change.
    pub fn forget_passes(&mut self) {
        self.passed.clear();
    }

    /// For when A or B was replaced behind its back.
    pub fn forget_loaded(&mut self) {
        self.loaded = None;
    }

    /// Puts a trial's A and B in place, and its C or else poison.
    pub fn load(&mut self, matrices: &mut dyn Matrices, trial: &dyn Trial) -> Result<(), Trouble> {
        let kind = trial.kind();
        let put = |matrices: &mut dyn Matrices, operand| {
            matrices.put(operand, Image::Of(kind, &|first, bytes| trial.fill(operand, first, bytes)))
        };
        if self.loaded.replace(kind) != Some(kind) {
            for operand in [Operand::A, Operand::B] {
                put(matrices, operand)?;
                if let Entry::Vacant(entry) = self.inputs.entry((kind, operand)) {
                    entry.insert(matrices.fingerprint(operand)?);
                }
            }
        }
        if trial.scalars()[1] == 0.0 { matrices.put(Operand::C, Image::Poison) } else { put(matrices, Operand::C) }
    }

    pub fn check(&mut self, subject: &mut dyn Subject, trial: &dyn Trial) -> Result<Judgement, Trouble> {
        self.load(subject.matrices(), trial)?;
        subject.call(trial.scalars())?;
        self.judge(subject.matrices(), trial)
    }

    pub fn judge(&mut self, matrices: &mut dyn Matrices, trial: &dyn Trial) -> Result<Judgement, Trouble> {
        let (problem, kind, fingerprint) = (self.problem, trial.kind(), matrices.fingerprint(Operand::C)?);
        let mut damage = None;
        for operand in [Operand::B, Operand::A] {
            if matrices.fingerprint(operand)? != self.inputs[&(kind, operand)] {
                damage = Some(hygiene::input(matrices, problem, trial, operand)?);
            }
        }
        if let Some(&norms) = self.passed.get(&(kind, fingerprint)) {
            return Ok(Judgement { norms, fingerprint, damage, wrong: None });
        }
        let tally = Tally::of(matrices, &problem.storage(Operand::C), trial)?;
        let damage = hygiene::output(matrices, problem, &tally)?.or(damage);
        let norms = tally.norms(problem.outputs());
        if damage.is_none() && tally.misses == 0 {
            self.passed.insert((kind, fingerprint), norms);
        }
        Ok(Judgement { norms, fingerprint, damage, wrong: (tally.misses > 0).then_some(tally) })
    }
}
