# A job's name begins with what its rows must say: pass, skipped, or the diagnosis of their failure.
name: quantized

kernels:
  scaled:
    source: quantized.cu
    entry: block_scaled
    args: [m, n, k, a, b, scale_a, scale_b, c]
    transposes: nt
    params: {FAULT: NONE}
    block: &block [16, 16]
    grid: &grid [ceil(n / 16), ceil(m / 16)]
  u4: {source: quantized.cu, entry: u4_weights, args: [m, n, k, group_size, a, b, scale_b, zero_b, c], params: {FAULT: NONE}, block: *block, grid: *grid}
  grouped: {source: quantized.cu, entry: grouped, args: [m, n, k, a, b, offsets, c], params: {FAULT: NONE}, block: *block, grid: *grid}
  launched: {source: quantized.cu, launcher: launch, args: [scale_a, scale_b, zero_b, offsets], transposes: [nn, nt], params: {FAULT: NONE}}
  released: {source: quantized.cu, launcher: launch, params: {FAULT: NONE}}

defaults: {sizes: 100x300x400, precisions: bf16, timing: {warmup: 0, samples: 5}}

jobs:
  - {name: pass scales, precisions: e4m3, transposes: nt, scales: block, backends: [scaled, launched]}
  - {name: pass weights, weights: [u4, u4/32], backends: [u4, launched]}
  - {name: pass groups, groups: [5, 0+93+0+7], backends: [grouped, launched]}
  - {name: skipped weights, weights: i4, backends: [u4, grouped, released, cublas]}
  - {name: skipped groups, groups: 5, backends: [u4, released, cublaslt]}
  - {name: wrong-scale, precisions: e4m3, transposes: nt, scales: block, backends: {name: scaled, params: {FAULT: [IGNORED, INVERTED, NEIGHBOUR]}}}
  - {name: out-of-bounds, precisions: e4m3, transposes: nt, scales: block, backends: {name: scaled, params: {FAULT: PAST_THE_END}}}
  - {name: wrong-unpacking, weights: u4, backends: {name: u4, params: {FAULT: [SWAPPED, ZERO_PLUS_ONE]}}}
  - {name: wrong-group, groups: 5, backends: {name: grouped, params: {FAULT: GROUP_OF_TILE}}}
