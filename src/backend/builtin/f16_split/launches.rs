//! The workspace buffers and launches of kernels/sm80/f16_split.cu, which splits f32 operands into high and low halves,
//! and recomputes inaccurate elements of the result.

use crate::backend::builtin::arguments::LateValue;
use crate::backend::builtin::epilogue::SplitEpilogue;
use crate::backend::builtin::{
    Argument, Field, KernelEpilogue, KernelRequest, LINE, Launch, LaunchListBuilder, Pointer, Shape, Struct, Work,
    cost_model,
};
use crate::cuda::compile::{Assertion, Build};
use crate::problem::{Bytes, DType, Precision, Storage};

/// The limit on [`real_terms`], because the kernel's statistics count terms in 32 bits.
pub const MOST_TERMS: usize = 1 << 30;

/// These mirror constants of the kernel. Static assertions in the kernel's build check that the values agree.
const SIDE: usize = 64;
const THREADS: usize = 256;
const STATISTICS: usize = 11;
const JUDGE_THREADS: usize = 1024;
const SAMPLE_BLOCKS: usize = 64;
const VERDICT_BYTES: usize = 56;
const GUARD_OFFSET: usize = 12;

/// The repair queue has one slot for every 32 elements of C. The kernel copes with a full queue, but slowly.
const ELEMENTS_PER_SLOT: usize = 32;

/// The padding of the arrays of exponents and thresholds. The epilogue reads up to one tile past the last row or
/// column, and no tile has a longer side than this.
const SPARE_VECTORS: usize = 256;

const WORD: Bytes = Bytes(4);

/// The three GEMMs, in launch order. The device's path counters have the same order, followed by the count of
/// recomputed elements.
#[derive(Clone, Copy)]
pub enum Path {
    F16Split,
    Tf32Split,
    Plain,
}

/// The number of real values in an element: 2 for cf32, and 1 for f32.
fn components(shape: &Shape) -> usize {
    shape.term_bytes() / size_of::<f32>()
}

pub fn real_terms(shape: &Shape) -> usize {
    shape.extents()[2] * components(shape)
}

/// The shape of the real GEMM that multiplies the halves, which are f16 or tf32. That GEMM writes the result of `shape`
/// to the same C. A complex product becomes a real product of m x 2n x 2k.
pub fn product_of_halves(shape: &Shape, halves: Precision) -> Shape {
    let (components, [a, b], c, dtype) = (components(shape), shape.sides, shape.c, DType::F32);
    let cols = dtype.count_in(halves.input().bytes(2 * real_terms(shape).next_multiple_of(dtype.count_in(LINE))));
    let side = |rows| Storage { dtype, rows, cols, batch: a.batch, pad: 0, by_rows: true, conjugated: false };
    let c = Storage { dtype, cols: c.cols * components, pad: c.pad * components, ..c };
    Shape {
        precision: Precision::F32,
        sides: [side(a.rows), side(b.rows * components)],
        c,
        halves: Some(halves),
        ..*shape
    }
}

/// The estimated time that `cuda-split` adds to its f16 GEMM: one pass that reads both operands and writes their f16
/// halves, plus the overhead of the other launches, most of which have nothing to do.
pub fn nanoseconds(KernelRequest { shape, rates, .. }: &KernelRequest) -> f64 {
    let moved = shape.sides.into_iter().chain(product_of_halves(shape, Precision::F16).sides).map(|side| side.bytes());
    rates.pass_ns(moved.sum()) + 5.75 * cost_model::LAUNCH_NS
}

/// The workspace buffers of `cuda-split` for one product. Each pair has an entry for each of the two operands.
pub struct Splitter<'a> {
    task: KernelRequest<'a>,
    /// Large enough for tf32 halves, which overwrite the f16 halves when the tf32 split runs.
    pub halves: [Pointer; 2],
    pub path_counts: Pointer,
    /// The start of a buffer that holds the kernel's `Verdict`, followed by the statistics. Every call zeroes it.
    verdict: Pointer,
    statistics: [Pointer; 2],
    zeroed_words: usize,
    exponents: [Pointer; 2],
    thresholds: [Pointer; 2],
    flags: Pointer,
    queue: Pointer,
    queue_capacity: usize,
    old_c: Pointer,
}

