# cuBLAS and the plain kernels with a hot cache, as in docs/figures.md.
name: hot-cache

defaults: {sizes: 4096, layouts: col, backends: cublas, timing: {cache: hot}}

jobs:
  - {name: plain, precisions: [f32, cf32, f64], backends: [cublas, cuda-simt, cuda-tiled, cuda-naive]}
  - {name: others, precisions: [cf64, tf32, f16, bf16]}
  - {name: 8-bit, precisions: [e4m3, i8], transposes: tn}
