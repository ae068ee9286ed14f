# The keys that name files, as in the first release.
defaults: {backends: cpu-simd}
jobs:
  - {name: matrices, inputs: {a: ../../data/block-32.mtx, b: ../../data/ones-16.csv}}
  - {name: one-file, inputs: ../../data/block-32.mtx, transposes: tn}
  - {name: shapes, shapes_from: ../../data/llama3-8b.csv}
