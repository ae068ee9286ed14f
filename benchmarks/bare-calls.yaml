# The runner's times of products that bare_calls.py also times without it, as in docs/figures.md.
name: bare-calls

defaults: {backends: cublas, timing: {cache: hot}}

jobs:
  - {name: short-warmup, sizes: [512, 2048, 4096, 8192], precisions: [bf16, tf32], timing: {warmup: 20ms}}
  - {name: long-warmup, sizes: [512, 2048, 4096, 8192], precisions: [bf16, tf32], timing: {warmup: 500ms}}
