// The end of the wgmma kernel: applies the epilogue to a warp's accumulators, and stores them in C, by TMA if possible.
//
// In every 8 columns, a lane has two adjacent elements of one row, followed by two of another row.
#pragma once
#include "sm90/wgmma/reduction.cuh"
#include QUOTE(EPILOGUE_HEADER)

using Epilogue = EPILOGUE;

#if SWAP_AB
#define STMATRIX_TRANSPOSES ".trans"
#else
#define STMATRIX_TRANSPOSES ""
#endif

// The row of accumulator `i` among the 64 of its warpgroup, and its column in the tile.
__device__ inline int row_of(int warp, int i) {
  return A_IN_REGISTERS ? permuted_row(warp) + i / 2 % 2 : warp % 4 * 16 + threadIdx.x % 32 / 4 + i / 2 % 2 * 8;
}
__device__ inline int col_of(int i) { return i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2; }

__device__ inline u32 pack(f16, f32 first, f32 second) {
  u32 pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
}

__device__ inline u32 pack(bf16, f32 first, f32 second) {
  u32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
}

// The address of an element in strip buffers that follow each other, with the 128-byte swizzle that TMA expects.
template <class T = Out> __device__ inline T *in_strips(char *strips, int line, int col) {
  return reinterpret_cast<T *>(strips + line * LINE_BYTES + (col * int(sizeof(T)) ^ line % 8 * 16));
}

// Writes up to STRIP_COLS columns of the tile, from `first` on, into the four strip buffers of the warpgroup. Every 16
// rows become a strip, or with SWAP_AB every 16 columns do.
template <class T> __device__ inline void fill_strips(char *strips, const Sum (&sums)[BN / 2], int first, int warp) {
  const int lane = threadIdx.x % 32, top = warp % 4 * 16;
  if constexpr (sizeof(T) == 2) {
#pragma unroll
    for (int col = 0; col < STRIP_COLS && first + col < BN; col += 16) {
      // If the tile ends after 8 of these 16 columns, the other 8 repeat them and are never stored.
      auto pair = [&](int j) {
        const int i = (first + col) / 2 + 2 * (first + col + 8 < BN ? j : j % 2);
        return pack(T{}, __builtin_bit_cast(f32, sums[i]), __builtin_bit_cast(f32, sums[i + 1]));
      };
      Out *const to = SWAP_AB ? in_strips(strips, col + lane / 16 * 8 + lane % 8, top + lane / 8 % 2 * 8)
                              : in_strips(strips, top + lane % 16, col + lane / 16 * 8);
      asm volatile("stmatrix.sync.aligned.m8n8.x4" STMATRIX_TRANSPOSES ".shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                       u32(__cvta_generic_to_shared(to))),
                   "r"(pair(0)), "r"(pair(1)), "r"(pair(2)), "r"(pair(3))
                   : "memory");
    }
  } else {
#pragma unroll
    for (int i = 0; i < STRIP_COLS / 2 && first / 2 + i < BN / 2; i += SWAP_AB ? 1 : 2) {
      auto from = [&](int j) {
        if constexpr (sizeof(T) == 1) return T(sums[first / 2 + i + j]);
        else return __builtin_bit_cast(T, sums[first / 2 + i + j]);
      };
      const int row = row_of(warp, i), col = col_of(i);
      if constexpr (SWAP_AB) *in_strips<T>(strips, row / STRIP_COLS * STRIP_COLS + col, row % STRIP_COLS) = from(0);
      else *reinterpret_cast<Vector<T, 2> *>(in_strips(strips, row, col)) = {{from(0), from(1)}};
    }
  }
}

// The part of C that a tile covers, in C's own orientation. `rows` and `cols` end at the edge of the matrix.
struct OutputTile {
  static constexpr int FULL_ROWS = SWAP_AB ? BN : BM, FULL_COLS = SWAP_AB ? BM : BN;
  int top, left, rows, cols;
  Out *corner;

  __device__ OutputTile(const PersistentScheduler &tile)
      : top(SWAP_AB ? tile.col : tile.row), left(SWAP_AB ? tile.row : tile.col) {
    const Gemm &p = tile.p;
    const int m = tile.end(SWAP_AB ? SIDE_B : SIDE_A), n = tile.end(SWAP_AB ? SIDE_A : SIDE_B);
    rows = min(FULL_ROWS, m - top), cols = min(FULL_COLS, n - left);
    corner = p.c + (i64(tile.result) * m + top) * p.ldc + left;
  }
};

// Copies a strip to `row` and `col` of the output tile. TMA cannot store a strip that reaches into another tile
// or group.
__device__ inline void store_strip(char *strip, const PersistentScheduler &tile, const OutputTile &out, int row,
                                   int col, const TensorMap &map) {
  constexpr int PER_STORE = 16 / sizeof(Out);
  const Gemm &p = tile.p;
  const int lane = threadIdx.x % 32, rows = min(STRIP_ROWS, out.rows - row), cols = out.cols - col;
  const bool is_whole = (GROUPED == NEITHER || rows == STRIP_ROWS) &&
                        (out.FULL_ROWS % STRIP_ROWS == 0 || row + STRIP_ROWS <= out.FULL_ROWS) &&
                        (out.FULL_COLS % STRIP_COLS == 0 || col + STRIP_COLS <= out.FULL_COLS);
  Out *const to = out.corner + row * p.ldc + col;
  if (p.has_map && is_whole) {
    if (lane == 0 && rows > 0 && cols > 0)
      store_box(map, out.left + col, out.top + row, tile.result, __cvta_generic_to_shared(strip));
  } else if (p.has_map) {
#pragma unroll
    for (int first = 0; first < STRIP_ROWS; first += 4)
      if (const int line = first + lane / 8, own = lane % 8 * PER_STORE; line < rows && own < cols)
        *reinterpret_cast<uint4 *>(to + line * p.ldc + own) = *reinterpret_cast<uint4 *>(in_strips(strip, line, own));
  } else {
#pragma unroll 4
    for (int line = 0; line < rows; line++)
#pragma unroll
      for (int part = 0; part < STRIP_COLS; part += 32)
        if (part + lane < cols) to[line * p.ldc + part + lane] = *in_strips(strip, line, part + lane);
  }
  if (lane == 0) commit_stores();
}

