# f64 and cf64 against cuBLAS, as in docs/figures.md.
name: doubles

defaults:
  layouts: col
  backends: [cuda-auto, cublas]
  timing: {warmup: 50ms, min_time: 200ms, max_time: 1s}

jobs:
  - {name: real, sizes: [2048, 4096, 5000, 8192, 16384], precisions: f64}
  - {name: complex, sizes: [2048, 4096, 5000, 8192], precisions: cf64}
  - name: native
    sizes: [1536, 2560, 3072, 8192]
    precisions: f64
    layouts: row
    backends: [cuda-mma, cublas]
    timing: {warmup: 30ms, min_time: 60ms, max_time: 150ms}
