// PTX wrappers and shared-memory descriptors for wgmma. In one instruction, or "step", a warpgroup accumulates
// 64 x PIECE elements of C over 32 bytes of k.
//
// Macros:
// - PIECE: the instruction's N, which is a multiple of 8 up to 256.
// - SUMS, SUM_NAMES: the asm operands of the PIECE / 2 accumulators, as in SUM(0), SUM(1), and as in "%6, %7".
// - INSTRUCTION: the instruction's K and types, as in k16.f32.bf16.bf16.
// - TERM_BYTES: the size of an input element.
// - IS_INTEGER: whether the accumulators are integers.
// - A_K_MAJOR, B_K_MAJOR: whether the operand is contiguous along k. wgmma itself can transpose only 16-bit operands.
#pragma once
#include "sm90/wgmma/tma.cuh"

#if IS_INTEGER
using Accumulator = int;
#define SUM(i) "+r"(sums[i])
#define SIGNS ""
#else
using Accumulator = float;
#define SUM(i) "+f"(sums[i])
#define SIGNS ", 1, 1"
#endif

// The type of a tile's sums.
#if PROMOTES
using Sum = float;
#else
using Sum = Accumulator;
#endif

#if TERM_BYTES == 2 || HALF_BYTES == 2
#define TRANSPOSED(k_major) ", 1 - " QUOTE(k_major)
#else
#define TRANSPOSED(k_major) ""
#endif

// The asm operands before the accumulators are: whether to accumulate (scale-d), the descriptor of B, and four places
// for A. They are marked as outputs only so that their numbers do not depend on PIECE.
#define WGMMA(a, a_transposed)                                                                       \
  "{.reg .pred p; setp.ne.b32 p, %0, 0;\n"                                                           \
  "wgmma.mma_async.sync.aligned.m64n" QUOTE(PIECE) QUOTE(INSTRUCTION) " {" SUM_NAMES "}, " a ", %1"  \
  ", p" SIGNS a_transposed TRANSPOSED(B_K_MAJOR) ";}"

// In shared memory, an operand is made of lines of 128 bytes, with the 128-byte swizzle. A slab of 64 lines holds 64
// rows of op(A) or columns of op(B), by 128 bytes of k. A K-major operand may end after any eighth line of a slab.
constexpr int LINE_BYTES = 128, SLAB_VECTORS = 64, SLAB_BYTES = SLAB_VECTORS * LINE_BYTES;

// The address of a line, encoded as the low word of a wgmma descriptor, so that moving to a later line takes only one
// addition.
struct Lines {
  u32 word;

  __device__ static Lines at(u32 address) { return {SLAB_BYTES >> 4 << 16 | (address & 0x3ffff) >> 4}; }
  __device__ Lines operator+(u32 lines) const { return {word + lines * (LINE_BYTES >> 4)}; }

  // The full descriptor for step `index` along k. Its stride byte offset says that groups of eight
  // lines are 1024 bytes apart.
  template <bool K_MAJOR> __device__ u64 step(int index) const {
    constexpr u64 SWIZZLE_128 = 1ull << 62, GROUPS = u64(1024 >> 4) << 32;
    return SWIZZLE_128 | GROUPS | word + (index * (K_MAJOR ? 32 : 16 * LINE_BYTES) >> 4);
  }
};

// Every group of wgmma instructions is issued between begin_group() and end_group().
__device__ inline void begin_group() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void end_group() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Issues one wgmma, with both operands in shared memory. It accumulates into `sums` if `adds` is true, and otherwise
// overwrites `sums`.
__device__ inline void start_step(Accumulator (&sums)[PIECE / 2], u64 a, u64 b, int adds) {
  u32 unused[3] = {};
  asm volatile(WGMMA("%2", TRANSPOSED(A_K_MAJOR))
               : "+r"(adds), "+l"(b), "+l"(a), "+r"(unused[0]), "+r"(unused[1]), "+r"(unused[2]), SUMS);
}

// Issues one wgmma, with A in registers. The registers of `a` must keep their values until the group has completed.
__device__ inline void start_step(Accumulator (&sums)[PIECE / 2], Vector<u32, 4> a, u64 b, int adds) {
  asm volatile(WGMMA("{%2, %3, %4, %5}", "")
               : "+r"(adds), "+l"(b), "+r"(a.at[0]), "+r"(a.at[1]), "+r"(a.at[2]), "+r"(a.at[3]), SUMS);
}

// Waits until at most the last PENDING groups of wgmma instructions are still running.
template <int PENDING> __device__ inline void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// Waits for all groups of wgmma instructions, and keeps the compiler from reading `sums` before the wait.
__device__ inline void finish_products(Accumulator (&sums)[PIECE / 2]) {
  asm volatile("wgmma.wait_group.sync.aligned 0;" : SUMS::"memory");
}
