# What shared-memory tiles gain over one thread per element, at 5000 x 5000.
name: large-naive
sizes: 5000
precisions: f32
tiles: [16, 32]
backends: [cuda-naive, cuda-tiled, cpu-simd]
baseline: cuda-naive
