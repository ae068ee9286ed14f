# Every key of the first job file format. Later releases must read this file as it is, so never edit it.
name: every-key
defaults:
  seed: 7
  baseline: cpu-simd
  timing: {warmup: 5ms, min_time: 10ms, max_time: 1s}
  timeout: 30s
jobs:
  - name: squares
    sizes: [100, 64x32x48, 256..1024 *2, 1000..3000 +1000, 7..8]
    precisions: [f32, cf32]
    tiles: [16, 32]
    backends:
      - cpu-simd
      - cuda-tiled
      - {name: cuda-simt, tiles: [128x128x8], params: {TM: [4, 8], TN: 8}}
  - name: forms
    m: [3, 5]
    n: 16..32 *2
    k: 7
    precisions: [f16, i8]
    output: [default, f32]
    layouts: [row, col]
    transposes: [nn, ct]
    alpha: -2
    beta: [0, 3]
    batch: 2
    pad: 3
    inputs: [uniform 0..10, {a: integers -3..3, b: identity, c: wide}]
    backends: [cpu-naive, cublas]
    baseline: cublas
    tolerance: {abs: 1e-3, rel: 0.01}
    verify: full
    timing: {samples: 5, cache: hot}
  - name: edges
    sizes: edges
    inputs: [normal, ones]
    backends: cpu-tiled
