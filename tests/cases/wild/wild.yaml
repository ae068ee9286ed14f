# Files as people have them. Every f32 row passes.
name: wild

kernels:
  headers:
    source: headers.cu
    entry: demo::square<SIDE>
    args: [a, b, c]
    params: {SIDE: 8..16 *2, STEP: 4}
    defines: {SIZE: n}
    block: SIDE * SIDE
    grid: [ceil(n / SIDE), ceil(m / SIDE)]
    requires: [m == n, n == k]
  program:
    source: program.cu
    entry: product
    args: [a, b, c, m, n, k]
    block: [16, 16]
    grid: [ceil(n / 16), ceil(m / 16)]
  launcher:
    source: launcher.cu
    launcher: launch
    params: {DELAY_MS: [0, 3]}

defaults: {sizes: 50, timing: {samples: 3, warmup: 0}}

jobs:
  - {name: headers, backends: headers}
  - {name: program, backends: program}
  - {name: launcher, precisions: [f32, f64], alpha: 2, beta: [0, 1], batch: 2, pad: 1, backends: [launcher, cublas]}
