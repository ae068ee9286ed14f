// A kernel to start from: row-major C = alpha A B + beta C in f32. Edit it, and run the job again.
//
// A block computes TILE x TILE of C from tiles of A and B in shared memory. Each thread computes
// PER_THREAD x PER_THREAD of them, so that a value read from shared memory is used several times.
// The job file sweeps both numbers, which arrive as macros.
constexpr int SIDE = TILE / PER_THREAD; // threads along each side of a block
constexpr int DEPTH = 16;               // terms at a time

__global__ void my_gemm(int m, int n, int k, float alpha, const float *a, const float *b, float beta, float *c) {
  __shared__ float as[TILE][DEPTH], bs[DEPTH][TILE];
  const int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
  float sums[PER_THREAD][PER_THREAD] = {};

  for (int start = 0; start < k; start += DEPTH) {
    // Zeros beyond the matrices make the last tiles right. Indices are 64-bit, for large matrices.
    for (int i = threadIdx.y * SIDE + threadIdx.x; i < TILE * DEPTH; i += SIDE * SIDE) {
      const size_t row = top + i / DEPTH, a_term = start + i % DEPTH;
      const size_t col = left + i % TILE, b_term = start + i / TILE;
      as[i / DEPTH][i % DEPTH] = row < m && a_term < k ? a[row * k + a_term] : 0.f;
      bs[i / TILE][i % TILE] = col < n && b_term < k ? b[b_term * n + col] : 0.f;
    }
    __syncthreads(); // the tiles are complete
#pragma unroll
    for (int l = 0; l < DEPTH; l++)
      for (int i = 0; i < PER_THREAD; i++)
        for (int j = 0; j < PER_THREAD; j++) sums[i][j] += as[threadIdx.y + i * SIDE][l] * bs[l][threadIdx.x + j * SIDE];
    __syncthreads(); // all threads are done with them
  }

  for (int i = 0; i < PER_THREAD; i++)
    for (int j = 0; j < PER_THREAD; j++) {
      const size_t row = top + threadIdx.y + i * SIDE, col = left + threadIdx.x + j * SIDE;
      if (row >= m || col >= n) continue;
      // With beta 0, C may hold anything, and 0 times NaN is NaN.
      c[row * n + col] = alpha * sums[i][j] + (beta == 0.f ? 0.f : beta * c[row * n + col]);
    }
}
