// One thread for each element of C. A block copies tiles of A and B to shared memory, so that each
// value read from global memory serves a whole row or column of threads.
//
// Macros: a block is BM x BN threads, and takes BK terms at a time.
#include "common/gemm.cuh"

constexpr int THREADS = BM * BN;

// Copies BK terms of COUNT vectors to tile[term][vector], with zeros beyond the matrix.
// Lines have one spare element, which spreads a transposing copy over the banks.
template <int COUNT>
__device__ void copy_tile(Sum *tile, const Factor &from, const In *first, i64 vectors_left, i64 terms_left) {
  const bool along_terms = from.term_step == 1;
  for (int i = threadIdx.x; i < COUNT * BK; i += THREADS) {
    const int vector = along_terms ? i / BK : i % COUNT, term = along_terms ? i % BK : i / COUNT;
    const bool inside = vector < vectors_left && term < terms_left;
    tile[term * (COUNT + 1) + vector] =
        inside ? from.value(first[vector * from.vector_step + term * from.term_step]) : Sum{};
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) tiled(const Gemm p) {
  extern __shared__ Sum tiles[];
  Sum *const as = tiles, *const bs = tiles + BK * (BM + 1);
  const Corner corner = p.corner();
  const int y = threadIdx.x / BN, x = threadIdx.x % BN;

  Sum sum = {};
  for (i64 l = 0; l < p.k; l += BK) {
    copy_tile<BM>(as, p.a, p.a.address(corner.batch, corner.row, l), p.m - corner.row, p.k - l);
    copy_tile<BN>(bs, p.b, p.b.address(corner.batch, corner.col, l), p.n - corner.col, p.k - l);
    __syncthreads();
#pragma unroll 32
    for (int q = 0; q < BK; q++) add_product(sum, as[q * (BM + 1) + y], bs[q * (BN + 1) + x]);
    __syncthreads();
  }

  const i64 row = corner.row + y, col = corner.col + x;
  if (row < p.m && col < p.n) p.store<1>(p.address(corner.batch, row, col), &sum);
}
