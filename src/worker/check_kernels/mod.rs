//! Launches the kernels of kernels/verify/, which make inputs, compare results and compute the reference on a GPU.

mod arguments;
mod reference;

use std::collections::HashMap;

use bytemuck::{bytes_of, cast_slice};

pub use arguments::{Matrix, check_builds};
pub use reference::DeviceReference;

use crate::cuda::compile::Binaries;
use crate::cuda::driver::{Address, Buffer, Context, CopyStream, Function, LaunchConfig, Module};
use crate::outcome::PointError;
use crate::problem::Role;
use crate::verify::{DeviceTally, Formula, TestCase};
use arguments::{Distribution, Epilogue, ExactnessProbe, OneSignProbe, PrecisionProbe, THREADS, extents};

/// The grid does not depend on the GPU, so neither does the order in which norms are summed.
const MOST_BLOCKS: usize = 1024;

/// The size of each of the two scratch buffers. The exactness probe's table is the largest thing that must fit.
const SCRATCH_BYTES: usize = 2 << 20;

pub struct CheckKernels<'a> {
    context: &'a Context,
    functions: HashMap<String, Function>,
    /// For a probe's table, or for the indices of a gather.
    inputs: Buffer,
    /// For tallies, or for gathered elements.
    outputs: Buffer,
}

/// The launch configuration of a grid-stride loop over `items`.
fn grid(items: usize) -> LaunchConfig {
    LaunchConfig::linear(items.div_ceil(THREADS).clamp(1, MOST_BLOCKS), THREADS)
}

impl<'a> CheckKernels<'a> {
    pub fn load(context: &'a Context, binaries: &Binaries) -> Result<Self, PointError> {
        let (inputs, outputs) = (Buffer::new(SCRATCH_BYTES)?, Buffer::new(SCRATCH_BYTES)?);
        let mut functions = HashMap::new();
        for binary in binaries.all() {
            let module = Module::load(binary)?;
            for name in binary.parameter_bytes.keys() {
                functions.insert(name.clone(), module.function(name)?);
            }
        }
        Ok(Self { context, functions, inputs, outputs })
    }

    fn launch(&self, name: &str, config: LaunchConfig, arguments: &[&[u8]]) -> Result<(), PointError> {
        self.functions[name].launch(&self.context.stream, config, arguments)
    }

    fn upload(&self, to: Address, bytes: &[u8]) -> Result<(), PointError> {
        let copy = |offset: usize, piece: &mut [u8]| piece.copy_from_slice(&bytes[offset..][..piece.len()]);
        self.context.upload(CopyStream::Main, (to, bytes.len()), copy).map(drop)
    }

    fn stage(&self, bytes: &[u8]) -> Result<Address, PointError> {
        assert!(bytes.len() <= self.inputs.len);
        self.upload(self.inputs.address, bytes).map(|()| self.inputs.address)
    }

    /// The suffix of the names of a probe's kernels, and their argument. With `has_table`, the probe's table is uploaded.
    fn probe(&self, formula: Formula, has_table: bool) -> Result<(&'static str, Vec<u8>), PointError> {
        let table = |bytes| if has_table { self.stage(bytes) } else { Ok(0) };
        Ok(match formula {
            Formula::Exactness { size, keys, free, inverse, sums, sums_per_row } => {
                let ([row_key, col_key], sums) = (keys.map(|key| key.bits()), table(cast_slice(sums))?);
                let probe =
                    ExactnessProbe { extents: extents(size), row_key, col_key, free, inverse, sums, sums_per_row };
                ("exactness", bytes_of(&probe).into())
            }
            Formula::Precision { size, key, full, spans_range, values } => {
                let (key, full, values) = (key.bits(), full as usize, table(cast_slice(values))?);
                let probe =
                    PrecisionProbe { extents: extents(size), key, full, values, spans_range: spans_range.into() };
                ("precision", bytes_of(&probe).into())
            }
            Formula::OneSign { size, key, levels, period, sums } => {
                let (key, sums) = (key.bits(), table(cast_slice(sums))?);
                ("one_sign", bytes_of(&OneSignProbe { extents: extents(size), key, levels, period, sums }).into())
            }
            Formula::Job(_) | Formula::OnHost => unreachable!("it is no probe that a GPU computes"),
        })
    }

    /// Launches the kernel that generates a test case's matrix. Returns false for a matrix from a file.
    pub fn fill(&self, matrix: &Matrix, role: Role, formula: Formula) -> Result<bool, PointError> {
        let (name, argument) = match formula {
            Formula::Job(job) => match Distribution::of(job.problem, role) {
                Some(distribution) => ("job", bytes_of(&distribution).into()),
                None => return Ok(false),
            },
            _ => self.probe(formula, matches!(formula, Formula::Precision { full, .. } if full == role))?,
        };
        self.launch(&format!("fill_{name}"), grid(matrix.elements()), &[bytes_of(matrix), &argument]).map(|()| true)
    }

    /// Compares C with a test case's answer. `reference` is the GPU's reference and the address of C's old values.
    pub fn compare(
        &self,
        c: &Matrix,
        case: &dyn TestCase,
        reference: Option<(&DeviceReference, Address)>,
    ) -> Result<Vec<DeviceTally>, PointError> {
        let (config, tallies) = (grid(c.elements()), self.outputs.address);
        let epilogue = Epilogue { alpha: case.epilogue().alpha, beta: case.epilogue().beta };
        let launch = |name: &str, more: &[&[u8]]| {
            self.launch(name, config, &[&[bytes_of(c), bytes_of(&tallies)], more].concat())
        };
        match (case.formula(), reference) {
            (Formula::Job(job), Some((reference, old_c))) => launch(
                "compare_with_reference",
                &[bytes_of(&epilogue), bytes_of(&reference.argument), bytes_of(&job.bound), bytes_of(&old_c)],
            )?,
            (Formula::Job(_), None) => launch("require_finite", &[])?,
            (formula, _) => {
                let (name, probe) = self.probe(formula, true)?;
                launch(&format!("compare_{name}"), &[bytes_of(&epilogue), &probe])?
            }
        }
        self.context.read((tallies, config.grid[0] as usize * size_of::<DeviceTally>()))
    }

    /// The bytes of the elements with these indices.
    pub fn gather(&self, elements: Address, element_bytes: usize, indices: &[usize]) -> Result<Vec<u8>, PointError> {
        let mut gathered = Vec::with_capacity(indices.len() * element_bytes);
        for indices in indices.chunks(SCRATCH_BYTES / element_bytes.max(size_of::<usize>())) {
            let (staged, to, len) =
                (self.stage(cast_slice(indices))?, self.outputs.address, indices.len() * element_bytes);
            let arguments = [elements, element_bytes as u64, staged, indices.len() as u64, to];
            self.launch("gather", grid(len), &arguments.each_ref().map(bytes_of))?;
            self.context.download(CopyStream::Main, (to, len), |_, bytes| gathered.extend_from_slice(bytes))?;
        }
        Ok(gathered)
    }
}
