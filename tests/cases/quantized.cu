// Plain kernels for products with block scales, with 4-bit weights and with groups, each with its usual faults.
#include <cuda_bf16.h>
#include <cuda_fp8.h>

enum Fault { NONE, IGNORED, INVERTED, NEIGHBOUR, PAST_THE_END, SWAPPED, ZERO_PLUS_ONE, GROUP_OF_TILE };

using bf16 = __nv_bfloat16;

// B is stored n x k. The scales of A are contiguous along m, and those of B along k.
__global__ void block_scaled(int m, int n, int k, const __nv_fp8_e4m3 *a, const __nv_fp8_e4m3 *b, const float *scale_a,
                             const float *scale_b, bf16 *c) {
  const int col = blockIdx.x * 16 + threadIdx.x, row = blockIdx.y * 16 + threadIdx.y, blocks = (k + 127) / 128;
  if (row >= m || col >= n) return;
  float sum = 0;
  for (int q = 0; q < k; q++) {
    const int block = FAULT == NEIGHBOUR ? max(q / 128 - 1, 0) : q / 128 + (FAULT == PAST_THE_END);
    const float of_a = FAULT == IGNORED ? 1 : scale_a[q / 128 * m + row], of_b = scale_b[col / 128 * blocks + block];
    sum += float(a[row * k + q]) * float(b[col * k + q]) * of_a * (FAULT == INVERTED ? 1 / of_b : of_b);
  }
  c[row * n + col] = sum;
}

__global__ void u4_weights(int m, int n, int k, int group_size, const bf16 *a, const unsigned char *b,
                           const bf16 *scale_b, const unsigned char *zero_b, bf16 *c) {
  const int col = blockIdx.x * 16 + threadIdx.x, row = blockIdx.y * 16 + threadIdx.y;
  if (row >= m || col >= n) return;
  float sum = 0;
  for (int q = 0; q < k; q++) {
    const int code = b[col * (k / 2) + q / 2] >> (q + (FAULT == SWAPPED)) % 2 * 4 & 15;
    const int group = col * ((k + group_size - 1) / group_size) + q / group_size;
    sum += float(a[row * k + q]) * ((code - zero_b[group] - (FAULT == ZERO_PLUS_ONE)) * float(scale_b[group]));
  }
  c[row * n + col] = sum;
}

__global__ void grouped(int m, int n, int k, const bf16 *a, const bf16 *b, const int *offsets, bf16 *c) {
  const int col = blockIdx.x * 16 + threadIdx.x, row = blockIdx.y * 16 + threadIdx.y;
  if (row >= m || col >= n) return;
  int group = 0;
  while (offsets[group] <= (FAULT == GROUP_OF_TILE ? blockIdx.y * 16 : row)) group++;
  float sum = 0;
  for (int q = 0; q < k; q++) sum += float(a[row * k + q]) * float(b[(group * k + q) * n + col]);
  c[row * n + col] = sum;
}

#ifdef RUNNER_H
#include <cstring>

extern "C" int launch(const runner_gemm *g) {
  const dim3 grid((g->n + 15) / 16, (g->m + 15) / 16), block(16, 16);
  const auto stream = cudaStream_t(g->stream);
  const auto a = static_cast<const bf16 *>(g->a);
  const auto c = static_cast<bf16 *>(g->c);
  if (g->groups > 1)
    grouped<<<grid, block, 0, stream>>>(g->m, g->n, g->k, a, (const bf16 *)g->b, g->offsets, c);
  else if (strncmp(g->weights, "u4", 2) == 0)
    u4_weights<<<grid, block, 0, stream>>>(g->m, g->n, g->k, g->group_size, a, (const unsigned char *)g->b,
                                           (const bf16 *)g->scale_b, g->zero_b, c);
  else if (strcmp(g->scales, "block") == 0)
    block_scaled<<<grid, block, 0, stream>>>(g->m, g->n, g->k, (const __nv_fp8_e4m3 *)g->a, (const __nv_fp8_e4m3 *)g->b,
                                             g->scale_a, (const float *)g->scale_b, c);
  else
    return RUNNER_UNSUPPORTED;
  return 0;
}
#endif