impl<'a> Splitter<'a> {
    pub fn new(list: &mut LaunchListBuilder, task: KernelRequest<'a>) -> Self {
        let (halves, c) = (product_of_halves(&task.shape, Precision::Tf32), Storage { pad: 0, ..task.shape.c });
        let word_per_vector = |side: &Storage| WORD * side.rows * side.batch;
        let statistics = task.shape.sides.map(|side| word_per_vector(&side) * STATISTICS);
        let zeroed = Bytes::from(VERDICT_BYTES) + statistics[0] + statistics[1];
        let verdict = list.buffer("verdict and statistics", zeroed);
        let first_statistic = verdict.after(VERDICT_BYTES.into());
        let mut per_vector = |names: [&str; 2]| {
            [0, 1].map(|i| list.zeroed_buffer(names[i], word_per_vector(&halves.sides[i]) + WORD * SPARE_VECTORS))
        };
        let queue_capacity = c.rows.saturating_mul(c.cols).saturating_mul(c.batch).div_ceil(ELEMENTS_PER_SLOT);
        Self {
            task,
            exponents: per_vector(["row exponents", "column exponents"]),
            thresholds: per_vector(["row thresholds", "column thresholds"]),
            halves: [0, 1].map(|i| list.buffer(["row halves", "column halves"][i], halves.sides[i].bytes())),
            path_counts: list.zeroed_buffer("path counts", size_of::<[u64; 4]>().into()),
            verdict,
            statistics: [first_statistic, first_statistic.after(statistics[0])],
            zeroed_words: zeroed.length() / WORD.length(),
            flags: list.zeroed_buffer("flags", word_per_vector(&c) * halves.c.cols.div_ceil(32)),
            queue: list.buffer("queue", Bytes::from(size_of::<u64>()) * queue_capacity),
            queue_capacity,
            old_c: if task.shape.reads_c { list.buffer("old C", c.bytes()) } else { Pointer::UnusedWithoutBeta },
        }
    }

    pub fn skip_flag(&self, path: Path) -> Pointer {
        self.verdict.after(WORD * path as usize)
    }

    /// The epilogue of the f16 GEMM or of the tf32 GEMM.
    pub fn epilogue(&self, path: Path) -> KernelEpilogue {
        let Self { exponents, thresholds, flags, old_c, .. } = *self;
        let (skip_flag, guard) = (self.skip_flag(path), self.verdict.after(GUARD_OFFSET.into()));
        KernelEpilogue::Split(SplitEpilogue { skip_flag, exponents, thresholds, guard, flags, old_c })
    }

    /// Adds the launches before the f16 product.
    pub fn add_splitting(&self, list: &mut LaunchListBuilder) {
        self.add(list, "clear", self.zeroed_words.div_ceil(THREADS), THREADS);
        if !self.takes_one_pass() {
            self.add(list, "measure", self.all_tiles(), THREADS);
        }
        self.add(list, "split_f16", self.all_tiles(), THREADS);
        self.add(list, "judge", 1 + SAMPLE_BLOCKS, JUDGE_THREADS);
    }

    /// Adds the launch after the f16 product. The launch usually has nothing to do, and a small grid ends sooner.
    pub fn add_repair(&self, list: &mut LaunchListBuilder) {
        let useful = self.all_tiles().max(self.task.shape.tiles([SIDE; 3])).div_ceil(4);
        self.add(list, "repair_or_split_tf32", useful.min(4 * self.task.gpu.multiprocessors), THREADS);
    }

    /// Whether one kernel can both find each vector's largest magnitude and split the vector. In that kernel the blocks
    /// along k wait for each other, so they must all be resident at once. A multiprocessor holds at least four blocks,
    /// and a limit of two leaves a margin.
    fn takes_one_pass(&self) -> bool {
        real_terms(&self.task.shape).div_ceil(SIDE) <= 2 * self.task.gpu.multiprocessors
    }

    fn tiles(&self, side: usize) -> usize {
        let (Storage { rows, batch, .. }, terms) = (self.task.shape.sides[side], real_terms(&self.task.shape));
        rows.div_ceil(SIDE).saturating_mul(terms.div_ceil(SIDE)).saturating_mul(batch)
    }

