# The keys of the first format for GPUs and their memory. Later releases must read this file as it is.
defaults: {sizes: 64, backends: cublas}
jobs:
  - {name: each, placement: each}
