// A whole program, which only nvcc builds.
#include <iostream>
#include <vector>

#include "parts/shared.cuh"

static __global__ void product(const float *a, const float *b, float *c, int m, int n, int k) {
  const int row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= m || col >= n) return;
  float sum = 0.f;
  for (int l = 0; l < k; l++) sum = add(sum, a[row * k + l] * b[l * n + col]);
  c[row * n + col] = sum;
}

int main() {
  std::vector<float> host(64 * 64, 1.f);
  float *a, *c;
  cudaMalloc(&a, 4 * host.size());
  cudaMalloc(&c, 4 * host.size());
  cudaMemcpy(a, host.data(), 4 * host.size(), cudaMemcpyHostToDevice);
  product<<<dim3(4, 4), dim3(16, 16)>>>(a, a, c, 64, 64, 64);
  std::cout << cudaDeviceSynchronize() << "\n";
}
