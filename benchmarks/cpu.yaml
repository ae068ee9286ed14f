# The rates of cpu-simd that docs/figures.md holds against those of numpy_rates.py.
name: cpu
sizes: [64, 2048]
precisions: [f32, f64]
backends: cpu-simd
timing: {warmup: 200ms, min_time: 1s, max_time: 1s, cache: hot}
