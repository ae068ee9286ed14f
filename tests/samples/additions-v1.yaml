# The keys that were added to format 1 after its first release.
sizes: 64
backends: cublas
reference: cpu
search: {budget: 200, time: 5min, seed: 7}
sanitize: true
epilogue: [none, bias+gelu]
scales: [none, tensor, row, block]
weights: [none, i4, u4/32, mxfp4, nvfp4]
groups: [none, 4, 60+0+4]
kernels:
  mine:
    source: ../cases/odd.cu
    entry: spills
    args: [m, n, k, a, b, c]
    params: [{X: 8, Y: 4}, {X: 2, Y: [1, 2]}]
    let: {THREADS: X * Y}
    block: THREADS
    grid: sm_count
  hopper:
    source: ../cases/tma.cu
    entry: wgmma_tile
    args: ["tma(a, 64, 64, 128)", "tma(b, 64, 64)", c, workspace]
    workspace_bytes: 4 * m * n
    cluster: [2, 1]
    block: 128
    grid: 2
  triton:
    python: ../cases/python/triton_kernels.py
    function: linear
    prepare: transposed
    device: gpu
    compile_timeout: 5min
