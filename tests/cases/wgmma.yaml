# One small row for each schedule, loader and store of cuda-wgmma, for the sanitizer. Every ring buffer wraps around.
defaults: {sizes: 136x88x392, precisions: bf16, transposes: nt, timing: {samples: 1, warmup: 0, cache: hot}, timeout: 1min}

jobs:
  - name: narrow
    backends: {name: cuda-wgmma, tiles: 48x24x64, params: {SWAP_AB: 0, PARTS: 1, STAGES: 3, CLUSTER: 1, A_CP_ASYNC: 0, B_CP_ASYNC: 0}}
  - name: swapped
    backends: {name: cuda-wgmma, tiles: 72x64x64, params: {SWAP_AB: 1, PARTS: 1, STAGES: 3, CLUSTER: 1, A_CP_ASYNC: 0, B_CP_ASYNC: 0}}
  - name: multicast
    backends: {name: cuda-wgmma, tiles: 128x128x64, params: {SWAP_AB: 0, PARTS: 1, STAGES: 3, CLUSTER: 2, A_CP_ASYNC: 0}}
  - name: cluster-split-k
    backends: {name: cuda-wgmma, tiles: 128x48x64, params: {SWAP_AB: 0, CLUSTER_PARTS: 2, STAGES: 3, A_CP_ASYNC: 0, B_CP_ASYNC: 0}}
  - name: stream-k
    backends: {name: cuda-wgmma, tiles: 192x48x64, params: {SWAP_AB: 0, STREAM_PARTS: 3, STAGES: 2, CLUSTER: 1, A_CP_ASYNC: 0, B_CP_ASYNC: 0}}
  - name: cp-async
    transposes: nn
    backends: {name: cuda-wgmma, tiles: 64x96x64, params: {SWAP_AB: 0, PARTS: 1, STAGES: 3, A_CP_ASYNC: 1, B_CP_ASYNC: 1}}
  - name: tf32-in-registers
    precisions: tf32
    transposes: tt
    backends: {name: cuda-wgmma, tiles: 64x48x32, params: {SWAP_AB: 0, CLUSTER_PARTS: 3, STAGES: 3}}
  - name: promoted
    precisions: e4m3
    sizes: 136x88x528
    backends: {name: cuda-wgmma, tiles: 16x64x128, params: {SWAP_AB: 1, PARTS: 1, STAGES: 2, CLUSTER: 1, A_CP_ASYNC: 1, B_CP_ASYNC: 0}}
