# cuBLAS against the CPU on positive inputs, where rounding errors add up.
# See sum_abs_error, mean_abs_error and mismatches, the elements that differ by more than rounding.
name: sgemm-vs-cpu
sizes: [100, 500, 1000, 2000]
precisions: f32
inputs: uniform 0..10
layouts: [row, col]
backends: [cpu-simd, cublas]
baseline: cpu-simd
