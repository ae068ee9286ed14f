# Where kernels go wrong: sizes around tile, alignment and grid limits, and every way to lay out,
# scale, batch and pad a product. It is a test of correctness, so each point is timed only once.
name: edges

defaults:
  backends: [cpu-tiled, cpu-simd, cuda-naive, cuda-tiled, cuda-simt, cuda-mma, cuda-wgmma, cuda-split, cublas, cublaslt]
  timing: {warmup: 0, samples: 1, cache: hot}

jobs:
  - name: sizes
    sizes: edges
    precisions: [f64, f32, tf32, f16, bf16, e4m3, e5m2, i8, cf32, cf64]
    layouts: [row, col]
    transposes: [nn, tn]

  - name: arrangements
    sizes: [67x35x19, 144x80x48, 20x9x3000]
    precisions: [f64, f32, tf32, f16, e4m3, i8, cf32, cf64]
    layouts: [row, col]
    transposes: [nn, nt, tn, tt, cc]
    alpha: -2
    beta: [0, 3]
    batch: 3
    pad: [0, 1]

  - name: inputs
    sizes: [16x32x16, 48x32x4096]
    precisions: [f64, f32, tf32, f16, bf16, e4m3, i8, cf32]
    output: f32
    layouts: col
    transposes: tn
    inputs: [uniform, uniform 0..10, integers -3..3, wide, ones, identity]

  - name: tiles
    sizes: [257x131x37, 260x264x40]
    precisions: [f32, f64, cf32]
    transposes: [nn, tt]
    backends:
      - {name: cuda-tiled, tiles: [1, 7, 8x64x5]}
      - {name: cuda-simt, tiles: [8, 64x64x16, 128x128x8, 128x256x8, 256x128x8]}

  - name: tensor-tiles
    sizes: [129x257x300, 2320x2328x136]
    precisions: [bf16, tf32, e5m2, i8, f64, cf64]
    layouts: row
    transposes: [nn, tt]
    backends:
      - cuda-auto
      - {name: cuda-mma, tiles: [64, 128], params: {STAGES: 2}}
      - {name: cuda-wgmma, tiles: [64, 128], params: {STAGES: 2, CLUSTER: [1, 2]}}

  - name: large-tiles-and-parts
    sizes: [388x516x1100, 387x516x1100]
    precisions: [f32, cf32, tf32, bf16, f64]
    transposes: [nn, tn]
    beta: [0, 3]
    backends:
      - {name: cuda-simt, params: {PARTS: 3}}
      - {name: cuda-mma, tiles: 128, params: {PARTS: [1, 3]}}
      - {name: cuda-wgmma, tiles: [128x192x64, 128x256x64, 192x128x32, 256x128x32], params: {PARTS: [1, 3], CLUSTER: 2}}
      - {name: cuda-split, tiles: [128x128x32, 128x256x32], params: {PARTS: [1, 3], WGMMA: [0, 1]}}

  - name: narrow-tiles-and-schedules
    sizes: [389x517x1101, 392x568x1104]
    precisions: bf16
    transposes: [nt, tn]
    pad: [0, 3]
    beta: 3
    backends:
      - name: cuda-wgmma
        tiles: [16x8x64, 48x72x64, 24x64x64, 176x128x64, 192x176x64]
        params:
          - {CLUSTER_PARTS: [1, 3], STREAM_PARTS: 1, CLUSTER: 1, A_CP_ASYNC: 0, B_CP_ASYNC: 0}
          - {CLUSTER_PARTS: 1, STREAM_PARTS: 3, CLUSTER: [1, 2], A_CP_ASYNC: 0, B_CP_ASYNC: 0}
          - {CLUSTER_PARTS: 1, STREAM_PARTS: 1, CLUSTER: 1, A_CP_ASYNC: 1, B_CP_ASYNC: [0, 1]}

  - name: schedules-in-other-precisions
    sizes: 388x520x1104
    precisions: [f32, tf32, e4m3, i8]
    transposes: [nn, tt]
    beta: 3
    batch: 2
    backends:
      - {name: cuda-wgmma, tiles: [32, 128], params: [{SWAP_AB: [0, 1], CLUSTER_PARTS: [1, 3], STREAM_PARTS: 1}, {SWAP_AB: 1, CLUSTER_PARTS: 1, STREAM_PARTS: 4}]}
      - {name: cuda-split, tiles: [48x40x32, 128x176x32], params: [{CLUSTER_PARTS: [1, 3], STREAM_PARTS: 1}, {CLUSTER_PARTS: 1, STREAM_PARTS: 3}]}
