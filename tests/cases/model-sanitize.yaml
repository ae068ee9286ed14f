# One row for each way in which the built-in kernels load scales, weights and groups.
defaults: {backends: cuda-wgmma, transposes: nt, timing: {warmup: 0, samples: 1}}
jobs:
  - {name: block-scales, sizes: [9x264x1400, 200x264x1400], precisions: e4m3, scales: block}
  - {name: weights, sizes: [9x264x1400, 200x264x1400], precisions: bf16, weights: u4, backends: [cuda-wgmma, cuda-mma]}
  - {name: groups, sizes: 200x264x600, precisions: e4m3, scales: row, groups: 5, epilogue: bias+gelu}
