// Ends a product whose k was split: adds the parts of each element in a fixed order, and stores it.
#include "common/gemm.cuh"

// Mirrors `Parts` in src/backend/own/split_k.rs. Each part is a whole batch of matrices.
struct Parts {
  const Sum *first;
  i64 ld, count;
};

extern "C" __global__ void __launch_bounds__(BM * BN) reduce(const Gemm p, const Parts parts) {
  const Corner corner = p.corner();
  const i64 row = corner.row + threadIdx.x / BN, col = corner.col + threadIdx.x % BN, step = p.batch * p.m * parts.ld;
  await_earlier_launch();
  if (row >= p.m || col >= p.n || p.veto.is_cast()) return;

  const Sum *part = parts.first + (corner.batch * p.m + row) * parts.ld + col;
  Sum sum = {};
#pragma unroll 8
  for (i64 i = 0; i < parts.count; i++) sum += part[i * step];
  p.store<1>(p.address(corner.batch, row, col), &sum);
}
