//! What a simulated GPU does when it is asked for a reference. It is for the tests, and not in release builds.

use super::{ReferenceDevice, ReferenceShape, SEGMENT};
use crate::host::product::Factor;
use crate::outcome::PointError;
use crate::problem::{Problem, Role};

pub struct SimulatedReference {
    problem: Problem,
    shape: ReferenceShape,
    /// The index of a number that comes out wrong, and what is added to it.
    fault: Option<(usize, f64)>,
    /// Copies of the A and B that are in place.
    pub operands: [Vec<u8>; 2],
    numbers: Vec<f64>,
}

impl SimulatedReference {
    pub fn new(problem: &Problem, fault: Option<(usize, f64)>) -> Self {
        let shape = ReferenceShape::whole(problem);
        Self { problem: problem.clone(), shape, fault, operands: Default::default(), numbers: Vec::new() }
    }
}

impl ReferenceDevice for SimulatedReference {
    fn compute(&mut self, shape: &ReferenceShape, _: &[f64], _: &dyn Fn()) -> Result<(), PointError> {
        self.numbers = vec![0.0; shape.bytes().length() / size_of::<f64>()];
        shape.compute(
            Factor::pair(
                &self.problem,
                &self.problem.per_tensor(|it| &self.operands[usize::from(it.role == Role::B)][..]),
            ),
            &mut self.numbers,
        );
        self.fault.inspect(|&(index, error)| self.numbers[index] += error);
        Ok(())
    }

    fn project(&mut self, weights: &[f64]) -> Result<Vec<f64>, PointError> {
        let ReferenceShape { batch, lines, across, width, is_complex, .. } = self.shape;
        let mut sums = Vec::new();
        for (line, numbers) in self.numbers.chunks(across * width).take(batch * lines).enumerate() {
            let weights = &weights[line / lines * across..][..across];
            for (numbers, weights) in numbers.chunks(SEGMENT * width).zip(weights.chunks(SEGMENT)) {
                sums.extend((0..width).map(|plane| {
                    let weights = weights.iter().map(|&it| if plane > usize::from(is_complex) { it.abs() } else { it });
                    numbers.chunks(width).zip(weights).map(|(element, weight)| element[plane] * weight).sum::<f64>()
                }));
            }
        }
        Ok(sums)
    }

    fn gather(&mut self, elements: &[usize]) -> Result<Vec<f64>, PointError> {
        let width = self.shape.width;
        Ok(elements.iter().flat_map(|index| &self.numbers[index * width..][..width]).copied().collect())
    }

    fn download(&mut self) -> Result<Vec<f64>, PointError> {
        Ok(self.numbers.clone())
    }
}
