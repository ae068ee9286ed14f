//! `cuda-ozaki`: f64 and cf64 GEMM on the int8 tensor cores, by the Chinese remainder theorem. What the guard cannot show
//! to be accurate, a native kernel computes. docs/ozaki.md describes the method.

mod launches;
mod moduli;
mod panels;
#[cfg(test)]
mod tests;

pub(super) use moduli::Divider;

use itertools::Itertools;

use super::cost_model::LAUNCH_NS;
use super::launch_list::AddedProduct;
use super::{
    BuiltinKernel, CudaMma, CudaSimt, CudaTiled, CudaWgmma, KernelEpilogue, KernelRequest, LaunchListBuilder, Operands,
    Pointer, Product, Shape,
};
use crate::backend::{Backend, BackendSpec, LaunchPlan, PlanRequest};
use crate::outcome::PointError;
use crate::problem::{Bytes, DType, Precision, Variant, axes};
use launches::{Scheme, product_of_planes};
use moduli::{CHUNK_TERMS, MOST_CHUNKS, Moduli};

const NAME: &str = "cuda-ozaki";

/// The launches of a call other than the GEMMs of the usual moduli.
const OTHER_LAUNCHES: f64 = 13.0;

/// The f64 instructions that measure and scale a real and a complex term, and those that rebuild one real number.
const F64_PER_TERM: [f64; 2] = [5.0, 25.0];
const F64_PER_ELEMENT: f64 = 100.0;

/// Residues fill every bit, and a call is long. So the card runs into its power limit, which the cost models leave out.
const THROTTLING: f64 = 1.25;

/// The share of the peak of the f64 units that a native kernel reaches.
const NATIVE_EFFICIENCY: f64 = 0.8;

const PRECISIONS: &[Precision] = &[Precision::F64, Precision::Cf64];

pub struct CudaOzaki;

impl CudaOzaki {
    /// Whether the scheme could beat a native kernel if its GEMMs took no time. This spares small products a costly plan.
    pub fn can_pay(request: PlanRequest) -> bool {
        KernelRequest::new(request, NAME, PRECISIONS).is_ok_and(|task| passes_ns(&task) < native_ns(&task))
    }
}

impl Backend for CudaOzaki {
    fn spec(&self) -> BackendSpec<'_> {
        BackendSpec {
            has_tiles: true,
            parameters: &["CLUSTER", "PARTS", "STAGES"],
            axes: axes::FUSED,
            ..BackendSpec::gpu(NAME)
        }
    }

    fn plan(&self, request: PlanRequest) -> Result<LaunchPlan, PointError> {
        plan(request).map_err(PointError::Skip)
    }
}

fn moduli_of(shape: &Shape) -> Moduli {
    Moduli::of(shape.c.dtype.is_complex())
}

fn int8_kernel(task: KernelRequest) -> Result<Product, String> {
    if task.gpu.capability == 90 {
        return CudaWgmma::choose(task);
    }
    task.parameter("CLUSTER", 1..=1)?;
    CudaMma::choose(task)
}

fn native_kernel(task: KernelRequest, model: &str) -> Result<Product, String> {
    match task.shape.precision {
        precision if CudaMma::can_pay(precision, task.gpu, model) => CudaMma::choose(task),
        Precision::F64 => CudaSimt::choose(task),
        _ => CudaTiled::choose(task),
    }
}

/// The time of a native kernel that keeps the device busy.
fn native_ns(KernelRequest { shape, gpu, rates, .. }: &KernelRequest) -> f64 {
    let ([m, n, k], moduli) = (shape.extents().map(|extent| extent as f64), moduli_of(shape));
    let rate = rates.limited(f64::MAX, rates.units.f64.max(rates.units.tensor_f64)) * gpu.multiprocessors as f64;
    m * n * k * shape.batch() as f64 * moduli.parts.pow(2) as f64 / (rate * NATIVE_EFFICIENCY)
}

/// The time outside the GEMMs: the operands are read twice, their planes are written, and those of C become C.
fn passes_ns(task: &KernelRequest) -> f64 {
    let moduli = moduli_of(&task.shape);
    let plane = &product_of_planes(&task.shape, moduli.parts, DType::I8);
    let bytes = |shape: &Shape, reads: usize| {
        shape.sides.map(|side| side.bytes() * reads).into_iter().sum::<Bytes>() + shape.c.bytes()
    };
    let [m, n, k] = task.shape.extents().map(|extent| extent as f64);
    let instructions = (m + n) * k * F64_PER_TERM[moduli.parts - 1] + m * n * F64_PER_ELEMENT * moduli.parts as f64;
    let rate = task.rates.limited(f64::MAX, task.rates.units.f64) * task.gpu.multiprocessors as f64;
    task.rates.pass_ns(bytes(&task.shape, 2) + bytes(plane, 1) * moduli.usual)
        + instructions * task.shape.batch() as f64 / rate
        + OTHER_LAUNCHES * LAUNCH_NS
}

