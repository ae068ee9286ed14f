# The keys of the first format for GPUs and their memory. Later releases must read this file as it is.
defaults: {sizes: 64, backends: cublas}
jobs:
  - {name: each, placement: each}
  - {name: split, placement: split, memory_limit: 461MiB, streamed: true}
  - {name: in-place, in_place: [false, true], memory_limit: 0.5 GB}
