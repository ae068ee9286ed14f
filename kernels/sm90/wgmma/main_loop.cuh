// The consumers' main loop over k: one warpgroup accumulates its 64 x BN part of a tile. Throughout this file, `warp`
// is a warp's index among the consumer warps.
#pragma once
#include "sm90/wgmma/block_scales.cuh"

// wgmma cannot transpose tf32, so an MN-major A is transposed by loading it into registers.
constexpr bool A_IN_REGISTERS = TERM_BYTES == 4 && !A_K_MAJOR;

// Issues the wgmma instructions of one stage, for 64 rows of op(A) and PIECE columns of op(B).
__device__ inline void start_stage(Accumulator (&sums)[PIECE / 2], Lines a, Lines b, bool adds) {
  auto start = [&](int a_step, int b_step) {
    start_step(sums, a.step<A_K_MAJOR>(a_step), b.step<B_K_MAJOR>(b_step), adds);
    adds = true;
  };
  begin_group();
  // With split operands, steps 0 and 1 hold the high halves, and steps 2 and 3 the low halves. The products with a low
  // half go first, while the accumulator is still small and truncation loses less of them.
  if constexpr (HALF_BYTES != 0) start(2, 0), start(0, 2), start(3, 1), start(1, 3), start(0, 0), start(1, 1);
  else start(0, 0), start(1, 1), start(2, 2), start(3, 3);
  end_group();
}

// Staggers the two consumer warpgroups, so that each stores its results while the other uses the tensor cores. The
// second warpgroup pauses before the last stages of a tile, until the first warpgroup has issued all its wgmma
// instructions. This pays only for wide tiles, and for 16-bit outputs, since wider outputs take too long to store.
struct Stagger {
  static constexpr int STAGES_AHEAD = STAGES < 4 ? STAGES - 1 : 3;
  bool leads;
  int pause_at;

  // The tile must have more stages than the ring buffer. Otherwise the first warpgroup could run a whole tile ahead,
  // and arrive at the named barrier twice for one pause.
  __device__ Stagger(int warp, int stages) {
    const bool applies =
        CONSUMERS == 2 && BN >= 128 && sizeof(Out) == 2 && SCHEDULE != CLUSTER_SPLIT_K && stages > STAGES + 1;
    leads = applies && warp < 4;
    pause_at = applies && warp >= 4 ? stages - STAGES_AHEAD : -1;
  }

  __device__ void before(int stage) const {
    if (stage == pause_at) asm volatile("bar.sync %0, 256;" ::"n"(STAGGER_BARRIER) : "memory");
  }

  __device__ void after_all() const {
    if (leads) asm volatile("bar.arrive %0, 256;" ::"n"(STAGGER_BARRIER) : "memory");
  }
};

// With A_IN_REGISTERS, a lane's accumulators belong to two adjacent rows of the warpgroup's 64. This returns the first
// of the two. The rows are assigned so that a half-warp reads A from shared memory without bank conflicts.
__device__ inline int permuted_row(int warp) {
  const int group = threadIdx.x % 32 / 4;
  return warp / 2 % 2 * 32 + group / 2 % 2 * 16 + warp % 2 * 8 + group / 4 * 4 + group % 2 * 2;
}

#if PROMOTES

// The main loop with promotion: each stage's result is added to `sums` with ordinary f32 additions. While one warpgroup
// adds, only the other warpgroup feeds the tensor cores. To keep that time short, a warpgroup advances the ring and
// polls the next mbarrier while its own wgmma instructions are still running.
__device__ void multiply(Sum (&sums)[BN / 2], int stages, int warp, PipelineState &ring) {
  bool is_full = false;
  for (int stage = 0; stage < stages; stage++) {
    acquire(ring, is_full);
    const PipelineState own = ring;
#pragma unroll
    for (int piece = 0; piece < BN / PIECE; piece++) {
      Accumulator part[PIECE / 2];
      start_stage(part, own.a_lines(warp), own.b_lines() + piece * PIECE, false);
      if (piece == BN / PIECE - 1) {
        ring.advance();
        is_full = barrier_has_ended(ring.full(), ring.parity);
      }
      const PieceScales scales(own, warp, piece);
      finish_products(part);
      if (piece == BN / PIECE - 1) release(own.free());
#pragma unroll
      for (int i = 0; i < PIECE / 2; i++) sums[piece * PIECE / 2 + i] += scales[i] * promoted(part[i]);
    }
  }
}

#else

#ifdef WEIGHTS
#include "sm90/wgmma/weight_stage.cuh"
#else

// With A_IN_REGISTERS, issues two of a stage's four tf32 steps.
__device__ inline void start_half(Sum (&sums)[PIECE / 2], const PipelineState &ring, int warp, int half, bool adds) {
  const u32 row = permuted_row(warp), box = ring.a() + warp / 4 * SLAB_BYTES + row / BK * BK * LINE_BYTES;
  Vector<u32, 4> a[2];
#pragma unroll
  for (int i = 0; i < 4; i++) {
    const u32 line = threadIdx.x % 4 + i % 2 * 4, group = 2 * half + i / 2;
    asm volatile("ld.shared.v2.b32 {%0, %1}, [%2];"
                 : "=r"(a[i / 2].at[i % 2 * 2]), "=r"(a[i / 2].at[i % 2 * 2 + 1])
                 : "r"(box + line * LINE_BYTES + (row % BK * TERM_BYTES ^ line * 16) + group * 8 * LINE_BYTES)
                 : "memory");
  }
  begin_group();
  start_step(sums, a[0], ring.b_lines().step<true>(2 * half), adds);
  start_step(sums, a[1], ring.b_lines().step<true>(2 * half + 1), true);
  end_group();
}

// The same interface as for weights.
struct StageOfA {
  static constexpr int GROUPS = A_IN_REGISTERS ? 2 : 1;
  int warp;

  __device__ StageOfA(const PipelineState &, int warp) : warp(warp) {}

  __device__ void start_group(Sum (&sums)[PIECE / 2], const PipelineState &ring, int group, bool adds) const {
    if constexpr (A_IN_REGISTERS) start_half(sums, ring, warp, group, adds);
    else start_stage(sums, ring.a_lines(warp), ring.b_lines(), adds);
  }
};

#endif

// The main loop without promotion. A stage is released only after wgmma instructions of the next stage have been
// issued, so that the tensor cores always have work queued.
__device__ void multiply(Sum (&sums)[BN / 2], int stages, int warp, PipelineState &ring) {
  const Stagger stagger(warp, stages);
  u32 previous = 0;
#pragma unroll 1
  for (int stage = 0; stage < stages; stage++, ring.advance()) {
    stagger.before(stage);
    acquire(ring);
    const StageOfA a(ring, warp);
    a.start_group(sums, ring, 0, stage > 0);
    wait_for_products<1>();
    if (stage > 0) release(previous);
    previous = ring.free();
#pragma unroll
    for (int group = 1; group < a.GROUPS; group++) {
      a.start_group(sums, ring, group, true);
      wait_for_products<1>();
    }
  }
  stagger.after_all();
  finish_products(sums);
  release(previous);
}

#endif
