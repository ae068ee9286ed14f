# What real-matrices.yaml is for f32, for f64 at 8192. `real_matrices.py model` and `real_matrices.py doubles` write the inputs.
name: real-doubles

defaults:
  precisions: f64
  backends: [cuda-auto, cublas]
  timing: {warmup: 50ms, min_time: 100ms, max_time: 200ms}

jobs:
  - {name: gpt2-up, inputs: {a: real/up-x-8192.npy, b: real/up-w.npy}}
  - {name: relu, inputs: {a: real/f64/relu.npy, b: real/f64/normal.npy}}
  - {name: relu-gram, inputs: real/f64/relu.npy, transposes: tn}
  - {name: triangle, inputs: {a: real/f64/triangle.npy, b: real/f64/normal.npy}}
  - {name: heavy-tails, inputs: real/f64/heavy-tails.npy}
  - {name: softmax, inputs: {a: real/f64/softmax.npy, b: real/f64/normal.npy}}
  - {name: one-outlier, inputs: {a: real/f64/one-outlier.npy, b: real/f64/normal.npy}}
  - {name: wide, sizes: 8192, inputs: wide}
  - {name: cauchy, inputs: real/f64/cauchy.npy}

  # The guard was not tuned on these.
  - {name: gaussian-kernel, inputs: {a: real/f64/gaussian-kernel.npy, b: real/f64/normal.npy}}
  - {name: causal-attention, inputs: {a: real/f64/causal-attention.npy, b: real/f64/normal.npy}}
  - {name: hilbert, inputs: real/f64/hilbert.npy}
