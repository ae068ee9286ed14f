// The swizzled shared-memory layout of an operand's tile, and the loader that fills it.
//
// In each stage the tile is COUNT rows of op(A) or columns of op(B), by 128 bytes along k. The tile is K-major or
// MN-major, like the operand in global memory. A line is one contiguous row of the tile.
#pragma once
#include "common/gemm.cuh"

constexpr int THREADS = 32 * (BM / WM) * (BN / WN), DEPTH_BYTES = 128, BK = DEPTH_BYTES / sizeof(In);
constexpr bool HAS_CP_ASYNC = __CUDA_ARCH__ >= 800;

template <int COUNT, bool IS_K_MAJOR> struct SwizzledLayout {
  static constexpr bool K_MAJOR = IS_K_MAJOR, HOLDS_WEIGHTS = false;
  static constexpr u32 LINES = IS_K_MAJOR ? COUNT : BK, PITCH = IS_K_MAJOR ? DEPTH_BYTES : COUNT * sizeof(In);

  // The swizzled offset of a byte in a line. The XOR permutes the line's 16-byte words, so that 2, 4 or 8 consecutive
  // lines fall in different banks.
  __device__ static constexpr u32 offset(u32 line, u32 byte) {
    return line * PITCH + (byte ^ (line % 2 * 4 + (line & 2) + line / 4 % 2) * 16 % PITCH);
  }

  // Computes offset(line + lines, byte + bytes) from `own`, which is the thread's offset(line, byte).
  // `lines` must have no set bit in common with `line`, nor `bytes` with `byte`. Deriving all of a
  // thread's addresses from `own` saves registers.
  __device__ static u32 moved(u32 own, u32 lines, u32 bytes) {
    return (own ^ offset(lines, bytes) % 128) + offset(lines, bytes) / 128 * 128;
  }
};

// Copies an operand to shared memory stage after stage, with COPY bytes in each cp.async. A thread's
// copies are SPACING lines apart. Without cp.async, `copy` loads into registers, and `land` stores them.
template <int COUNT, bool IS_K_MAJOR, int COPY> struct Loader : SwizzledLayout<COUNT, IS_K_MAJOR> {
  using Layout = SwizzledLayout<COUNT, IS_K_MAJOR>;
  using Word = Vector<u32, 4>;
  static constexpr int ELEMENTS = COPY / sizeof(In), PER_LINE = Layout::PITCH / COPY;
  static constexpr int SPACING = THREADS / PER_LINE, COPIES = Layout::LINES / SPACING;
  const In *next;
  i64 spacing, step;
  int vectors;
  // The words on their way to shared memory, and how many of each word's bytes lie inside the matrix.
  Word in_flight[COPIES] = {};
  int bytes_in_flight = 0;

  __device__ static int line() { return threadIdx.x / PER_LINE; }
  __device__ static int element() { return threadIdx.x % PER_LINE * ELEMENTS; }

  __device__ Loader(const Factor &from, const Tile &tile, i64 first, i64 all)
      : spacing(SPACING * (IS_K_MAJOR ? from.vector_step : from.term_step)),
        step(IS_K_MAJOR ? BK : BK * from.term_step), vectors(min(all - first, i64(COUNT))) {
    const int vector = IS_K_MAJOR ? line() : element(), term = IS_K_MAJOR ? element() : line();
    next = from.address(tile.batch, first + vector, tile.first_term + term);
  }

  // Issues portion number `portion` of a stage's copies. `whole` says that the stage lies entirely inside the matrix,
  // and needs no bounds checks.
  __device__ void copy(bool whole, u32 stage, int terms, int portion, int portions) {
    const u32 own = Layout::offset(line(), element() * sizeof(In));
    const int lines = IS_K_MAJOR ? vectors : terms, elements = IS_K_MAJOR ? terms : vectors;
    const int inside = max(0, min(ELEMENTS, elements - element()));
    bytes_in_flight = whole ? COPY : inside * sizeof(In);
#pragma unroll
    for (int i = 0; i < COPIES; i++) {
      if (i * portions / COPIES != portion) continue;
      // cp.async reads only `bytes` bytes, and fills the rest of its COPY bytes with zeros.
      const int bytes = whole || line() + i * SPACING < lines ? bytes_in_flight : 0;
      const u32 to = stage + Layout::moved(own, i * SPACING, 0);
      if constexpr (!HAS_CP_ASYNC) in_flight[i] = bytes > 0 ? *reinterpret_cast<const Word *>(next) : Word{};
      else if constexpr (COPY == 16)
        asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16, %2;" ::"r"(to), "l"(next), "r"(bytes));
      else
        asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(to), "l"(next), "r"(bytes));
      next += i < COPIES - 1 ? spacing : step - (COPIES - 1) * spacing;
    }
  }

  // A word at the end of a line includes padding, which becomes zeros here. Doing that in `copy` would make the warp wait
  // for global memory before its mma instructions.
  __device__ void land(char *stage) const {
    const u32 own = Layout::offset(line(), element() * sizeof(In));
#pragma unroll
    for (int i = 0; i < COPIES; i++) {
      Word word = in_flight[i];
#pragma unroll
      for (int j = 0; j < 4; j++)
        if (bytes_in_flight < COPY) word.at[j] &= __funnelshift_lc(~0u, 0, 8 * max(0, bytes_in_flight - 4 * j));
      *reinterpret_cast<Word *>(stage + Layout::moved(own, i * SPACING, 0)) = word;
    }
  }
};
