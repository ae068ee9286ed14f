# f64 and cf64 against cuBLAS, as in docs/figures.md.
name: doubles

defaults:
  layouts: col
  backends: [cuda-auto, cublas]
  timing: {warmup: 50ms, min_time: 200ms, max_time: 1s}

jobs:
  - {name: real, sizes: [2048, 4096, 5000, 8192, 16384], precisions: f64}
  - {name: complex, sizes: [2048, 4096, 5000, 8192], precisions: cf64}
