// The tensor-core GEMM with mma.sync and a multistage cp.async pipeline.
//
// A block computes BM x BN of C, and a warp WM x WN, in pieces of 16 x 8. cp.async fills a ring buffer of stages in
// shared memory, with zeros beyond the matrices. The copies are issued a few at a time between the mma instructions:
// issuing them all at once would stall the warps that feed the tensor cores. Turing (sm_75) has no cp.async, so there
// a stage is loaded into registers before the mma instructions, and stored after them.
//
// Macros, besides BM, BN, WM, WN and STAGES:
// - TERM_BYTES: the size of an input element.
// - IS_FP8: whether the inputs are 8-bit floats.
// - HALF_BYTES: if not 0, the operands are the high and low halves of `cuda-split`, and this is the size of a half.
//   sm80/f16_split/epilogue.cuh describes their layout.
// - A_K_MAJOR, B_K_MAJOR: whether the operand is contiguous along k.
// - A_COPY, B_COPY: the bytes of one cp.async. That is 16, or 8 for f64 that is not aligned to 16 bytes.
// - WEIGHTS: if defined, one operand is 4-bit weights, and the macros of common/weights.cuh describe them.
//   WEIGHTS_ARE_A says which.
// - A_CONJUGATED, B_CONJUGATED: whether the operand is to be conjugated.
#include "sm80/mma/fragments.cuh"
#include "sm80/mma/store.cuh"
#ifdef WEIGHTS
#include "sm80/mma/weight_loader.cuh"
#endif

using Scheduler = GridScheduler<TileOrder<16, false>, true>;
#if defined(WEIGHTS) && WEIGHTS_ARE_A
using LoaderA = WeightLoader<BM>;
#else
using LoaderA = Loader<BM, A_K_MAJOR, A_COPY>;
#endif
#if defined(WEIGHTS) && !WEIGHTS_ARE_A
using LoaderB = WeightLoader<BN>;
#else
using LoaderB = Loader<BN, B_K_MAJOR, B_COPY>;
#endif

constexpr int A_BYTES = BM * DEPTH_BYTES, STAGE_BYTES = (BM + BN) * DEPTH_BYTES, STEPS = Fragment::STEPS;

// A stage's copies are spread over its first PORTIONS steps. The f64 mma is slow enough to hide copies
// in every step but the last.
constexpr int PORTIONS = !HAS_CP_ASYNC ? 1 : TERM_BYTES >= 8 ? STEPS - 1 : STEPS / 2;

// Two whole steps of 8 terms of f64 do not fit in the registers. There each fragment of A is replaced after its last use.
constexpr bool ROLLS = TERM_BYTES == 8 && STEPS == 2;

// Issues the mma instructions of one step in serpentine order, so that each reuses an operand of the previous one. With
// ROLLS, calls after_row(i) once rows[i] is free.
template <class AfterRow>
__device__ inline void add_pieces(Pieces &sums, const Fragment (&rows)[WM / 16], const Fragment (&cols)[WN / 16], AfterRow after_row) {
  constexpr bool ALONG_ROWS = TERM_BYTES >= 8;
  constexpr int INNER = ALONG_ROWS ? WN / 8 : WM / 16;
#pragma unroll
  for (int turn = 0; turn < WM / 16 * WN / 8; turn++) {
    const int outer = turn / INNER, inner = outer % 2 ? INNER - 1 - turn % INNER : turn % INNER;
    const int i = ALONG_ROWS ? outer : inner, j = ALONG_ROWS ? inner : outer;
    add_piece(sums[i][j], rows[i], cols[j / 2], j % 2);
    if (ROLLS && turn % INNER == INNER - 1) after_row(i);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) mma(const Gemm p, const Epilogue epilogue) {
  extern __shared__ __align__(128) char shared[];
  const Tile tile = Scheduler::tile(p);
  const int warp = threadIdx.x / 32, top = warp / (BN / WN) * WM, left = warp % (BN / WN) * WN;
  wait_for_previous_launch();
  if (is_skipped(p, tile, epilogue)) return;

  LoaderA a(p.a, tile, tile.row, p.m);
  LoaderB b(p.b, tile, tile.col, p.n);
  i64 uncopied = tile.terms;
  // Issues one portion of a stage's copies. Past the end of k it commits empty groups, so that cp.async.wait_group can
  // always use the same count.
  auto copy = [&](bool whole, int stage, int portion, int portions) {
    const u32 to = __cvta_generic_to_shared(shared + stage * STAGE_BYTES);
    if (whole || uncopied > 0) {
      a.copy(whole, to, min(uncopied, i64(BK)), portion, portions);
      b.copy(whole, to + A_BYTES, min(uncopied, i64(BK)), portion, portions);
    }
    if (portion < portions - 1) return;
    uncopied -= BK;
    if constexpr (HAS_CP_ASYNC) asm volatile("cp.async.commit_group;" ::: "memory");
  };
  // Past the end of k this stores stale values, which nothing uses.
  auto land = [&](int stage) {
    if constexpr (!HAS_CP_ASYNC) a.land(shared + stage * STAGE_BYTES), b.land(shared + stage * STAGE_BYTES + A_BYTES);
  };
  auto await_stage = [] {
    if constexpr (HAS_CP_ASYNC) asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    __syncthreads();
  };

  // Fragments are read one step ahead, so that the tensor cores have work while a warp waits at a stage's barrier.
  Fragment rows[2][WM / 16], cols[2][WN / 16];
  int stage = 0;
  auto read_row = [&](int step, int i) { rows[step % 2][i].read<LoaderA, true>(shared + stage * STAGE_BYTES, top, 16 * i, step); };
  auto read_step = [&](int step, bool with_rows) {
    const char *const tiles = shared + stage * STAGE_BYTES;
#pragma unroll
    for (int i = 0; i < WM / 16; i++)
      if (with_rows) read_row(step, i);
#pragma unroll
    for (int j = 0; j < WN / 16; j++) cols[step % 2][j].read<LoaderB, false>(tiles + A_BYTES, left, 16 * j, step);
  };

  Sum sums[WM / 16][WN / 8][4] = {};
  auto multiply_stage = [&](bool whole) {
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
      // The copies refill the previous stage, which all warps had finished reading by the most recent barrier.
      const int previous = stage == 0 ? STAGES - 1 : stage - 1;
      if (step == STEPS - 1) {
        land(previous);
        await_stage();
        stage = stage == STAGES - 1 ? 0 : stage + 1;
      }
      // After the last stage this reads stale values, which nothing uses.
      read_step((step + 1) % STEPS, !ROLLS);
      if (!ROLLS && step < PORTIONS) copy(whole, previous, step, PORTIONS);
      add_pieces(sums, rows[step % 2], cols[step % 2], [&](int i) {
        if (step == 0) copy(whole, previous, i, WM / 16);
        read_row((step + 1) % STEPS, i);
      });
    }
  };

#pragma unroll 1
  for (int first = 0; first < STAGES - 1; first++) copy(false, first, 0, 1), land(first);
  await_stage();
  read_step(0, true);
  if (a.vectors == BM && b.vectors == BN) {
#pragma unroll 1
    while (uncopied >= BK) multiply_stage(true);
  }
  // The remaining stages, with bounds checks. The copies run STAGES - 1 stages ahead of the multiplication, so this
  // loop continues after the last copy.
#pragma unroll 1
  while (uncopied + (STAGES - 1) * BK > 0) multiply_stage(false);
  store(sums, p, epilogue, tile, top, left);
}
