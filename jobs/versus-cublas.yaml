# The project's kernels against cuBLAS, as in docs/figures.md.
name: versus-cublas

defaults:
  layouts: col
  backends: [cublas, cublaslt, cuda-auto]

jobs:
  - {name: single, sizes: [256..8192 *2, 5000], precisions: [f32, cf32]}
  - {name: single-positive, sizes: [2048, 4096, 5000], precisions: [f32, cf32], inputs: uniform 0..10, backends: [cublas, cuda-auto]}
  - name: single-small
    sizes: [257..1000 +13, 1001..2000 +111]
    precisions: [f32, cf32]
    backends: [cublas, cuda-auto]
    timing: {warmup: 5ms, min_time: 15ms, max_time: 40ms}
  - {name: 16-bit, sizes: [2048, 4096, 8192, 4097, 5001], precisions: [bf16, f16]}
  - {name: tf32, sizes: [4096, 8192, 4097, 5001], precisions: tf32}
  - {name: 8-bit, sizes: [4096, 8192, 4097, 5001], precisions: [e4m3, i8], transposes: tn}
  - {name: double, sizes: 4096, precisions: [f64, cf64]}
  - {name: skinny-and-deep, sizes: [8192x16x8192, 256x256x65536], precisions: f16}
  - {name: mma, sizes: 4096, precisions: bf16, backends: [cublas, cuda-mma]}
  - {name: simt, sizes: 4096, precisions: [f32, cf32], backends: [cublas, cuda-simt]}
  - {name: split-without-wgmma, sizes: 4096, precisions: f32, backends: [cublas, {name: cuda-split, params: {WGMMA: 0}}]}
