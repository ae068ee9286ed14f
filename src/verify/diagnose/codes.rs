//! Finds how a kernel unpacks 4-bit weights, by running it on an A that has a single term in each row.

use std::ops::Range;

use super::Finding;
use super::experiment::Experiment;
use crate::outcome::{Diagnosis, PointError};
use crate::problem::{Role, WeightFormat};
use crate::text::number;

/// The magnitude of A's term. It makes every product a whole number that no activation changes.
const FACTOR: f64 = 16.0;

/// The terms that are tried, which lie in both nibbles and in two bytes.
const TERMS: usize = 4;

pub struct CodeProbe<'a>(pub Experiment<'a>);

impl CodeProbe<'_> {
    pub fn wrong_unpacking(&mut self) -> Result<Option<Finding>, PointError> {
        let Some(weights) = self.0.problem.weights else { return Ok(None) };
        for term in 0..TERMS.min(self.0.problem.size.k) {
            if let Some(finding) = self.wrong_value(weights.format, term)?.or(self.wrong_order(term)?) {
                return Ok(Some(finding));
            }
        }
        Ok(None)
    }

    /// The weight that the kernel multiplies this term by. An activation hides one of the two signs, so both are tried.
    fn weight(&mut self, term: usize) -> Result<f64, PointError> {
        let mut largest = |sign: f64| {
            self.0.put(Role::A, |at| f64::from(at.col == term) * sign * FACTOR)?;
            self.0.run().map(|element| element.re.max(0.0))
        };
        Ok((largest(1.0)? - largest(-1.0)?) / FACTOR)
    }

    fn wrong_value(&mut self, format: WeightFormat, term: usize) -> Result<Option<Finding>, PointError> {
        let mut misread = Vec::new();
        for code in 0..16 {
            let value = format.decode(code) - format.middle();
            self.0.put(Role::B, |_| value)?;
            misread.extend(Some(self.weight(term)?).filter(|&found| found != value).map(|found| (code, value, found)));
        }
        // If nearly all are wrong, the fault lies elsewhere.
        Ok(misread.first().filter(|_| misread.len() <= 8).map(|&(code, value, found)| {
            let (nibble, count) = (["low", "high"][term % 2], misread.len());
            let what = format!(
                "in a {nibble} nibble, the code {code} is read as {} and not as {} ({count} of 16 codes are wrong)",
                number(found),
                number(value)
            );
            Finding::new(
                Diagnosis::WrongUnpacking,
                what,
                "a wrong entry in a table, or a sign that is lost or extended",
            )
        }))
    }

    /// Bisects k for the weight that a term of A is multiplied by.
    fn wrong_order(&mut self, term: usize) -> Result<Option<Finding>, PointError> {
        let mut range = 0..self.0.problem.size.k;
        let mut reads = |terms: &Range<usize>| {
            self.0.put(Role::B, |at| terms.contains(&at.row).into())?;
            self.weight(term).map(|weight| weight == 1.0)
        };
        if reads(&(term..term + 1))? {
            return Ok(None);
        }
        while range.len() > 1 {
            let middle = range.start.midpoint(range.end);
            range = if reads(&(range.start..middle))? { range.start..middle } else { middle..range.end };
        }
        Ok(reads(&range)?.then(|| {
            let what = format!("term {term} of A is multiplied by weight {} of the column", range.start);
            Finding::new(Diagnosis::WrongUnpacking, what, "another order of the nibbles, which `prepare` has to make")
        }))
    }
}
