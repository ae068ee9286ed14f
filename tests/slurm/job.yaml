# Each shard takes several seconds on any CPU, so that one can be cancelled halfway.
name: slurm
sizes: 32..208 +16
precisions: [f32, f64]
backends: [cpu-tiled, cpu-simd]
timing: {min_time: 500ms, max_time: 500ms, cache: hot}
