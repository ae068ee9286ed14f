# Checks and tunes the kernel in my-kernel.cu. A job file with `kernels` runs code: read one before you run it.
name: my-kernel

kernels:
  mine: # now a backend's name
    source: my-kernel.cu
    entry: my_gemm
    args: [m, n, k, alpha, a, b, beta, c]
    params: {TILE: [32, 64, 128], PER_THREAD: [2, 4, 8]} # every combination is built
    block: [TILE / PER_THREAD, TILE / PER_THREAD]
    grid: [ceil(n / TILE), ceil(m / TILE)]

jobs:
  # Is it right? Sizes that no tile divides, on one variant.
  - name: check
    sizes: [1, 64, 100, 257x129x65]
    beta: [0, 0.5]
    backends: [cpu-simd, {name: mine, params: {TILE: 64, PER_THREAD: 4}}]
    timing: {samples: 3}

  # Which variant is fastest?
  - name: tune
    sizes: [1024, 4096]
    backends: [mine, cublas]
