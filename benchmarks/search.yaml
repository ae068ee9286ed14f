# Three searches against the full sweep of the same 2064 variants. Run each job by itself, with an empty compile
# cache: `runner benchmarks/search.yaml --only job=seed-1`.
name: search

kernels:
  regtile:
    source: ../tests/cases/regtile.cu
    entry: regtile
    args: [m, n, k, a, b, c]
    params: {BM: [16, 32, 48, 64, 96, 128], BN: [16, 32, 48, 64, 96, 128], BK: [4, 8, 16, 32], TM: [1, 2, 3, 4, 6, 8], TN: [1, 2, 4, 8]}
    requires: [BM % TM == 0, (BM / TM) * (BN / TN) >= 32, (BM / TM) * (BN / TN) <= 1024]
    block: [(BM / TM) * (BN / TN)]
    grid: [ceil(n / BN), ceil(m / BM)]

defaults:
  sizes: 1024
  backends: regtile
  timing: {warmup: 10ms, min_time: 25ms, max_time: 50ms}

jobs:
  - {name: seed-1, search: {budget: 150, seed: 1}}
  - {name: seed-2, search: {budget: 150, seed: 2}}
  - {name: seed-3, search: {budget: 150, seed: 3}}
  - {name: full}
