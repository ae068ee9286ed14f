# For an unattended run, to be held against the night before. See docs/nightly.md.
name: nightly

defaults:
  layouts: col
  backends: [cublas, cuda-auto]

jobs:
  # Every card does the same work, so one that is wrong or slow stands out.
  - {name: health, sizes: 4096, precisions: [f64, f32, bf16], placement: each}

  - {name: squares, sizes: [256..2048 *2, 3001], precisions: [f32, cf32, tf32, f16, bf16]}
  - {name: 8-bit, sizes: [1024, 4096], precisions: [e4m3, i8], transposes: tn}
  - {name: skinny-and-deep, sizes: [4096x16x4096, 256x256x16384], precisions: [f32, f16]}

  - name: plain
    sizes: [1024, 2048]
    backends: [cublas, cuda-tiled, {name: cuda-simt, tiles: [64x64x16, 128x128x8, 128x256x8]}]

  # On shared cores these rows can be called slower by chance. Remove them there, or run them apart with --only job=cpu.
  - {name: cpu, sizes: [256..1024 +256], precisions: [f32, f64], backends: cpu-simd}
