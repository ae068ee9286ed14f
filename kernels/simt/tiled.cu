// The shared-memory tiled GEMM, with one thread for each element of C. A block copies tiles of A and B to shared
// memory, so that each value read from global memory serves a whole row or column of threads.
//
// Macros: a block is BM x BN threads, and advances along k in steps of BK.
#include "common/gemm.cuh"

using Scheduler = GridScheduler<RowByRow, false>;

constexpr int THREADS = BM * BN;

// A's tile is stored as [row][k] and B's as [k][column]. So a thread can read several values of A with one load, while
// its warp reads consecutive values of B. The padding reduces the bank conflicts of a transposing copy.
constexpr int A_PITCH = BK + 16 / sizeof(Sum), B_PITCH = BN + 1;

// Copies a tile of COUNT rows or columns by BK terms to shared memory, with zeros beyond the matrix. The reads are
// coalesced in either layout.
template <int COUNT, int VECTOR_PITCH, int TERM_PITCH>
__device__ void copy_tile(Sum *tile, const Factor &from, const In *first, i64 vectors_left, i64 terms_left) {
  const bool k_major = from.term_step == 1;
#pragma unroll 8
  for (int done = 0; done < COUNT * BK; done += THREADS) {
    const int i = done + threadIdx.x;
    if (COUNT * BK % THREADS != 0 && i >= COUNT * BK) break;
    const int vector = k_major ? i / BK : i % COUNT, term = k_major ? i % BK : i / COUNT;
    const bool inside = vector < vectors_left && term < terms_left;
    tile[vector * VECTOR_PITCH + term * TERM_PITCH] =
        inside ? from.value(first[vector * from.vector_step + term * from.term_step]) : Sum{};
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) tiled(const Gemm p, const Epilogue epilogue) {
  extern __shared__ Vector<Sum, 16 / sizeof(Sum)> shared[];
  Sum *const as = shared->at, *const bs = as + BM * A_PITCH;
  wait_for_previous_launch();
  const Tile tile = Scheduler::tile(p);
  if (is_skipped(p, tile, epilogue)) return;
  const int y = threadIdx.x / BN, x = threadIdx.x % BN;

  const In *a = p.a.address(tile.batch, tile.row, 0), *b = p.b.address(tile.batch, tile.col, 0);
  Sum sum = {};
  for (i64 left = p.k; left > 0; left -= BK, a += BK * p.a.term_step, b += BK * p.b.term_step) {
    copy_tile<BM, A_PITCH, 1>(as, p.a, a, p.m - tile.row, left);
    copy_tile<BN, 1, B_PITCH>(bs, p.b, b, p.n - tile.col, left);
    __syncthreads();
#pragma unroll 32
    for (int q = 0; q < BK; q++) add_product(sum, as[y * A_PITCH + q], bs[q * B_PITCH + x]);
    __syncthreads();
  }

  const i64 row = tile.row + y, col = tile.col + x;
  if (row < p.m && col < p.n)
    store_elements<1>(epilogue, p.address(tile.batch, row, col), {tile.batch, row, col}, &sum);
}
