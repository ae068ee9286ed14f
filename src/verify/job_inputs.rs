//! The job's own inputs as a test case. Its answer is the f64 reference.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::bound::Bound;
use super::compare::Miss;
use super::fused_bound::FusedBound;
use super::prepared::{BlockLayout, ReferenceScope, factors};
use super::range::Range;
use super::reference::{Certificate, GpuReference, ReferenceShape, wrong_element};
use super::test_case::{Expected, TestCase, TestCaseKind, modulus};
use super::{Formula, Matrices};
use crate::outcome::PointError;
use crate::problem::{ByRole, Bytes, DType, Epilogue, Place, Problem, Role, Run, Storage, Value};

/// The job's inputs and reference, as a view of the shared memory that `prepare` has filled.
pub struct JobInputs<'a> {
    pub problem: &'a Problem,
    epilogue: Epilogue,
    /// A tensor is empty if it is generated on demand.
    tensors: ByRole<&'a [u8]>,
    c: Storage,
    /// The reference that the CPU has computed. Beside a GPU's reference it is a small sample.
    shape: ReferenceShape,
    numbers: &'a [f64],
    on_gpu: Option<GpuReference<'a>>,
    pub bound: Bound,
    pub(super) fused_bound: FusedBound,
    /// Whether `bound` is a job's `tolerance`, which applies to the final value alone.
    pub(super) has_tolerance: bool,
    /// Empty without a bias.
    biases: Arc<[f64]>,
    /// See [`ReferenceScope::lets_device_compare`].
    pub(super) lets_device_compare: bool,
}

impl<'a> JobInputs<'a> {
    pub fn new(problem: &'a Problem, scope: impl Into<ReferenceScope>, mut block: &'a [u8]) -> Self {
        let scope = scope.into();
        let BlockLayout { tensors, shape, certificate } = BlockLayout::new(problem, scope);
        let mut take = |bytes: Bytes| block.split_off(..bytes.length()).expect("the block has its layout's size");
        let tensors = problem.per_tensor(|tensor| take(tensors[tensor.role]));
        let numbers = bytemuck::cast_slice(take(shape.bytes()));
        let on_gpu = certificate.map(|bytes| GpuReference {
            shape: ReferenceShape::whole(problem),
            certificate: Certificate::new(problem, shape.clone(), take(bytes)),
            downloaded: OnceLock::new(),
        });
        let (c, bound) = (problem.storage(Role::C), Bound::new(problem, problem.accumulator()));
        let lets_device_compare = scope.lets_device_compare(problem);
        let mut biases = Vec::new();
        if problem.fusion.has_bias {
            let mut bytes = vec![0; c.dtype.bytes(c.cols)];
            problem.generate(Role::Bias, &mut bytes);
            c.dtype.decode(&bytes, |_, bias| biases.push(bias.re));
        }
        let (epilogue, fused_bound) = (problem.epilogue(), FusedBound::new(problem, problem.accumulator()));
        Self {
            problem,
            epilogue,
            tensors,
            c,
            shape,
            numbers,
            on_gpu,
            bound,
            fused_bound,
            has_tolerance: false,
            biases: biases.into(),
            lets_device_compare,
        }
    }

    /// The same test case, with only the elements of the reference that the CPU has computed itself.
    pub(super) fn cpu_sample(&self) -> Self {
        Self {
            tensors: self.tensors.clone(),
            shape: self.shape.clone(),
            on_gpu: None,
            biases: self.biases.clone(),
            ..*self
        }
    }

    pub fn has_gpu_reference(&self) -> bool {
        self.on_gpu.is_some()
    }

    /// Has the GPU compute the reference of the inputs that are in place, and certifies it.
    pub(super) fn compute_on_gpu(
        &mut self,
        matrices: &mut dyn Matrices,
        progress: &dyn Fn(),
    ) -> Result<(), PointError> {
        let Some(on_gpu) = &mut self.on_gpu else { return Ok(()) };
        on_gpu.downloaded.take();
        on_gpu.compute_and_certify(matrices, self.problem, (&self.shape, self.numbers), progress)
    }

    /// Copies a GPU's reference to the host. Until then, `expect` knows only the CPU's sample.
    pub(super) fn fetch_reference(&self, matrices: &mut dyn Matrices) -> Result<(), PointError> {
        self.on_gpu.as_ref().map_or(Ok(()), |on_gpu| on_gpu.download(matrices))
    }

    /// The most complete reference that the host has.
    fn reference(&self) -> (&ReferenceShape, &[f64]) {
        let fetched = self.on_gpu.as_ref().and_then(|it| Some((&it.shape, it.downloaded.get()?.as_slice())));
        fetched.unwrap_or((&self.shape, self.numbers))
    }

    /// The indices of the CPU's sample in `c`, which is C or a panel that begins at `corner`. None if the host has to
    /// compare all of C.
    pub(super) fn sample_within(&self, c: &Storage, corner: Place) -> Option<Vec<usize>> {
        self.lets_device_compare.then(|| self.shape.sample_within(c, c.line_and_position(corner))).flatten()
    }

