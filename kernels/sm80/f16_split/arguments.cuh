// The argument of the kernels in f16_split.cu, and the statistics that those kernels gather about the operands.
//
// A vector is a row of op(A) or a column of op(B), and its terms are its elements along k. In a count of "real terms",
// a complex element counts as two.
#pragma once
#include "common/dependent_launch.cuh"
#include "sm80/f16_split/epilogue.cuh"

constexpr int THREADS = 256;

#if COMPONENTS == 2
using Value = cf32;
#else
using Value = f32;
#endif

// Each vector is scaled by a power of two, so that its largest magnitude lies just under TOP. After scaling:
// - A value under WEAK is "weak": it adds little to a sum. Any other value is "strong".
// - A nonzero value under FAINT is "faint": its low half is subnormal in f16, so the value may be off by 2^-25.
constexpr f32 TOP = 0x1p15f, WEAK = 0x1p7f, FAINT = 0x1p-2f;

// An unscaled nonzero value under TINY is "tiny": its low half may be subnormal in tf32. The tf32 split prevents that
// by multiplying the whole operand by 2^LIFT.
constexpr f32 TINY = 0x1p-103f;
constexpr int LIFT = 23;

// The exponent of the power of two that undoes a vector's scaling. `largest` is the bits of its largest magnitude.
__device__ inline int scale_exponent(u32 largest) { return max(int(largest >> 23), 1) - 141; }

// The statistics of a vector. Each is an integer that starts at 0 and is updated only by atomicAdd or
// atomicMax, so the order of the blocks does not matter. FIRST_FAINT and FIRST_NONZERO are minima, and
// are therefore stored as bitwise complements.
enum Statistic {
  // The bits of the largest magnitude. Magnitudes compare as their bits do, with infinity and NaN as the highest.
  LARGEST,
  // A position along k, in real terms, that is near the largest magnitude.
  PEAK,
  // The sum of the scaled magnitudes, rounded up, in units of `Split::sum_unit`.
  SUM,
  // These two count real terms. Zeros are weak, but neither faint nor tiny.
  WEAK_COUNT,
  FAINT_COUNT,
  HAS_TINY,
  // These four are positions along k, in elements.
  FIRST_FAINT,
  LAST_FAINT,
  FIRST_NONZERO,
  LAST_NONZERO,
  // With ONE_PASS, the number of tiles along k that have updated LARGEST. Only a tile's first vector keeps this count.
  ARRIVALS,
  STATISTICS,
};

// One operand: the rows of op(A) or the columns of op(B). Mirrored by src/backend/builtin/f16_split/launches.rs.
struct Side {
  const Value *from;
  i64 vector_step, term_step, batch_step, conjugated;
  // The number of vectors in one matrix, and in the whole batch.
  i64 vectors, all_vectors;
  // The number of tiles in this operand. One block splits one tile.
  i64 tiles;
  char *halves;
  // One array of `all_vectors` entries for each Statistic.
  u32 *statistics;
  // Inputs of the GEMM's epilogue, with an entry for each vector of `halves`. A complex column of B has two entries.
  int *exponents;
  f32 *thresholds;

  __device__ u32 &operator()(Statistic which, i64 vector) const { return statistics[which * all_vectors + vector]; }

  __device__ Value at(i64 batch, i64 vector, i64 term) const {
    return conjugate_if(conjugated, from[batch * batch_step + vector * vector_step + term * term_step]);
  }
};

// How a call computes its product. F16_SPLIT, TF32_SPLIT and PLAIN are the three GEMMs, of which one runs. With
// BY_THE_DATA, `judge` chooses the GEMM. The checks force RECOMPUTATION to test the repair after the f16 GEMM.
// Mirrored by src/backend/builtin/f16_split/launches.rs.
enum Path { BY_THE_DATA = -1, F16_SPLIT, TF32_SPLIT, PLAIN, RECOMPUTATION };

// What `judge` has decided, and the counters by which blocks synchronize. `clear` zeroes the struct at the start of
// each call. The host relies on the offsets of `skip_flags` and `guard`.
struct Verdict {
  int skip_flags[3];
  Guard guard;
  int lift_a, lift_b;
  u32 sample_reports, claimed_chunks, audited_chunks;
  u64 queued;
};

// Mirrored by src/backend/builtin/f16_split/launches.rs.
struct Split {
  Side a, b;
  // `terms` is k, or 2 * k for complex inputs.
  i64 terms, batch;
  Value *c;
  i64 ldc;
  // The statistics of both operands follow the verdict in memory. `zeroed_words` is the size of the verdict and the
  // statistics together, in 32-bit words.
  Verdict *verdict;
  i64 zeroed_words;
  const u32 *flags;
  const Value *old_c;
  // The flagged elements that one thread's search could not prove accurate. Each entry is an index of a bit in `flags`.
  u64 *queue, queue_capacity;
  // Totals over all calls, which the host reads: how often each GEMM ran, and how many elements were recomputed.
  u64 *counts;
  EPILOGUE epilogue;
  i64 path;

  // The bytes that the f16 halves of one vector take. The tf32 halves take twice as many.
  __device__ i64 pitch() const { return (terms + 31) / 32 * 128; }

  // The unit of the SUM statistic. It grows with k, so that SUM fits in 32 bits.
  __device__ f32 sum_unit() const { return 1 + terms / 0x8000; }
};

// A barrier between blocks: adds `amount` to `counter`, and waits until the counter reaches `complete`. Loads that
// bypass L1 then see everything that the other blocks wrote before they arrived.
__device__ inline void arrive_and_wait(u32 &counter, u32 amount, u32 complete) {
  __syncthreads();
  if (threadIdx.x == 0) {
    asm volatile("red.release.gpu.global.add.u32 [%0], %1;" ::"l"(&counter), "r"(amount) : "memory");
    for (u32 now = 0; now < complete;)
      asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(now) : "l"(&counter) : "memory");
  }
  __syncthreads();
}