// Waits for the warps that write and read each other's strips.
__device__ inline void sync_strips(int warp) {
  if constexpr (STORING_WARPS > 1) asm volatile("bar.sync %0, 128;" ::"r"(STORE_BARRIER + warp / 4) : "memory");
  else __syncwarp();
}

// The strip buffers of a warpgroup, used in turn. take() waits until the last TMA stores from a buffer have read it.
struct StoreBuffers {
  char *first;
  u32 turn = 0;

  __device__ char *take(int warp) {
    if (threadIdx.x % 32 == 0) wait_for_stores<STRIP_BUFFERS - 1>();
    sync_strips(warp);
    return first + turn++ % STRIP_BUFFERS * CONSUMER_WARPS * STRIP_BYTES;
  }
};

// The epilogue for the 32 rows of the tile among which a warp has its 16.
__device__ inline auto preload(const PersistentScheduler &tile, const Epilogue &epilogue, int warp) {
  const int row = tile.row + warp / 2 * 32;
  if constexpr (SWAP_AB) return epilogue.preloaded<BN, 32>({tile.batch, tile.col, row});
  else return epilogue.preloaded<32, BN>({tile.batch, row, tile.col});
}

// The position of accumulator `i` for that epilogue.
__device__ inline Position position_of(int warp, int i) {
  const int row = row_of(warp, i) % 32;
  return {0, SWAP_AB ? col_of(i) : row, SWAP_AB ? row : col_of(i)};
}

// These two leave the bits of the results in `sums`, since scales turn integer sums into f32. This one is for beta 0,
// and for the columns from `first` to `end`.
template <class Preloaded>
__device__ inline void apply(Sum (&sums)[BN / 2], const Preloaded &epilogue, int warp, int first, int end) {
#pragma unroll
  for (int i = first / 2; i < end / 2 && i < BN / 2; i++)
    sums[i] = __builtin_bit_cast(Sum, epilogue.apply(position_of(warp, i), sums[i]));
}

template <class Preloaded>
__device__ inline void apply_with_c(Sum (&sums)[BN / 2], const Preloaded &epilogue, int warp, const OutputTile &out,
                                    i64 ldc) {
#pragma unroll
  for (int i = 0; i < BN / 2; i++) {
    const int down = warp / 4 * 64 + row_of(warp, i), row = SWAP_AB ? col_of(i) : down, col = SWAP_AB ? down : col_of(i);
    const Out old = row < out.rows && col < out.cols ? out.corner[row * ldc + col] : Out{};
    sums[i] = __builtin_bit_cast(Sum, epilogue.apply(position_of(warp, i), sums[i], widen(old)));
  }
}

// Stores a warp's part of the tile. All the warps that store together must call this.
template <class Preloaded>
__device__ void store(Sum (&sums)[BN / 2], const PersistentScheduler &tile, const Epilogue &epilogue,
                      const Preloaded &preloaded, int warp, const TensorMap &map, StoreBuffers &buffers) {
  if (!has_rows(tile, warp - warp % STORING_WARPS)) return;
  const Gemm &p = tile.p;
  const OutputTile out(tile);
  static_assert(sizeof(Out) > 1 || !SWAP_AB, "a strip of bytes is wider than the rows of a warpgroup");
  static_assert(!HALF_BYTES || STORING_WARPS == 1, "the hook of cuda-split needs 16 consecutive rows of C in a warp");
  if constexpr (const int top = warp * STRIP_ROWS; !SWAP_AB)
    epilogue.prepare_fragments<BN / 8>(
        sums, OutputFragment<Out>{out.corner + top * p.ldc, p.ldc, p.a.vectors, p.b.vectors, tile.batch, out.top + top,
                                  out.left});
  const bool reads_c = MAY_READ_C && epilogue.reads_c();
  if (reads_c) apply_with_c(sums, preloaded, warp, out, p.ldc);
  else if (ONLY_SCALES<Epilogue> && epilogue.alpha != 1) apply(sums, preloaded, warp, 0, BN);
  const int line = warp % 4 * STRIP_ROWS;
#pragma unroll
  for (int first = 0; first < BN; first += STRIP_COLS) {
    if (first >= (SWAP_AB ? out.rows : out.cols)) break;
    // A longer epilogue goes strip by strip, while TMA reads the strips before.
    if (!ONLY_SCALES<Epilogue> && !reads_c) apply(sums, preloaded, warp, first, first + STRIP_COLS);
    char *const strips = buffers.take(warp);
    fill_strips<Out>(strips, sums, first, warp);
    if (SWAP_AB || first + STRIP_COLS <= BN) fence_async();
    sync_strips(warp);
    const int row = SWAP_AB ? first + line % STRIP_COLS : warp * STRIP_ROWS;
    const int col = SWAP_AB ? warp / 4 * 64 + line / STRIP_COLS * STRIP_COLS : first;
    store_strip(strips + line * LINE_BYTES, tile, out, row, col, map);
  }
}
