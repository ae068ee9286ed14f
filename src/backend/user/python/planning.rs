//! What users' Python functions and the backends `numpy` and `torch` have in common when they are planned.

use super::PythonCall;
use crate::backend::launch_plan::{GpuProgram, HostProgram, Program};
use crate::backend::user::program::{EntryPoint, UserProgram};
use crate::backend::{BackendSpec, LaunchPlan, PlanRequest, Processor};
use crate::device::Library;
use crate::outcome::PointError;
use crate::problem::{Params, Role, axes};

pub fn python_spec(name: &str, processor: Processor) -> BackendSpec<'_> {
    match processor {
        Processor::Cpu => BackendSpec { needs: &[Library::Numpy], ..BackendSpec::cpu(name) },
        Processor::Gpu => BackendSpec {
            needs: &[Library::Driver, Library::Nvrtc, Library::Torch],
            axes: axes::ALL,
            ..BackendSpec::gpu(name)
        },
    }
}

pub fn python_plan(
    kernel: &str,
    call: PythonCall,
    needs_zeroed_c: bool,
    PlanRequest { problem, device, .. }: PlanRequest,
) -> Result<LaunchPlan, PointError> {
    let skip = |reason: &str| Err(PointError::Skip(reason.into()));
    // A result that is returned takes memory beside C.
    let workspace = problem.storage(Role::C).bytes() * usize::from(call.returns_result());
    let is_conjugated = problem.tensors().any(|it| it.storage.conjugated && it.storage.dtype.is_complex());
    let program = match &device.gpu {
        Some(gpu) if gpu.own_capability.is_some() => {
            return skip("PyTorch runs only the code of the GPU's own architecture, not that of --arch");
        }
        Some(_) => {
            let (entry_point, params) = (EntryPoint::Python(call), Params::default());
            let program = UserProgram { entry_point, params, sm_count: 0, needs_zeroed_c, workspace_bytes: None };
            Program::Gpu(GpuProgram::User(Box::new(program)))
        }
        None if is_conjugated => return skip("NumPy has no conjugated view of an array"),
        None => Program::Host(HostProgram::Python { call: Box::new(call), needs_zeroed_c }),
    };
    Ok(LaunchPlan { workspace, ..LaunchPlan::new(kernel, program) })
}
