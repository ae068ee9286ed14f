// The Hopper GEMM: a persistent, warp-specialized kernel with wgmma and TMA, for every input type that wgmma accepts.
//
// Each block walks through tiles of a row-major C, in an order that keeps A and B in L2. The first warpgroup is the
// producer: it fills a ring buffer of stages. Each other warpgroup is a consumer, and multiplies 64 rows. Results are
// stored through shared memory, while the producer loads the next tile. A stage has zeros beyond k, so the main loop
// has no bounds check.
//
// Macros, besides OUTPUT, BM, BN, STAGES and the macros of sm90/wgmma/instruction.cuh:
// - EPILOGUE: the type of the epilogue, which EPILOGUE_HEADER defines.
// - CLUSTER: so many blocks work on vertically adjacent tiles, and each multicasts its share of B to all of them.
// - SCHEDULE: how blocks share the stages of a tile. sm90/wgmma/tile_scheduler.cuh lists the choices.
// - A_CP_ASYNC, B_CP_ASYNC: whether the operand is loaded with cp.async instead of TMA.
// - BAND_TILES: the rows of tiles in a band of common/tile_scheduler.cuh.
// - RESIDENT: the number of blocks on a multiprocessor.
// - STRIP_BUFFERS: the number of buffers through which each consumer warp stores.
// - PROMOTES: after each stage, the wgmma accumulators are added to separate f32 sums. Otherwise PIECE is BN.
// - HALF_BYTES: if not 0, the operands are the high and low halves of `cuda-split`, and this is the size of a half.
//   sm80/f16_split/epilogue.cuh describes their layout.
// - MAY_READ_C: whether beta may be other than 0. The code that reads C is long, and costs registers even if unused.
// - SLICES: the lines of 128 bytes that a stage has along k. It is 1 except with WEIGHTS.
// - WEIGHTS: if defined, A is 4-bit weights, and the macros of common/weights.cuh describe them.
// - BLOCK_SCALED: the `Side` that has a scale for every 128 x 128 elements. The kernel then promotes.
// - GROUPED: the `Side` whose vectors are cut into groups. The other has a matrix for each group.
// - SWAP_AB: the host passes B as A, and the kernel computes the transpose of C. The rows of C then lie along wgmma's
//   N, which can be any multiple of 8. It also allows an MN-major B in tf32, which only wgmma's A can be.
#include "common/dependent_launch.cuh"
#include "sm90/wgmma/producer.cuh"
#include "sm90/wgmma/store.cuh"

// Several consumers need the registers that the producer can spare.
constexpr int PRODUCER_REGISTERS = CONSUMERS == 2 ? 40 : 32, CONSUMER_REGISTERS = CONSUMERS == 2 ? 232 : 160;

// Waits until the mbarriers are initialized, and the previous launch has ended. Returns whether there is work to do.
// The producer has initialized them, and so need not wait for the consumers, unless it multicasts.
__device__ inline bool start(const Epilogue &epilogue, bool is_producer) {
  __syncwarp();
  if constexpr (CLUSTER > 1) cluster_sync();
  else if (is_producer) asm volatile("bar.arrive %0, %1;" ::"n"(START_BARRIER), "n"(THREADS) : "memory");
  else asm volatile("bar.sync %0, %1;" ::"n"(START_BARRIER), "n"(THREADS) : "memory");
  if (CLUSTER == 1 && is_producer) asm volatile("bar.sync %0, 128;" ::"n"(PRODUCER_BARRIER) : "memory");
  wait_for_previous_launch();
  return !epilogue.is_skipped();
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
    wgmma(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap a_edge,
          const __grid_constant__ TensorMap b, const __grid_constant__ TensorMap b_edge,
          const __grid_constant__ TensorMap c, const Gemm p, const Epilogue epilogue) {
  // The 128-byte swizzle pattern repeats every 1024 bytes, so the stages need that alignment.
  extern __shared__ __align__(1024) char shared[];
  // The shuffles keep the compiler from recomputing the address in the main loop, and tell it that the values are
  // warp-uniform. The producer's warps get negative numbers.
  PipelineState ring = {__shfl_sync(~0u, u32(__cvta_generic_to_shared(shared)), 0)};
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0) - 4;
  // The hint puts the producer's code first, so that the first loads do not wait for another instruction fetch.
  if (__builtin_expect(warp < 0, 1)) {
    // Three warps prepare the first load side by side, since a small product waits for each of their instructions.
    if (warp == -3 && is_elected()) init_barriers(ring.base);
    if (warp == -2 && is_elected()) {
      if (!A_CP_ASYNC && WEIGHT_BYTES == 0) prefetch({a, a_edge}, p.a);
      if (!B_CP_ASYNC) prefetch({b, b_edge}, p.b);
    }
    PersistentScheduler tile(p);
    const bool loads_scales = BLOCK_SCALED != NEITHER && warp == -1;
    if (GROUPED == NEITHER && (USES_CP_ASYNC || warp == -4 || loads_scales)) {
      // Every block has a tile. The empty statement keeps the compiler from finding it only after the barrier.
      tile.advance();
      asm volatile("" ::"r"(tile.row), "r"(tile.col), "r"(tile.batch), "r"(tile.stages));
    }
    if (!start(epilogue, true)) return;
    if constexpr (CONSUMERS > 1) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(PRODUCER_REGISTERS));
    // The previous launch lists the groups' tiles, and they may be fewer than the blocks.
    if (GROUPED != NEITHER && !tile.advance()) return;
    if (USES_CP_ASYNC || warp == -4 && is_elected()) produce(tile, {a, a_edge}, {b, b_edge}, ring);
    if constexpr (BLOCK_SCALED != NEITHER)
      if (loads_scales) produce_scales(tile, ring);
    if constexpr (SCHEDULE == CLUSTER_SPLIT_K) __syncwarp(), cluster_sync();
  } else {
    if (is_elected()) {
      if (warp == 0 && p.has_map) prefetch(c);
      if constexpr (SCHEDULE == CLUSTER_SPLIT_K) barrier_init(ring.received(warp), 1), publish_barriers();
    }
    if (!start(epilogue, false)) return;
    if constexpr (CONSUMERS > 1) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(CONSUMER_REGISTERS));
    StoreBuffers buffers = {shared + RING_BYTES + warp / 4 * 4 * STRIP_BYTES};
    for (PersistentScheduler tile(p); tile.advance();) {
      // The first wgmma ignores these zeros. Without them, the ptxas of CUDA 12.0 to 12.8 serializes every wgmma.
      Sum sums[BN / 2] = {};
      const auto preloaded = preload(tile, epilogue, warp);
      multiply(sums, tile.stages, warp, ring);
      bool has_total = true;
      if constexpr (SCHEDULE == CLUSTER_SPLIT_K) has_total = reduce_in_cluster(sums, tile, warp, ring, shared);
      if constexpr (SCHEDULE == STREAM_K) has_total = reduce_stream_k(sums, tile, warp);
      if (has_total) store(sums, tile, epilogue, preloaded, warp, c, buffers);
    }
    wait_for_stores<0>();
  }
}
