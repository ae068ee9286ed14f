//! The backends, which are the ways to compute a product. A backend turns a point into a [`LaunchPlan`], without
//! touching a device. A worker then loads that plan as a kernel.

mod builtin;
mod cpu;
mod in_place;
mod kernel;
mod launch_plan;
mod registry;
#[cfg(feature = "simulation")]
pub mod simulated;
pub mod streamed;
pub mod user;
mod vendor;

pub use builtin::wgmma_fitting;
pub use kernel::{Algorithms, CpuKernel, GpuKernel, HostKernel, Kernel, Paths};
pub use launch_plan::{KernelTraits, LaunchPlan};
pub use registry::Registry;

use crate::device::{Device, Library};
use crate::outcome::PointError;
use crate::problem::{Axis, Bytes, Problem, Variant, axes};

pub trait Backend: Send + Sync {
    fn spec(&self) -> BackendSpec<'_>;

    /// Plans the point. If the point cannot run, the error gives the reason with its numbers. Callers should use
    /// [`plan_point`], which also handles unsupported axes and in-place products.
    fn plan(&self, request: PlanRequest) -> Result<LaunchPlan, PointError>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processor {
    Cpu,
    Gpu,
}

/// What a backend needs from the machine, and which axes, tiles and parameters it supports.
#[derive(Clone, Copy)]
pub struct BackendSpec<'a> {
    pub name: &'a str,
    pub processor: Processor,
    pub needs: &'static [Library],
    /// The axes that the backend supports. A point is skipped if any other axis differs from its default.
    pub axes: &'static [&'static Axis],
    pub has_tiles: bool,
    /// The names that `params` may set.
    pub parameters: &'static [&'static str],
    /// Whether all the parameters take whole numbers.
    pub takes_numbers: bool,
}

impl<'a> BackendSpec<'a> {
    /// The libraries that every GPU backend needs. NVRTC is among them because the worker's support kernels are
    /// compiled at run time.
    pub const CUDA: &'static [Library] = &[Library::Driver, Library::Nvrtc];

    fn cpu(name: &'a str) -> Self {
        let (processor, axes) = (Processor::Cpu, axes::ALL);
        Self { name, processor, needs: &[], axes, has_tiles: false, parameters: &[], takes_numbers: true }
    }

    fn gpu(name: &'a str) -> Self {
        Self { processor: Processor::Gpu, needs: Self::CUDA, axes: axes::BLAS, ..Self::cpu(name) }
    }
}

/// A request to plan one point on one device.
#[derive(Clone, Copy)]
pub struct PlanRequest<'a> {
    pub problem: &'a Problem,
    pub variant: &'a Variant,
    pub device: &'a Device,
    /// The most memory that the point may use, if the job or the device's free memory sets a limit.
    pub limit: Option<Bytes>,
}

impl PlanRequest<'_> {
    /// The memory that a backend can count on.
    pub fn room(&self) -> Bytes {
        self.limit.map_or(self.device.usable_memory(), |limit| limit.min(self.device.usable_memory()))
    }
}

/// Plans a point with any backend. A point with an unsupported axis is skipped, and an in-place product is cut into
/// ordinary products, so [`Backend::plan`] sees neither.
pub fn plan_point(backend: &dyn Backend, request: PlanRequest) -> Result<LaunchPlan, PointError> {
    let (spec, problem) = (backend.spec(), request.problem);
    if let Some(axis) = axes::ALL.iter().find(|axis| !spec.axes.contains(axis) && !axis.is_default(problem)) {
        return Err(PointError::Skip(format!(
            "{} does not support {} {}",
            spec.name,
            axis.column,
            (axis.cell)(problem)
        )));
    }
    let plan = if problem.in_place { in_place::plan(backend, request) } else { backend.plan(request) };
    Ok(LaunchPlan { memory_limit: request.limit, ..plan? })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::problem::{Precision, Size};

    /// `cpu-naive`, as if it had been written before there was an axis `pad`.
    struct WithoutPad;

    impl Backend for WithoutPad {
        fn spec(&self) -> BackendSpec<'_> {
            static AXES: &[&Axis] = &[&axes::PRECISION, &axes::LAYOUT];
            BackendSpec { axes: AXES, ..BackendSpec::cpu("old") }
        }

        fn plan(&self, request: PlanRequest) -> Result<LaunchPlan, PointError> {
            cpu::CpuNaive.plan(request)
        }
    }

    #[test]
    fn a_point_that_sets_an_axis_unknown_to_its_backend_is_skipped() {
        let (variant, device) = (&Variant::of("old"), &Device::typical_gpu(90));
        let plan = |pad| {
            let problem = &Problem { pad, ..Problem::new(Size::new(4, 4, 4), Precision::F64) };
            plan_point(&WithoutPad, PlanRequest { problem, variant, device, limit: None }).err()
        };
        assert_eq!([plan(0), plan(3)], [None, Some(PointError::Skip("old does not support pad 3".into()))]);
    }
}
