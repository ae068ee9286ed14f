// One thread for each element of C, reading its row and column straight from global memory.
//
// Macros: a block is BM x BN threads.
#include "common/gemm.cuh"

extern "C" __global__ void __launch_bounds__(BM * BN) naive(const Gemm p) {
  await_earlier_launch();
  const Corner corner = p.corner();
  const i64 row = corner.row + threadIdx.x / BN, col = corner.col + threadIdx.x % BN;
  if (row >= p.m || col >= p.n) return;

  const In *a = p.a.address(corner.batch, row, 0), *b = p.b.address(corner.batch, col, 0);
  Sum sum = {};
  for (i64 l = 0; l < p.k; l++, a += p.a.term_step, b += p.b.term_step) add_product(sum, p.a.value(*a), p.b.value(*b));
  p.store<1>(p.address(corner.batch, row, col), &sum);
}
