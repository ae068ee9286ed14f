# Fused, scaled, 4-bit and grouped products against cuBLASLt and PyTorch, as in docs/figures.md.
name: model-products

defaults:
  sizes: [16x8192x8192, 4096, 4096x7168x2048, 4096x16384x1024]
  precisions: bf16
  transposes: nt
  backends: [cuda-auto, cublaslt, torch]
  timing: {warmup: 5ms, min_time: 15ms, max_time: 40ms}

jobs:
  - {name: gelu, epilogue: bias+gelu, backends: [cuda-auto, cublaslt], baseline: cublaslt}
  - {name: silu, epilogue: bias+silu, backends: [cuda-auto, torch], baseline: torch}
  - {name: scales, precisions: e4m3, scales: [row, block], baseline: cublaslt}
  # cuBLAS has no 4-bit weights, so these rows are held against its rows without them.
  - name: weights
    sizes: [1x8192x8192, 16x8192x8192, 1x28672x8192, 16x28672x8192, 4096x8192x8192, 4096]
    weights: [none, i4, mxfp4]
    backends: [cuda-auto, cublas]
  - {name: large-groups, sizes: 8192x4096x4096, groups: 8, backends: [cuda-auto, torch], baseline: torch}
  - {name: medium-groups, sizes: 8192x2048x2048, groups: 64, backends: [cuda-auto, torch], baseline: torch}
  - {name: small-groups, sizes: 2048x1536x2048, groups: 128, backends: [cuda-auto, torch], baseline: torch}
