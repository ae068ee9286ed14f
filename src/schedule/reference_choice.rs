//! Decides where a row is checked: whether its GPU makes the inputs and compares, and whether it computes the reference.
//!
//! The choice does not depend on the number of threads, so that norms do not either.

use super::{PoolId, RowKey, RowPlan, Sweep};
use crate::backend::LaunchPlan;
use crate::problem::{Bytes, Coverage, Placement, Problem, ReferenceMode, Settings};
use crate::verify::{ComputedOn, ReferenceScope, ReferenceShape};
use crate::worker::{DeviceReference, room_for_reference};

/// If the tensors have fewer elements than this together, copying them costs no more than launching kernels on them.
const FEWEST_ELEMENTS: u128 = 1 << 18;

/// Rough costs on the host: of an operation of the reference, and of storing and comparing one element.
const HOST_FLOP_SECONDS: f64 = 5e-12;
const HOST_ELEMENT_SECONDS: f64 = 2e-9;

/// The rough cost of allocating and certifying a reference on a GPU.
const GPU_OVERHEAD_SECONDS: f64 = 1e-3;

/// Above either of these, the CPU samples the reference, unless the job asks for `verify: full`.
const MOST_GPU_SECONDS: f64 = 4.0;
const MOST_GPU_BYTES: Bytes = Bytes::mib(8192);

pub fn is_small(problem: &Problem) -> bool {
    let elements = problem.tensors().map(|it| it.storage.bytes().0 * 8 / it.storage.dtype.bits() as u128);
    elements.sum::<u128>() < FEWEST_ELEMENTS
}

impl Sweep {
    /// Whether the GPU makes the row's inputs and compares its results. Its kernels index k in 32 bits, and know
    /// only the products of BLAS.
    pub(super) fn checks_on_device(&self, RowKey { point, pool, .. }: RowKey) -> bool {
        let (problem, mode) = (self.problem(point), self.settings(point).reference);
        let suits_kernels = problem.size.k < 1 << 32 && problem.is_blas();
        pool != PoolId::Cpu && mode == ReferenceMode::Auto && !is_small(problem) && suits_kernels
    }

    /// The scope of a reference on the CPU. A product that may run in panels keeps no inputs, unless they are from files.
    pub(super) fn cpu_reference(&self, point: usize) -> ReferenceScope {
        let Settings { coverage, streamed, placement, .. } = *self.settings(point);
        let (problem, may_be_cut) = (self.problem(point), streamed || placement == Placement::Split);
        let holds_inputs = !may_be_cut || !problem.is_blas() || problem.inputs.has_files();
        ReferenceScope { coverage, holds_inputs, computed_on: ComputedOn::Cpu }
    }

    pub(super) fn reference_for(&self, key: RowKey, plan: &RowPlan) -> ReferenceScope {
        if !self.suits_gpu_reference(key, plan) {
            return self.cpu_reference(key.point);
        }
        let holds_inputs = self.problem(key.point).inputs.has_files();
        ReferenceScope { coverage: Coverage::Full, holds_inputs, computed_on: ComputedOn::Gpu }
    }

    fn suits_gpu_reference(&self, key: RowKey, plan: &RowPlan) -> bool {
        let (problem, settings) = (self.problem(key.point), self.settings(key.point));
        let (RowPlan::OneDevice(plan), Some(device)) = (plan, self.pools.roomiest(key.pool)) else { return false };
        if !self.checks_on_device(key) || plan.paneling.is_some() || problem.in_place || settings.memory_limit.is_some()
        {
            return false;
        }
        let shape = ReferenceShape::whole(problem);
        let Some(time) = DeviceReference::estimated_time(&shape, problem.size.k, device) else { return false };
        let on_host = problem.flops() * HOST_FLOP_SECONDS + problem.outputs() * HOST_ELEMENT_SECONDS;
        let is_quicker = time.as_secs_f64() + GPU_OVERHEAD_SECONDS < on_host;
        let is_affordable = time.as_secs_f64() <= MOST_GPU_SECONDS && shape.bytes() <= MOST_GPU_BYTES;
        // The plan's workspace is left out, so that a point and its baseline get the same reference and run in one task.
        // The host needs room too, because a diagnosis downloads the reference.
        let fits = LaunchPlan::tensor_memory(problem) + room_for_reference(problem) <= device.usable_memory()
            && shape.bytes() * 4 <= self.machine.cpu.memory;
        is_quicker && fits && (is_affordable || settings.coverage == Coverage::Full)
    }
}
