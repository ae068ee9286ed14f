// Ends a product whose k was split: adds the parts of each element in a fixed order, and stores it.
// A holds the first part, with the columns of C as its terms. There are k parts, the batch step of B apart.
#include "common/gemm.cuh"

extern "C" __global__ void __launch_bounds__(BM * BN) reduce(const Gemm p) {
  const Corner corner = p.corner();
  const i64 row = corner.row + threadIdx.x / BN, col = corner.col + threadIdx.x % BN;
  if (row >= p.m || col >= p.n) return;

  const In *part = p.a.address(corner.batch, row, col);
  Sum sum = {};
#pragma unroll 8
  for (i64 i = 0; i < p.k; i++) sum += part[i * p.b.batch_step];
  p.store<1>(p.address(corner.batch, row, col), &sum);
}
