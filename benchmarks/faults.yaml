# Twenty points of each kind that cannot pass, to measure how long the runner takes to recover from one.
name: faults

kernels:
  faulty:
    source: ../tests/cases/faults.cu
    entry: matmul
    args: [m, n, k, a, b, c]
    params: {TILE: 16, FAULT: NONE}
    block: [TILE, TILE]
    grid: [ceil(n / TILE), ceil(m / TILE)]

jobs:
  - {name: crash, sizes: 32x32x5, seed: 1..20, backends: {name: faulty, params: {FAULT: MISALIGNED_LOAD}}}
  - {name: timeout, sizes: 16, seed: 1..20, timeout: 100ms, backends: {name: faulty, params: {FAULT: STALLS}}}
  - {name: error, sizes: 64, backends: {name: faulty, params: {FAULT: NO_SUCH_NAME, TILE: 1..20}}}