    /// The number of blocks that split both operands. One grid is enough: each block writes at least 128 bytes, so the
    /// largest grid covers at least 256 GiB of halves.
    fn all_tiles(&self) -> usize {
        self.tiles(0).saturating_add(self.tiles(1))
    }

    fn add(&self, list: &mut LaunchListBuilder, entry: &str, blocks: usize, threads: usize) {
        let (work, arguments) = (Work::blocks(blocks), vec![Argument::Struct(self.argument())]);
        list.launch(self.build(), Launch { entry: entry.into(), threads, shared_bytes: 0, work, arguments });
    }

    fn build(&self) -> Build {
        let shape = &self.task.shape;
        let build = KernelEpilogue::Linear.define(Build::new("sm80/f16_split.cu"), shape).define_all([
            ("COMPONENTS", components(shape)),
            ("A_K_MAJOR", shape.sides[0].by_rows.into()),
            ("B_K_MAJOR", shape.sides[1].by_rows.into()),
            ("ONE_PASS", self.takes_one_pass().into()),
        ]);
        let constants = [
            ("SIDE", SIDE),
            ("THREADS", THREADS),
            ("STATISTICS", STATISTICS),
            ("JUDGE_THREADS", JUDGE_THREADS),
            ("SAMPLE_BLOCKS", SAMPLE_BLOCKS),
            ("F16_SPLIT", Path::F16Split as usize),
            ("TF32_SPLIT", Path::Tf32Split as usize),
            ("PLAIN", Path::Plain as usize),
            ("RECOMPUTATION", Path::Plain as usize + 1),
        ];
        let constants = constants.map(|(name, value)| Assertion::Constant { name: name.into(), value });
        let verdict = [
            Assertion::Field { of: "Verdict".into(), name: "skip_flags".into(), offset: 0, bytes: 12 },
            Assertion::Field { of: "Verdict".into(), name: "guard".into(), offset: GUARD_OFFSET, bytes: 12 },
            Assertion::Size { of: "Verdict".into(), bytes: VERDICT_BYTES },
        ];
        Build { assertions: constants.into_iter().chain(verdict).collect(), ..build }
    }

    fn argument(&self) -> Struct {
        let (shape, operands) = (&self.task.shape, self.task.operands());
        let side = |i: usize| {
            let (side, [vector_step, term_step]) = (shape.sides[i], shape.sides[i].steps());
            let fields = [
                ("from", Field::Pointer(operands.sides[i])),
                ("vector_step", Field::I64(vector_step)),
                ("term_step", Field::I64(term_step)),
                ("batch_step", Field::I64(shape.batch_step(i))),
                ("conjugated", Field::I64(side.conjugated.into())),
                ("vectors", Field::I64(side.rows)),
                ("all_vectors", Field::I64(side.rows.saturating_mul(side.batch))),
                ("tiles", Field::I64(self.tiles(i))),
                ("halves", Field::Pointer(self.halves[i])),
                ("statistics", Field::Pointer(self.statistics[i])),
                ("exponents", Field::Pointer(self.exponents[i])),
                ("thresholds", Field::Pointer(self.thresholds[i])),
            ];
            Field::Struct(Struct::new("Side", fields))
        };
        let fields = [
            ("a", side(0)),
            ("b", side(1)),
            ("terms", Field::I64(real_terms(shape))),
            ("batch", Field::I64(shape.batch())),
            ("c", Field::Pointer(operands.c)),
            ("ldc", Field::I64(shape.c.ld())),
            ("verdict", Field::Pointer(self.verdict)),
            ("zeroed_words", Field::I64(self.zeroed_words)),
            ("flags", Field::Pointer(self.flags)),
            ("old_c", Field::Pointer(self.old_c)),
            ("queue", Field::Pointer(self.queue)),
            ("queue_capacity", Field::I64(self.queue_capacity)),
            ("counts", Field::Pointer(self.path_counts)),
            ("epilogue", Field::Struct(KernelEpilogue::Linear.fields(shape))),
            ("path", Field::Late(LateValue::ForcedPath, 8)),
        ];
        Struct::new("Split", fields)
    }
}
