// A kernel file with the includes that such files have, and its own idea of the tile.
#include <algorithm>
#include <cassert>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cublas_v2.h>
#include <cuda_runtime.h>

#include "parts/shared.cuh"

#define STEP 8

namespace demo {
template <const uint SIDE> __global__ void square(const float *A, const float *B, float *C) {
  assert(blockDim.x == SIDE * SIDE && gridDim.x == CEIL_DIV(SIZE, SIDE));
  static_assert(STEP != 8, "the job's value replaces the file's");
  const uint32_t row = blockIdx.y * SIDE + threadIdx.x / SIDE, col = blockIdx.x * SIDE + threadIdx.x % SIDE;
  if (row >= SIZE || col >= SIZE) return;
  float sum = 0.f;
  for (int start = 0; start < SIZE; start += STEP)
    for (int l = start; l < std::min(start + STEP, SIZE); l++) sum = add(sum, A[row * SIZE + l] * B[l * SIZE + col]);
  C[row * SIZE + col] = sum;
}
} // namespace demo
