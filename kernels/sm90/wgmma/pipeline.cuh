// The pipeline between the producer and the consumers: the ring buffer of stages in shared memory, and its mbarriers.
#pragma once
#include "sm90/wgmma/tile_scheduler.cuh"
#ifdef WEIGHTS
#include "common/weights.cuh"
#endif

constexpr int CONSUMERS = (BM + 63) / 64, CONSUMER_WARPS = 4 * CONSUMERS, THREADS = 128 * (1 + CONSUMERS);

// An MN-major operand is loaded in whole slabs. If A has fewer than 64 lines, wgmma also reads the lines after it. They
// only go into rows that lie outside the tile.
#ifdef WEIGHTS
constexpr int WEIGHT_BYTES = BM / 16 * weights::STRIP_BYTES, A_LINES = (WEIGHT_BYTES + 1023) / 1024 * 8;
#else
constexpr int WEIGHT_BYTES = 0, A_LINES = A_K_MAJOR ? BM : CONSUMERS * SLAB_VECTORS;
#endif
constexpr int B_LINES = B_K_MAJOR ? BN : (BN + SLAB_VECTORS - 1) / SLAB_VECTORS * SLAB_VECTORS;
constexpr int STAGE_LINES = A_LINES + SLICES * B_LINES;
constexpr int STAGE_BYTES = STAGE_LINES * LINE_BYTES, RING_BYTES = STAGES * STAGE_BYTES;

// A warp stores its results through shared memory in strips of 16 rows by 128 bytes. It has STRIP_BUFFERS buffers.
constexpr int STRIP_ROWS = 16, STRIP_COLS = LINE_BYTES / sizeof(Out), STRIP_BYTES = STRIP_ROWS * LINE_BYTES;

// The mbarriers follow the ring and the strips: two for each stage, and then one for each consumer warp.
constexpr int BARRIERS_OFFSET = RING_BYTES + STRIP_BUFFERS * CONSUMER_WARPS * STRIP_BYTES;

// Any block scales follow the mbarriers. A stage has those of one operand's vectors, and then those of two blocks.
constexpr int VECTOR_SCALES = BLOCK_SCALED == SIDE_A ? BN : BM;
constexpr int SCALES_OFFSET = BARRIERS_OFFSET + 16 * STAGES + 8 * CONSUMER_WARPS;

// The named barriers. Each consumer warpgroup has its own STORE_BARRIER, counted from this one.
constexpr int START_BARRIER = 0, PRODUCER_BARRIER = 1, STAGGER_BARRIER = 2, STORE_BARRIER = 3;

// A position in the ring buffer: a stage and its phase parity. Each stage has two mbarriers. full() completes when the
// stage has been loaded, and free() completes when all consumers have finished reading the stage.
struct PipelineState {
  u32 base, stage = 0, parity = 0;

  __device__ u32 a() const { return base + stage * STAGE_BYTES; }
  __device__ u32 b() const { return a() + A_LINES * LINE_BYTES; }
  __device__ Lines lines() const { return Lines::at(base) + stage * STAGE_LINES; }
  __device__ Lines a_lines(int warp) const { return lines() + warp / 4 * SLAB_VECTORS; }
  __device__ Lines b_lines() const { return lines() + A_LINES; }
  __device__ u32 full() const { return base + BARRIERS_OFFSET + 16 * stage; }
  __device__ u32 free() const { return full() + 8; }
  __device__ u32 scales() const { return base + SCALES_OFFSET + stage * 4 * (VECTOR_SCALES + 2); }

  // With CLUSTER_SPLIT_K, the mbarrier that completes when a consumer warp has received the other blocks' sums.
  __device__ u32 received(int warp) const { return base + BARRIERS_OFFSET + 16 * STAGES + 8 * warp; }

  __device__ void advance() {
    if (++stage == STAGES) stage = 0, parity ^= 1;
  }
};

constexpr bool USES_CP_ASYNC = A_CP_ASYNC || B_CP_ASYNC, USES_TMA = !A_CP_ASYNC || !B_CP_ASYNC;

// Initializes the mbarriers of all stages. One thread does it: the hardware takes one mbarrier at a time from a warp,
// and with a lane for each, it would also run a fence for each.
__device__ inline void init_barriers(u32 base) {
#pragma unroll
  for (PipelineState ring = {base}; ring.stage < STAGES; ring.stage++) {
    barrier_init(ring.full(), USES_TMA + USES_CP_ASYNC * 128 + (BLOCK_SCALED != NEITHER) * 32);
    barrier_init(ring.free(), CONSUMER_WARPS * CLUSTER);
  }
  if constexpr (CLUSTER > 1) publish_barriers();
  fence_async();
}

// Waits until the producer has filled a stage. `is_full` says that a poll has already seen that.
__device__ inline void acquire(const PipelineState &ring, bool is_full = false) {
  if (!is_full) barrier_wait(ring.full(), ring.parity);
  // wgmma reads through the async proxy, as TMA writes. cp.async does not.
  if constexpr (USES_CP_ASYNC) fence_async();
}

// Tells the producer of every block that shares B that this warp has finished reading a stage.
__device__ void release(u32 free) {
  if (threadIdx.x % 32 < CLUSTER) barrier_arrive<CLUSTER>(free, threadIdx.x % 32);
}
