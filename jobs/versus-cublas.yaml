# The project's kernels against cuBLAS, as in docs/figures.md. cuda-wgmma needs a Hopper GPU.
name: versus-cublas

defaults:
  layouts: col
  backends: [cublas, cuda-wgmma]

jobs:
  - {name: 16-bit, sizes: [2048, 4096, 8192, 4097, 5001], precisions: [bf16, f16]}
  - {name: tf32, sizes: [4096, 8192, 4097, 5001], precisions: tf32}
  - {name: 8-bit, sizes: [4096, 8192, 4097, 5001], precisions: [e4m3, i8], transposes: tn}
