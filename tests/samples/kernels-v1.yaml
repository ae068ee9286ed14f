# Every key of `kernels`, as in the first release.
kernels:
  mine:
    source: ../cases/odd.cu
    entry: any_type<input_t, output_t, SUM>
    args: [m, n, k, alpha, a, lda, b, ldb, beta, c, ldc]
    params: {TILE: [8, 16], SUM: float}
    defines: {AREA: TILE * TILE, ELEMENT_TYPE: input_t}
    block: [TILE, TILE]
    grid: [ceil(n / TILE), ceil(m / TILE), batch]
    shared_bytes: TILE * element_bytes
    requires: [k % 8 == 0]
    include: [../cases/wild]
    options: [-lineinfo]
    precisions: [f16]
    layouts: [col]
    transposes: [nn]
    accumulate: f16
    needs_zeroed_c: true
  built:
    source: ../cases/wild/launcher.cu
    launcher: launch
  prebuilt:
    library: ../cases/odd.cu # any file will do until it is loaded
    launcher: launch

sizes: 64
backends: [mine, {name: mine, params: {TILE: 32}}, built, prebuilt]