    /// Recomputes a wrong element on the CPU, so that an error in the GPU's reference cannot fail a right kernel.
    pub(super) fn confirm(&self, Miss { place, actual, .. }: Miss) -> Result<(), PointError> {
        let Some(on_gpu) = &self.on_gpu else { return Ok(()) };
        let ((shape, numbers), [line, along]) = (self.reference(), self.c.line_and_position(place));
        let (run, _) = self.c.runs(self.c.index(place), self.c.dtype.bytes(1)).next().expect("the element is in C");
        let (sum, magnitude) = shape.compute_element(&factors(self.problem, &self.tensors), [place.batch, line, along]);
        let (allowance, old) = (on_gpu.certificate.allowance(place.batch, line, along), self.old_c(&run));
        let mut verdict = Ok(());
        shape.visit(numbers, &run, |_, gpu_sum, gpu_magnitude| {
            let magnitude = magnitude.unwrap_or(gpu_magnitude);
            let differences = [(sum - gpu_sum).re, (sum - gpu_sum).im, magnitude - gpu_magnitude];
            if !differences.iter().all(|difference| difference.abs() <= allowance) {
                verdict = Err(wrong_element(place));
            } else if self.expectation(sum, magnitude, old(0), place.col).0.admits(actual) {
                verdict = Err(PointError::NeedsCpuReference { fault: None });
            }
        });
        verdict
    }

    /// The old value of each element of a run, or 0 where C is not read.
    #[inline(always)]
    fn old_c(&self, run: &Run) -> impl Fn(usize) -> Value + use<> {
        let dtype = self.c.dtype;
        let mut old = vec![0; if self.epilogue.reads_c() { dtype.bytes(run.len) } else { 0 }];
        if !old.is_empty() {
            self.fill(Role::C, self.c.index(run.place(0)), &mut old);
        }
        move |i| if old.is_empty() { Value::ZERO } else { dtype.get(&old, i) }
    }

    /// An element's expected value and bound, and the magnitudes that are reached on the way to it.
    #[inline(always)]
    fn expectation(&self, sum: Value, magnitude: f64, old: Value, col: usize) -> (Expected, Range) {
        let (value, addend) = (self.epilogue.apply(sum, old), self.epilogue.addend(old));
        // Integers that wrap around come back. A float that overflows on the way stays infinite.
        let running_sum = match self.c.dtype.is_integer() {
            true => sum.re.abs(),
            false => magnitude * self.epilogue.alpha.abs().max(1.0) + modulus(addend),
        };
        let product = Expected { value, bound: self.bound.of(magnitude, addend, value) };
        if self.problem.fusion.is_none() {
            return (product, Range::of(product, running_sum));
        }
        let bias = self.biases.get(col).copied().unwrap_or(0.0);
        let argument = self.fused_bound.add_bias(product, bias);
        let Expected { value, bound } = self.fused_bound.activate(argument);
        let bound = if self.has_tolerance { self.bound.of(magnitude, addend, value) } else { bound };
        // A kernel may store each step in C's type.
        let [before, after] = [product, argument].map(|step| Range::of(step, running_sum + bias.abs()));
        (Expected { value, bound }, before.widened(after))
    }

    /// Hands `visit` the index of each covered element of `run`, with its [`Self::expectation`].
    #[inline(always)]
    fn visit(&self, run: &Run, mut visit: impl FnMut(usize, (Expected, Range))) {
        let ((shape, numbers), old) = (self.reference(), self.old_c(run));
        shape.visit(numbers, run, |i, sum, magnitude| {
            visit(i, self.expectation(sum, magnitude, old(i), run.place(i).col))
        });
    }

    pub(super) fn range_on_host(&self) -> Range {
        let (block, bytes) = (self.c.dtype.bytes(Storage::BLOCK), self.c.bytes().length());
        let per_block = (0..bytes.div_ceil(block)).into_par_iter().map(|i| {
            let (mut range, runs) = (Range::default(), self.c.runs(i * Storage::BLOCK, block.min(bytes - i * block)));
            for (run, _) in runs.filter(|(run, _)| !run.is_padding) {
                self.visit(&run, |_, (_, own)| range = range.widened(own));
            }
            range
        });
        per_block.reduce(Range::default, Range::widened)
    }

    /// Skips a problem on which a right kernel that sums in `accumulator` might overflow.
    pub(super) fn check_range(&self, matrices: &mut dyn Matrices, accumulator: DType) -> Result<(), PointError> {
        let range = match matrices.device_checks().filter(|_| self.has_gpu_reference()) {
            Some(device) => device.compare(self)?.iter().fold(Range::default(), |all, block| all.widened(block.range)),
            None => self.fetch_reference(matrices).map(|()| self.range_on_host())?,
        };
        let is_sample = self.shape.is_sampled() && !self.has_gpu_reference();
        range.check(self.c.dtype, accumulator, is_sample).map_err(PointError::Skip)
    }
}

impl TestCase for JobInputs<'_> {
    fn kind(&self) -> TestCaseKind {
        TestCaseKind::Job
    }

    fn epilogue(&self) -> Epilogue {
        self.epilogue
    }

    fn formula(&self) -> Formula<'_> {
        Formula::Job(self)
    }

    fn fill(&self, role: Role, first: usize, bytes: &mut [u8]) {
        const PIECE: usize = 1 << 20;
        if self.tensors[role].is_empty() {
            return self.problem.generate_from(role, first, bytes);
        }
        let source = &self.tensors[role][self.problem.storage(role).dtype.bytes(first)..][..bytes.len()];
        bytes.par_chunks_mut(PIECE).zip(source.par_chunks(PIECE)).for_each(|(to, from)| to.copy_from_slice(from));
    }

    fn expect(&self, run: &Run, into: &mut [Expected]) {
        into.fill(Expected::UNKNOWN);
        self.visit(run, |i, (expected, _)| into[i] = expected);
    }
}
