//! The buffers of `cuda-ozaki`, and its launches other than the GEMMs.

use super::moduli::{CHUNK_TERMS, Moduli};
use super::moduli_of;
use crate::backend::builtin::arguments::LateValue;
use crate::backend::builtin::{
    Argument, Field, KernelEpilogue, KernelRequest, LINE, Launch, LaunchListBuilder, Operands, Pointer, Shape, Struct,
    Work,
};
use crate::cuda::compile::{Assertion, Build};
use crate::problem::{Bytes, DType, Fusion, Precision, Storage};

const THREADS: usize = 256;
const BLOCKS_PER_MULTIPROCESSOR: usize = 48;
const SAMPLES: usize = 128;
const SAMPLE_THREADS: usize = 1024;

/// The terms that eight lanes measure together.
const MEASURED_TERMS: usize = 512;

/// The room for these structs of the kernels.
const MOMENTS: Bytes = Bytes(24);
const PROFILE: Bytes = Bytes(16);
const DECISION: Bytes = Bytes(8);
const EVIDENCE: Bytes = Bytes(256);

/// The int8 GEMM of one plane for each of `parts`. Every chunk of k is a matrix of its batch.
pub fn product_of_planes(shape: &Shape, parts: usize, output: DType) -> Shape {
    let [m, n, k] = shape.extents();
    let chunks = k.div_ceil(CHUNK_TERMS);
    let ([m, n], k) = ([m, n].map(|it| it.next_multiple_of(16)), k.div_ceil(chunks).next_multiple_of(LINE));
    let batch = shape.batch().saturating_mul(parts * chunks);
    let matrix = |dtype, rows, cols| Storage { dtype, rows, cols, batch, pad: 0, by_rows: true, conjugated: false };
    let sides = [m, n].map(|rows| matrix(DType::I8, rows, k));
    let mut product = Shape { precision: Precision::I8, sides, c: matrix(output, m, n), reads_c: false, ..*shape };
    product.form.fusion = Fusion::default();
    product
}

pub struct Scheme<'a> {
    task: KernelRequest<'a>,
    moduli: Moduli,
    /// The GEMM of one modulus.
    plane: Shape,
    native_tile: [usize; 3],
    /// Where the first of them has its operands and its result. The product of the magnitudes has them there too.
    pub first: Operands,
    pub path_counts: Pointer,
    pub native_epilogue: KernelEpilogue,
    skip_flags: Pointer,
    argument: Argument,
}

fn side(list: &mut LaunchListBuilder, shape: &Shape, i: usize, padded: usize, [data, planes]: [Pointer; 2]) -> Field {
    let storage = shape.sides[i];
    let [vector_step, term_step] = storage.steps();
    let mut per_vector = |name, bytes: Bytes| {
        Field::Pointer(list.buffer(&format!("{name} of side {i}"), bytes * storage.rows * storage.batch))
    };
    let fields = [
        ("data", Field::Pointer(data)),
        ("vector_step", Field::I64(vector_step)),
        ("term_step", Field::I64(term_step)),
        ("batch_step", Field::I64(shape.batch_step(i))),
        ("conjugated", Field::I64(storage.conjugated.into())),
        ("vectors", Field::I64(storage.rows)),
        ("padded", Field::I64(padded)),
        ("moments", per_vector("moments", MOMENTS * storage.cols.div_ceil(MEASURED_TERMS))),
        ("profiles", per_vector("profiles", PROFILE)),
        ("norms", per_vector("norms", size_of::<f64>().into())),
        ("units", per_vector("units", size_of::<f64>().into())),
        ("planes", Field::Pointer(planes)),
    ];
    Field::Struct(Struct::new("Side", fields))
}

impl<'a> Scheme<'a> {
    /// `break_even` moduli take as long as the native kernel, and `wave` native tiles as long as one.
    pub fn new(
        list: &mut LaunchListBuilder,
        task: KernelRequest<'a>,
        operands: Operands,
        native_tile: [usize; 3],
        break_even: f64,
        wave: usize,
    ) -> Self {
        let (shape, moduli) = (task.shape, moduli_of(&task.shape));
        let plane = product_of_planes(&shape, moduli.parts, DType::I8);
        let sides = [0, 1].map(|i| list.buffer(&format!("planes of side {i}"), plane.sides[i].bytes() * moduli.most()));
        let first = Operands { sides, c: list.buffer("products of the planes", plane.c.bytes() * moduli.most()) };
        let (decision, needs) =
            (list.buffer("decision", DECISION), list.buffer("needs", shape.tiles(native_tile).into()));
        let skip_flags = list.buffer("skip flags", Bytes::from(size_of::<i32>()) * (moduli.most() + 1));
        let path_counts = list.zeroed_buffer("path counts", Bytes::from(3 * size_of::<u64>()));
        let [a, b] = [0, 1].map(|i| side(list, &shape, i, plane.sides[i].rows, [operands.sides[i], sides[i]]));
        let fields = [
            ("a", a),
            ("b", b),
            ("c", Field::Pointer(operands.c)),
            ("ldc", Field::I64(shape.c.ld())),
            ("batch", Field::I64(shape.batch())),
            ("k", Field::I64(shape.extents()[2])),
            ("chunks", Field::I64(shape.extents()[2].div_ceil(CHUNK_TERMS))),
            ("chunk_terms", Field::I64(plane.extents()[2])),
            ("products", Field::Pointer(first.c)),
            ("needs", Field::Pointer(needs)),
            ("decision", Field::Pointer(decision)),
            ("evidence", Field::Pointer(list.buffer("evidence", EVIDENCE))),
            ("skip_flags", Field::Pointer(skip_flags)),
            ("path_counts", Field::Pointer(path_counts)),
            ("forced_path", Field::Late(LateValue::ForcedPath, 4)),
            ("break_even", Field::Real(DType::F32, break_even)),
            ("wave", Field::I32(wave)),
        ];
        let (argument, native_epilogue) =
            (Argument::Struct(Struct::new("Ozaki", fields)), KernelEpilogue::Native { decision, needs });
        Self { task, moduli, plane, native_tile, first, path_counts, native_epilogue, skip_flags, argument }
    }

