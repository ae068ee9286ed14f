# Products that do not fit in 461 MiB as they are, as in docs/figures.md.
name: memory-limit

defaults: {backends: [cublas, cuda-auto], memory_limit: 461MiB, timing: {samples: 1}}

jobs:
  - {name: streamed, sizes: 8000, streamed: true}
  - {name: in-place, sizes: 6500, in_place: true}
