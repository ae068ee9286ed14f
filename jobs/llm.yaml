# One layer of a dense model and one of a mixture of experts, for a prefill of 2048 tokens and for decoding 16, in the
# forms in which models are served. The dense layer has a width of 4096 and an MLP of 14336. The other has 64 experts
# with a width of 2048 and an MLP of 1024, and sends each token to 8 of them.
name: llm

defaults:
  transposes: nt
  backends: [cuda-auto, cublaslt, torch]
  baseline: torch
  timing: {warmup: 5ms, min_time: 15ms, max_time: 40ms}

jobs:
  # The projections of attention, and the MLP's way down.
  - {name: dense, sizes: &projections [2048x6144x4096, 2048x4096x4096, 2048x4096x14336, 16x6144x4096, 16x4096x4096, 16x4096x14336], precisions: bf16}
  - {name: dense-fp8, sizes: *projections, precisions: e4m3, scales: [row, block]}
  - {name: dense-4-bit, sizes: *projections, precisions: bf16, weights: [u4, nvfp4]}

  # The MLP's gate.
  - {name: gate, sizes: &gate [2048x14336x4096, 16x14336x4096], precisions: bf16, epilogue: silu}
  - {name: gate-fp8, sizes: *gate, precisions: e4m3, scales: [row, block], epilogue: silu}
  - {name: gate-4-bit, sizes: *gate, precisions: bf16, weights: [u4, nvfp4], epilogue: silu}

  # The experts' ways up and down.
  - {name: experts, sizes: &experts [16384x2048x2048, 16384x2048x1024, 128x2048x2048, 128x2048x1024], precisions: bf16, groups: 64}
  - {name: experts-fp8, sizes: *experts, precisions: e4m3, scales: [row, block], groups: 64}
  - {name: experts-4-bit, sizes: *experts, precisions: bf16, weights: mxfp4, groups: 64}