    /// The flag of the GEMM of a modulus, or after the last that of the magnitudes.
    pub fn skip_flag(&self, index: usize) -> Pointer {
        self.skip_flags.after(Bytes::from(size_of::<i32>()) * index)
    }

    /// The operands of the GEMM of a modulus.
    pub fn operands(&self, index: usize) -> Operands {
        let sides = [0, 1].map(|i| self.first.sides[i].after(self.plane.sides[i].bytes() * index));
        Operands { sides, c: self.first.c.after(self.plane.c.bytes() * index) }
    }

    fn build(&self, file: &str) -> Build {
        let mut build = Build::new(file).define("INPUT", self.task.shape.c.dtype).define_all([
            ("TILE_ROWS", self.native_tile[0]),
            ("TILE_COLS", self.native_tile[1]),
            ("THREADS", THREADS),
        ]);
        let sizes = [("Moments", MOMENTS), ("Profile", PROFILE), ("Decision", DECISION)];
        build.assertions.extend(sizes.map(|(of, bytes)| Assertion::Size { of: of.into(), bytes: bytes.length() }));
        build.define("LIMITS", self.moduli.limits_macro())
    }

    /// A launch whose blocks share out up to `pieces` of work.
    fn launch(&self, entry: &str, pieces: usize) -> Launch {
        let work = Work::blocks(pieces.min(BLOCKS_PER_MULTIPROCESSOR * self.task.gpu.multiprocessors));
        Launch { entry: entry.into(), threads: THREADS, shared_bytes: 0, work, arguments: vec![self.argument.clone()] }
    }

    fn add_to_guard(&self, list: &mut LaunchListBuilder, launch: Launch) {
        let macros = [
            ("USUAL_MODULI", self.moduli.usual),
            ("MEASURED_TERMS", MEASURED_TERMS),
            ("SAMPLE_THREADS", SAMPLE_THREADS),
            ("EVIDENCE_BYTES", EVIDENCE.length()),
        ];
        list.launch(self.build("ozaki/guard.cu").define_all(macros), launch);
    }

    fn add_planes(&self, list: &mut LaunchListBuilder, entry: &str) {
        let build = self.build("ozaki/planes.cu").define("REDUCERS", self.moduli.reducers_macro());
        list.launch(build, self.launch(entry, self.patches()));
    }

    /// The patches in the larger side. A block of planes.cu takes 32 vectors by 128 terms at a time.
    fn patches(&self) -> usize {
        let [m, n, k] = self.task.shape.extents();
        m.max(n).div_ceil(32).saturating_mul(k.div_ceil(LINE)).saturating_mul(self.task.shape.batch())
    }

    /// Adds the launches before the product of the magnitudes.
    pub fn add_measuring(&self, list: &mut LaunchListBuilder) {
        let [m, n, _] = self.task.shape.extents();
        let vectors = m.max(n).saturating_mul(self.task.shape.batch());
        self.add_to_guard(list, self.launch("measure", self.patches().div_ceil(MEASURED_TERMS / LINE)));
        self.add_to_guard(list, self.launch("summarize", vectors.div_ceil(THREADS)));
        self.add_to_guard(list, Launch { threads: SAMPLE_THREADS, ..self.launch("sample", SAMPLES) });
        self.add_to_guard(list, Launch { threads: 1, ..self.launch("triage", 1) });
        self.add_planes(list, "write_magnitudes");
    }

    /// Adds the launches between that product and those of the residues.
    pub fn add_residues(&self, list: &mut LaunchListBuilder) {
        self.add_to_guard(list, self.launch("examine", self.task.shape.tiles(self.native_tile)));
        self.add_to_guard(list, Launch { threads: 1, ..self.launch("decide", 1) });
        self.add_planes(list, "write_residues");
    }

    pub fn add_rebuilding(&self, list: &mut LaunchListBuilder) {
        let (shape, build) =
            (&self.task.shape, self.build("ozaki/rebuild.cu").define("BASES", self.moduli.bases_macro()));
        // A block takes 8 rows by 128 columns at a time.
        KernelEpilogue::Linear.launch(list, shape, build, self.launch("rebuild", shape.tiles([8, 128, 1])));
    }
}
