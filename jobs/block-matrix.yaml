# A classic cuBLAS case: the N x N/2 block matrix [0 I; 0 -J; J 0; -I 0] times a square of ones.
# The product's quarters are rows of 1, -1, 1 and -1, exactly. See it with --save-outputs DIR.
name: block-matrix
inputs:
  - {a: ../data/block-32.mtx, b: ../data/ones-16.csv}
  - {a: ../data/block-64.mtx, b: ../data/ones-32.csv}
  - {a: ../data/block-128.mtx, b: ../data/ones-64.csv}
layouts: col
in_place: [false, true]
tolerance: {abs: 0}
backends: [cpu-naive, cpu-simd, cuda-tiled, cuda-simt, cublas]
