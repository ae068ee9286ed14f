// Kernels that are odd but right. Row-major, a thread for each element, unless one says otherwise.
#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <mma.h>

#define ELEMENT                                                                                                  \
  const size_t row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x; \
  if (row >= m || col >= n) return

__global__ void backwards_unfused(int m, int n, int k, const float *a, const float *b, float *c) {
  ELEMENT;
  float sum = 0.f;
  for (int l = k - 1; l >= 0; l--) sum = __fadd_rn(sum, __fmul_rn(a[row * k + l], b[l * n + col]));
  c[row * n + col] = sum;
}

__global__ void c_as_scratch(int m, int n, int k, const float *a, const float *b, volatile float *c) {
  ELEMENT;
  c[row * n + col] = 0.f;
  for (int l = 0; l < k; l++) c[row * n + col] = c[row * n + col] + a[row * k + l] * b[l * n + col];
}

// The grid's depth splits k.
__global__ void atomic_split(long m, long n, size_t k, const float *__restrict__ a, unsigned lda, const float *b, int ldb, float *c,
                             int ldc) {
  ELEMENT;
  float sum = 0.f;
  for (size_t l = blockIdx.z; l < k; l += gridDim.z) sum += a[row * lda + l] * b[l * ldb + col];
  atomicAdd(&c[row * ldc + col], sum);
}

// Column-major and batched, in any real precision.
template <class In, class Out, class Sum>
__global__ void any_type(int m, int n, int k, Sum alpha, const In *a, int lda, const In *b, int ldb, Sum beta, Out *c, int ldc) {
  ELEMENT;
  a += size_t(blockIdx.z) * lda * k, b += size_t(blockIdx.z) * ldb * n, c += size_t(blockIdx.z) * ldc * n;
  Sum sum = 0;
  for (int l = 0; l < k; l++) sum += Sum(a[l * lda + row]) * Sum(b[col * ldb + l]);
  c[col * ldc + row] = Out(alpha * sum + (beta == 0 ? Sum(0) : beta * Sum(c[col * ldc + row])));
}

__global__ void complex_product(int m, int n, int k, cuComplex alpha, const cuComplex *a, const cuComplex *b, cuComplex *c) {
  ELEMENT;
  cuComplex sum = make_cuComplex(0, 0);
  for (int l = 0; l < k; l++) sum = cuCfmaf(a[row * k + l], b[l * n + col], sum);
  c[row * n + col] = cuCmulf(alpha, sum);
}

__global__ void half_sums(int m, int n, int k, half alpha, const half *a, const half *b, half *c) {
  ELEMENT;
  half sum = 0.f;
  for (int l = 0; l < k; l++) sum = __hfma(a[row * k + l], b[l * n + col], sum);
  c[row * n + col] = alpha * sum;
}

// A warp for each 16 x 16 tile.
__global__ void tensor_tile(int n, int k, const half *a, const half *b, float *c) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> x;
  fragment<matrix_b, 16, 16, 16, half, row_major> y;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0.f);
  for (int l = 0; l < k; l += 16) {
    load_matrix_sync(x, a + blockIdx.y * 16 * k + l, k);
    load_matrix_sync(y, b + l * n + blockIdx.x * 16, n);
    mma_sync(sum, x, y, sum);
  }
  store_matrix_sync(c + blockIdx.y * 16 * n + blockIdx.x * 16, sum, n, mem_row_major);
}

// It keeps more sums than the registers that `options` leave it.
__global__ void spills(int m, int n, int k, const float *a, const float *b, float *c) {
  ELEMENT;
  float parts[64] = {}, sum = 0.f;
  for (int l = 0; l < k; l += 64)
#pragma unroll
    for (int i = 0; i < 64; i++) parts[i] += l + i < k ? a[row * k + l + i] * b[(l + i) * n + col] : 0.f;
#pragma unroll
  for (int i = 0; i < 64; i++) sum += parts[i];
  c[row * n + col] = sum;
}
