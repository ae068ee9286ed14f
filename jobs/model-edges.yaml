# What edges.yaml is for plain products, for those with an epilogue, scales, 4-bit weights or groups.
name: model-edges

defaults:
  backends: cuda-auto
  timing: {warmup: 0, samples: 1, cache: hot}

jobs:
  - {name: epilogue-sizes, sizes: edges, precisions: [f32, bf16], epilogue: bias+gelu}
  - {name: scale-sizes, sizes: edges, precisions: e4m3, transposes: nt, scales: [tensor, row, block]}
  - {name: weight-sizes, sizes: edges, precisions: bf16, weights: [i4, u4/32, mxfp4, nvfp4]}
  - {name: group-sizes, sizes: edges, precisions: bf16, groups: 3}

  - name: epilogues
    sizes: 131x264x600
    precisions: [f64, f32, tf32, f16, e4m3, i8]
    layouts: [row, col]
    alpha: -2
    beta: 3
    batch: 2
    epilogue: [bias+relu, bias+silu, gelu_erf]
    backends: [cuda-naive, cuda-tiled, cuda-simt, cuda-mma, cuda-split, {name: cuda-wgmma, params: {PARTS: [1, 3]}}]

  - name: scales
    sizes: [9x261x1100, 389x264x600]
    precisions: [e5m2, i8]
    layouts: [row, col]
    beta: 3
    batch: 2
    scales: [tensor, row, block]
    epilogue: bias+relu
    backends:
      - cuda-mma
      - {name: cuda-wgmma, params: [{SWAP_AB: [0, 1], PARTS: 1, CLUSTER_PARTS: 1}, {SWAP_AB: 0, PARTS: 3, CLUSTER_PARTS: 1}, {SWAP_AB: 1, PARTS: 1, CLUSTER_PARTS: 3}]}

  - name: block-scale-tiles
    sizes: 389x264x600
    precisions: e4m3
    scales: block
    backends:
      name: cuda-wgmma
      tiles: [16x16x128, 48x32x128, 192x64x128, 192x128x128, 128x256x128]
      params: {SWAP_AB: [0, 1], CLUSTER: [1, 2]}

  - name: weights
    sizes: [5x261x1102, 100x72x600, 389x264x600]
    precisions: f16
    layouts: [row, col]
    pad: 3
    beta: 3
    batch: 2
    weights: [i4/16, u4, u4/2048, mxfp4, nvfp4]
    backends: [cuda-mma, cuda-wgmma]

  - name: weight-schedules
    sizes: [16x1304x2200, 300x1304x2200]
    precisions: bf16
    output: f32
    weights: [u4, nvfp4]
    epilogue: bias+silu
    backends:
      - {name: cuda-mma, params: {PARTS: [1, 3]}}
      - name: cuda-wgmma
        params:
          - {CLUSTER: [1, 2], PARTS: 3, CLUSTER_PARTS: 1, STREAM_PARTS: 1}
          - {CLUSTER: 1, PARTS: 1, CLUSTER_PARTS: 3, STREAM_PARTS: 1}
          - {CLUSTER: [1, 2], PARTS: 1, CLUSTER_PARTS: 1, STREAM_PARTS: 3}

  - name: groups
    sizes: [1035x264x200, 1035x131x77]
    precisions: [tf32, f16, i8]
    transposes: [nt, tn]
    beta: 3
    groups: [0+128+7+0+900+0, 2000]
    backends: {name: cuda-wgmma, params: {SWAP_AB: [0, 1], CLUSTER: [1, 2]}}

  - {name: scaled-groups, sizes: [40x264x600, 700x264x600], precisions: [e4m3, i8], scales: [tensor, row, block], groups: 5, epilogue: bias+gelu}
  - {name: weight-groups, sizes: [40x264x600, 700x264x600], precisions: bf16, weights: [u4, mxfp4, nvfp4], groups: 5, epilogue: bias}
