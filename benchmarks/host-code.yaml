# What it costs to call a kernel from code on the host, as in docs/figures.md.
name: host-code

kernels:
  entry: {source: ../tests/cases/launchers.cu, entry: naive, args: [m, n, k, a, b, c], block: [16, 16], grid: [ceil(n / 16), ceil(m / 16)]}
  launcher: {source: ../tests/cases/launchers.cu, launcher: plain, args: [m]}

jobs:
  - {name: cuda, sizes: [64, 128, 512], backends: [entry, launcher, cublas]}
  - {name: python, sizes: [128, 512, 4096], precisions: bf16, backends: [cublas, torch]}
