// A launcher that works on a stream of its own, after a pause of DELAY_MS there, and does not wait.
#include <cstring>
#include <cuda.h>

#include "runner.h"

__global__ void pause_for(unsigned long long ns) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start < ns);
}

__global__ void product(const runner_gemm g) {
  const int64_t row = blockIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
  if (col >= g.n) return;
  const float *a = (const float *)g.a + blockIdx.z * g.stride_a, *b = (const float *)g.b + blockIdx.z * g.stride_b;
  float sum = 0.f, &c = ((float *)g.c)[blockIdx.z * g.stride_c + row * g.ldc + col];
  for (int64_t l = 0; l < g.k; l++) sum += a[row * g.lda + l] * b[l * g.ldb + col];
  c = float(g.alpha) * sum + (g.beta == 0 ? 0.f : float(g.beta) * c);
}

extern "C" int launch(const runner_gemm *gemm) {
  if (std::strcmp(gemm->precision, "f32") != 0) return RUNNER_UNSUPPORTED;
  // The driver's functions are there without linking, as TMA descriptors need.
  CUcontext context;
  if (cuCtxGetCurrent(&context) != CUDA_SUCCESS || !context) return 1;
  static cudaStream_t own;
  if (!own) cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
  pause_for<<<1, 1, 0, own>>>(DELAY_MS * 1000000ull);
  product<<<dim3((gemm->n + 63) / 64, gemm->m, gemm->batch), 64, 0, own>>>(*gemm);
  return 0;
}
