//! Runs a kernel on made-up operands, and reads one element of its result.

use crate::outcome::PointError;
use crate::problem::{Epilogue, Place, Problem, Role, Value};
use crate::verify::kernel_under_test::{Contents, KernelUnderTest};

pub struct Experiment<'a> {
    pub kernel: &'a mut dyn KernelUnderTest,
    pub problem: &'a Problem,
    /// The element of C that is read.
    pub at: Place,
}

impl Experiment<'_> {
    pub fn put(&mut self, role: Role, element: impl Fn(Place) -> f64 + Sync) -> Result<(), PointError> {
        let problem = self.problem;
        let fill =
            |first, bytes: &mut [u8]| problem.fill_unscaled(role, first, bytes, |place| Value::from(element(place)));
        self.kernel.matrices().put(role, Contents::Experiment(&fill))
    }

    /// The element of the plain product of the operands that are in place, which must be a whole number. Under an
    /// activation, a negative one reads as 0.
    pub fn run(&mut self) -> Result<Value, PointError> {
        self.kernel.matrices().put(Role::C, Contents::Zeros)?;
        let problem = self.problem;
        Role::EXTRAS.into_iter().filter(|&role| problem.has(role)).try_for_each(|role| self.put(role, |_| 0.0))?;
        self.kernel.call(Epilogue::IDENTITY)?;
        let element = self.kernel.matrices().peek(Role::C, self.problem.storage(Role::C).index(self.at))?;
        // At whole numbers, GELU and SiLU are within 0.3 of ReLU.
        Ok(if self.problem.fusion.activation.is_smooth() { element.re.round().into() } else { element })
    }
}