/// The launches of one panel, and what the plan reports of them.
struct AddedPanel {
    of_residues: Product,
    paths: [(&'static str, AddedProduct); 2],
    path_counts: Pointer,
    usual_ns: f64,
}

fn add_panel(
    list: &mut LaunchListBuilder,
    task: KernelRequest,
    operands: Operands,
    model: &str,
) -> Result<AddedPanel, String> {
    // A tile of the native kernel is whole or skipped, and the store of swap-AB has no bytes.
    let native_variant = &Variant::of(NAME).with_default("PARTS", "1");
    let int8_variant = &task.variant.clone().with_default("SWAP_AB", "0");
    let moduli = moduli_of(&task.shape);
    let residue_task = task.with(product_of_planes(&task.shape, moduli.parts, DType::I8), int8_variant);
    let magnitude_task = task.with(product_of_planes(&task.shape, 1, DType::I32), int8_variant);
    let native_task = task.with(task.shape, native_variant);
    let (of_residues, of_magnitudes) = (int8_kernel(residue_task)?, int8_kernel(magnitude_task)?);
    let native = native_kernel(native_task, model)?;

    let modulus_ns = of_residues.nanoseconds.unwrap_or_default() * THROTTLING + LAUNCH_NS;
    let usual_ns = moduli.usual as f64 * modulus_ns + passes_ns(&task);
    // Inputs that need no native tile always take the scheme. Otherwise the probes might never reach it.
    let break_even = (native_ns(&task) / usual_ns * moduli.usual as f64).max(moduli.most() as f64 + 1.0);
    // A job that names this backend wants the scheme, even where one native tile takes as long as all of them.
    let wave = if task.variant.backend == NAME { 1 } else { task.gpu.multiprocessors };

    let scheme = Scheme::new(list, task, operands, native.kernel.tile, break_even, wave);
    scheme.add_measuring(list);
    let unchanged = KernelEpilogue::PartialSums(Some(scheme.skip_flag(moduli.most())));
    of_magnitudes.add_to(list, magnitude_task, scheme.first, unchanged)?;
    scheme.add_residues(list);
    let add_modulus = |index| {
        let epilogue = KernelEpilogue::Residue(scheme.skip_flag(index), moduli.divider(index));
        of_residues.add_to(list, residue_task, scheme.operands(index), epilogue)
    };
    let int8_added = (0..moduli.most()).map(add_modulus).collect::<Result<Vec<_>, _>>()?.swap_remove(0);
    scheme.add_rebuilding(list);
    let native_added = native.add_to(list, native_task, operands, scheme.native_epilogue)?;

    Ok(AddedPanel {
        of_residues,
        paths: [("ozaki", int8_added), ("native fallback", native_added)],
        path_counts: scheme.path_counts,
        usual_ns,
    })
}

fn plan_in_panels(task: KernelRequest, size: [usize; 3], model: &str) -> Result<LaunchPlan, String> {
    let mut list = LaunchListBuilder::default();
    let mut added: Vec<_> = panels::cut(task.shape, task.operands(), size)
        .map(|(shape, operands)| add_panel(&mut list, task.with(shape, task.variant), operands, model))
        .try_collect()?;
    // Without an estimate, `cuda-auto` prefers any other kernel.
    let estimated_ns = Some(added.iter().map(|it| it.usual_ns).sum()).filter(|&ns| ns < native_ns(&task));
    let panels = if added.len() > 1 { format!(", {} panels", added.len()) } else { String::new() };
    let first = added.swap_remove(0);
    let paths = first.paths.map(|(name, path)| path.on_path(&format!("{name}{panels}")));
    Ok(LaunchPlan { estimated_ns, ..list.finish(&first.of_residues, paths.into(), Some(first.path_counts)) })
}

/// The plan with the largest panels whose workspace fits, or else the plan with the smallest.
fn plan(request: PlanRequest) -> Result<LaunchPlan, String> {
    let task = KernelRequest::new(request, NAME, PRECISIONS)?;
    if task.gpu.capability < 75 {
        return Err(format!("{NAME} needs sm_75 or later; this device is sm_{}", task.gpu.capability));
    }
    if task.shape.extents()[2] > MOST_CHUNKS * CHUNK_TERMS {
        return Err(format!("{NAME} takes a k of at most {}", MOST_CHUNKS * CHUNK_TERMS));
    }
    let fits = |bytes: Bytes| bytes <= request.room();
    // Panels cannot help if the matrices alone are too large.
    let tries = if fits(LaunchPlan::tensor_memory(request.problem)) { usize::MAX } else { 1 };
    (panels::sizes(&task.shape).take(tries))
        .map(|size| plan_in_panels(task, size, &request.device.model))
        .find_or_last(|plan| plan.as_ref().is_ok_and(|plan| fits(plan.memory(request.problem))))
        .expect("the first size is the whole product")
}
