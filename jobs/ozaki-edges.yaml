# What edges.yaml is for the other backends, for cuda-ozaki.
name: ozaki-edges

defaults:
  precisions: [f64, cf64]
  backends: cuda-ozaki
  timing: {warmup: 0, samples: 1, cache: hot}

jobs:
  - {name: sizes, sizes: edges}
  - {name: arrangements, sizes: [67x35x19, 260x264x300], layouts: [row, col], transposes: [nt, tn, cc], alpha: -2, beta: [0, 3], batch: 3, pad: [0, 1]}
  - {name: inputs, sizes: [16x32x16, 300x280x1100], inputs: [normal, uniform 0..10, integers -3..3, wide, ones, identity]}
  - {name: chunks-of-k, sizes: 20x9x140000, batch: 2, inputs: [normal, wide, {a: identity, b: normal}]}
  - {name: tiles, sizes: 388x516x1100, backends: {name: cuda-ozaki, tiles: [64x64x128, 128x256x128], params: {PARTS: [1, 3]}}}
  - {name: epilogues, sizes: 131x264x600, precisions: f64, layouts: [row, col], beta: 3, inputs: [normal, wide], epilogue: bias+relu}
