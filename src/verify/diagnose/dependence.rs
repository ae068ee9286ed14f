//! Finds which elements of A and B one element of C really depends on, by running the kernel on inputs of 0 and 1.
//!
//! With ones in one operand, the element of C is not 0 exactly if the kernel reads one of the other operand's ones.
//! Bisection over the memory of that operand then finds each element that is read.

use std::ops::Range;

use super::Finding;
use super::describe::place;
use super::experiment::Experiment;
use crate::outcome::{Diagnosis, PointError};
use crate::problem::{Place, Role, Value};

/// The probe takes up to about 250 launches, each with an upload. A problem with a larger matrix is not probed,
/// nor is one with 4-bit weights or groups.
const MOST_ELEMENTS: usize = 1 << 20;

/// How many elements are named from the start of an operand's memory. The last one is named too.
const NAMED: usize = 3;

type Selection<'a> = &'a (dyn Fn(Place) -> bool + Sync);

/// The experiment's element of C is a wrong one.
pub struct DependenceProbe<'a>(pub Experiment<'a>);

impl DependenceProbe<'_> {
    pub fn wrong_index(&mut self) -> Result<Option<Finding>, PointError> {
        let is_b_like_a = self.0.problem.weights.is_none() && self.0.problem.groups.is_none();
        if !is_b_like_a || Role::MATRICES.into_iter().any(|role| self.len(role) > MOST_ELEMENTS) {
            return Ok(None);
        }
        let mut faults: Vec<String> = self.misreading(Role::A)?.into_iter().chain(self.misreading(Role::B)?).collect();
        if faults.is_empty() {
            faults.extend(self.mispairing()?);
        }
        let what = format!("C at {} {}", place(self.0.problem, self.0.at), faults.join(". It also "));
        let cause = "an index expression. The elements above are given as [row][column] of op(A) and op(B)";
        Ok((!faults.is_empty()).then(|| Finding::new(Diagnosis::WrongIndex, what, cause)))
    }

    /// The elements in the memory of a matrix, with its padding.
    fn len(&self, role: Role) -> usize {
        let storage = self.0.problem.storage(role);
        storage.stride().saturating_mul(storage.batch)
    }

    /// The element of an operand that belongs to term number `term` of the element of C.
    fn factor(&self, role: Role, term: usize) -> Place {
        if role == Role::A { Place { col: term, ..self.0.at } } else { Place { row: term, ..self.0.at } }
    }

    fn name(&self, role: Role, index: usize) -> String {
        let storage = self.0.problem.storage(role);
        let (batch, within) = (index / storage.stride(), index % storage.stride());
        let Place { row, col, .. } = storage.place(batch, within / storage.ld(), within % storage.ld());
        let matrix = if self.0.problem.batch > 1 { format!(" of matrix {batch}") } else { String::new() };
        format!("{role}[{row}][{col}]{matrix}")
    }

    fn put(&mut self, role: Role, is_one: Selection) -> Result<(), PointError> {
        self.0.put(role, |at| is_one(at).into())
    }

    /// Whether the element of C depends on any of the selected elements of an operand.
    fn reads(&mut self, role: Role, is_selected: Selection) -> Result<bool, PointError> {
        self.put(role, is_selected)?;
        Ok(self.0.run()? != Value::ZERO)
    }

    fn reads_within(&mut self, role: Role, indices: Range<usize>, among: Selection) -> Result<bool, PointError> {
        let storage = self.0.problem.storage(role);
        self.reads(role, &|at| indices.contains(&storage.index(at)) && among(at))
    }

    /// The lowest index from `start` on that is read, or with `is_last` the highest.
    fn find(&mut self, role: Role, start: usize, is_last: bool, among: Selection) -> Result<Option<usize>, PointError> {
        let mut range = start..self.len(role);
        if !self.reads_within(role, range.clone(), among)? {
            return Ok(None);
        }
        while range.len() > 1 {
            let middle = range.start.midpoint(range.end);
            let (low, high) = (range.start..middle, middle..range.end);
            let (tried, other) = if is_last { (high, low) } else { (low, high) };
            range = if self.reads_within(role, tried.clone(), among)? { tried } else { other };
        }
        Ok(Some(range.start))
    }

    /// Names the first few indices, and the last if it is not among them.
    fn listed(&self, role: Role, first: &[usize], last: usize) -> String {
        let names: Vec<String> = first.iter().map(|&index| self.name(role, index)).collect();
        let end = if first.contains(&last) { String::new() } else { format!(" ... {}", self.name(role, last)) };
        names.join(", ") + &end
    }

    /// Describes the elements of an operand that are read, if they are not the right ones.
    fn misreading(&mut self, role: Role) -> Result<Option<String>, PointError> {
        self.put(if role == Role::A { Role::B } else { Role::A }, &|_| true)?;
        // A result that is not 0 for an operand of zeros comes from something else, and would seem to depend on all.
        if self.reads(role, &|_| false)? {
            return Ok(None);
        }
        let Some(last) = self.find(role, 0, true, &|_| true)? else { return Ok(None) };
        let mut first = Vec::new();
        while first.len() < NAMED && first.last() != Some(&last) {
            let Some(next) = self.find(role, first.last().map_or(0, |index| index + 1), false, &|_| true)? else {
                break;
            };
            first.push(next);
        }
        let (storage, k, at) = (self.0.problem.storage(role), self.0.problem.size.k, self.0.at);
        let index = |term| storage.index(self.factor(role, term));
        let right = self.listed(role, &(0..k.min(NAMED)).map(index).collect::<Vec<_>>(), index(k - 1));
        let found = self.listed(role, &first, last);
        if found != right {
            return Ok(Some(format!("depends on {found}, and should depend on {right}")));
        }
        let is_foreign =
            |it: Place| it.batch != at.batch || if role == Role::A { it.row != at.row } else { it.col != at.col };
        let foreign = self.find(role, 0, false, &is_foreign)?;
        Ok(foreign.map(|index| format!("depends on {}, and should depend only on {right}", self.name(role, index))))
    }

    /// Describes a term whose element of A is multiplied by the wrong element of B.
    fn mispairing(&mut self) -> Result<Option<String>, PointError> {
        let [a, b] = [Role::A, Role::B].map(|role| self.0.problem.storage(role));
        let k = self.0.problem.size.k;
        for term in [0, 1.min(k - 1), k - 1] {
            let (own, right) = (self.factor(Role::A, term), self.factor(Role::B, term));
            self.put(Role::A, &|at| at == own)?;
            if self.reads(Role::B, &|_| false)? {
                break;
            }
            if let Some(partner) = self.find(Role::B, 0, false, &|at| at != right)? {
                let [partner, right] = [partner, b.index(right)].map(|index| self.name(Role::B, index));
                return Ok(Some(format!(
                    "multiplies {} by {partner}, and should multiply it only by {right}",
                    self.name(Role::A, a.index(own))
                )));
            }
        }
        Ok(None)
    }
}
