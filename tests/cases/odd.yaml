# Every row passes.
name: odd

kernels:
  backwards: &plain
    source: odd.cu
    entry: backwards_unfused
    args: [m, n, k, a, b, c]
    block: [16, 16]
    grid: [ceil(n / 16), ceil(m / 16)]
  scratch: {<<: *plain, entry: c_as_scratch}
  spills: {<<: *plain, entry: spills, options: -maxrregcount=32}
  atomics:
    <<: *plain
    entry: atomic_split
    args: [m, n, k, a, lda, b, ldb, c, ldc]
    grid: [ceil(n / 16), ceil(m / 16), 7]
    needs_zeroed_c: true
  any-type:
    <<: *plain
    entry: any_type<input_t, output_t, scalar_t>
    args: [m, n, k, alpha, a, lda, b, ldb, beta, c, ldc]
    grid: [ceil(n / 16), ceil(m / 16), batch]
    layouts: col
  complex: {<<: *plain, entry: complex_product, args: [m, n, k, alpha, a, b, c], precisions: cf32}
  half-sums: {<<: *plain, entry: half_sums, args: [m, n, k, alpha, a, b, c], accumulate: f16}
  tensor:
    source: odd.cu
    entry: tensor_tile
    args: [n, k, a, b, c]
    block: 32
    grid: [n / 16, m / 16]
    requires: m % 16 == 0 && n % 16 == 0 && k % 16 == 0

defaults:
  sizes: [1, 100, 33x65x4100]
  inputs: [normal, uniform 0..1]
  timing: {samples: 3, warmup: 0}

jobs:
  - {name: orders, inputs: [normal, uniform 0..10, wide], backends: [backwards, scratch, spills, atomics]}
  - {name: padded-atomics, pad: 3, backends: atomics}
  - name: types
    precisions: [f64, f32, tf32, f16, bf16, e4m3, e5m2, i8]
    layouts: col
    alpha: 2
    beta: [0, -1]
    batch: 2
    pad: 1
    backends: any-type
  - {name: complex, precisions: cf32, alpha: 0.5, backends: complex}
  - {name: half-sums, precisions: f16, alpha: 0.5, backends: half-sums}
  - {name: tensor, sizes: [16, 64x32x4096], precisions: f16, output: f32, backends: tensor}
