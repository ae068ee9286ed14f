# Complex single precision through shared-memory tiles, from the smallest sizes up.
# Compare time_ms of the CPU's and the GPU's rows; l2_error is the distance from the reference.
name: complex-tiled
sizes: [4..512 *2]
precisions: complex64
tiles: [2..32 *2]
backends: [cpu-naive, cuda-tiled]
baseline: cpu-naive
timing: {warmup: 5ms, min_time: 20ms, max_time: 100ms}
