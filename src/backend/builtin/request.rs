//! The input to a built-in kernel's planning: the product's shape, the job's tile and parameters, and the GPU.

use std::ops::RangeInclusive;

use super::cost_model::DeviceRates;
use super::{Operands, Pointer, Shape};
use crate::backend::PlanRequest;
use crate::device::Gpu;
use crate::problem::{Layout, Precision, Role, Tile, Variant};

#[derive(Clone, Copy)]
pub struct KernelRequest<'a> {
    pub shape: Shape,
    pub variant: &'a Variant,
    pub gpu: &'a Gpu,
    pub rates: DeviceRates,
    /// The problem's original layout. The job states tiles and parameters for this layout.
    layout: Layout,
}

impl<'a> KernelRequest<'a> {
    /// Fails if the problem's precision is not in `supported`, or if the device is not a GPU.
    pub fn new(request: PlanRequest<'a>, name: &str, supported: &[Precision]) -> Result<Self, String> {
        let PlanRequest { problem, variant, device, .. } = request;
        if !supported.contains(&problem.precision) {
            let names: Vec<_> = supported.iter().map(|precision| precision.name()).collect();
            return Err(format!("{name} has no {}; it has {}", problem.precision, names.join(", ")));
        }
        let gpu = device.gpu.as_ref().ok_or_else(|| format!("{name} needs a GPU"))?;
        Ok(Self {
            shape: Shape::of(problem),
            variant,
            gpu,
            rates: DeviceRates::of(gpu, &device.model),
            layout: problem.layout,
        })
    }

    /// The problem's own tensors, in the kernel's order. For a column-major problem, A and B are swapped.
    pub fn operands(&self) -> Operands {
        Operands { sides: self.oriented([Role::A, Role::B]).map(Pointer::tensor), c: Pointer::tensor(Role::C) }
    }

    /// A task on the same GPU and with the same layout, but with another shape and variant.
    pub fn with(self, shape: Shape, variant: &'a Variant) -> Self {
        Self { shape, variant, ..self }
    }

    /// Converts a pair for m and n from the job's order to the kernel's order, or back. The two are swapped for a
    /// column-major problem.
    pub fn oriented<T>(&self, [m, n]: [T; 2]) -> [T; 2] {
        if self.layout == Layout::Row { [m, n] } else { [n, m] }
    }

    /// The job's tile, if it states one: as stated, and as the kernel's BM, BN and BK. For a square tile, `depth`
    /// computes BK from the side.
    pub fn stated_tile(&self, depth: impl FnOnce(usize) -> usize) -> Option<(Tile, [usize; 3])> {
        let tile = self.variant.tile?;
        let [m, n, k] = tile.extents(depth);
        let [m, n] = self.oriented([m, n]);
        Some((tile, [m, n, k]))
    }

    /// A kernel's tile as the job would state it.
    pub fn shown(&self, [m, n, k]: [usize; 3]) -> Tile {
        let [m, n] = self.oriented([m, n]);
        self.variant.tile.unwrap_or(Tile::Block(m as u32, n as u32, k as u32))
    }

    pub fn parameter(&self, name: &str, range: RangeInclusive<usize>) -> Result<Option<usize>, String> {
        let read = |text: &String| {
            let (least, most) = (range.start(), range.end());
            (text.parse().ok().filter(|value| range.contains(value)))
                .ok_or_else(|| format!("{name} is {text}; for this point it is from {least} to {most}"))
        };
        self.variant.params.0.get(name).map(read).transpose()
    }
}
