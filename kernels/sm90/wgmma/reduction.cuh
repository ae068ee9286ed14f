// The reduction within a launch: adds up the sums of the blocks that have shared a tile's stages. Each element's sums
// are added in a fixed order, so a result does not vary between runs. The sums travel as the lanes hold them, four at a
// time, and a warp only deals with the same warp of the other blocks.
#pragma once
#include "sm90/wgmma/main_loop.cuh"

using Quad = Vector<Sum, 4>;

// The sums of one warp take QUADS quads in each lane.
constexpr int QUADS = BN / 8, WARP_QUADS = 32 * QUADS;

// The number of warps that store together, because they write to each other's strips.
constexpr int STORING_WARPS = SWAP_AB || A_IN_REGISTERS ? 4 : 1;

// Whether any of a warp's rows lie inside both the tile and the matrix.
__device__ inline bool has_rows(const PersistentScheduler &tile, int warp) {
  return (A_IN_REGISTERS ? warp / 4 * 64 : warp * 16) < min(BM, tile.end(SIDE_A) - tile.row);
}

__device__ inline Quad quad_of(const Sum *sums) { return {{sums[0], sums[1], sums[2], sums[3]}}; }

// Adds one warp's quads to `sums`. `from` points to the calling lane's first quad.
__device__ inline void add_quads(Sum (&sums)[BN / 2], const Quad *from) {
#pragma unroll
  for (int i = 0; i < QUADS; i++) {
    const Quad quad = from[32 * i];
#pragma unroll
    for (int j = 0; j < 4; j++) sums[4 * i + j] += quad.at[j];
  }
}

// The reduction of CLUSTER_SPLIT_K, through distributed shared memory. The blocks own the tile's warps in turn,
// STORING_WARPS at a time. A warp sends its sums into the ring buffer of its owner, which is no longer needed.
// Returns whether the calling warp is the owner, which then has the total.
__device__ bool reduce_in_cluster(Sum (&sums)[BN / 2], const PersistentScheduler &tile, int warp,
                                  const PipelineState &ring, const char *shared) {
  const u32 blocks = cluster_size(), rank = cluster_rank(), group = warp / STORING_WARPS, owner = group % blocks;
  const u32 slot = group / blocks * STORING_WARPS + warp % STORING_WARPS;
  const u32 first_quad = slot * (blocks - 1) * WARP_QUADS + threadIdx.x % 32;
  cluster_sync();
  if (!has_rows(tile, warp)) return rank == owner;
  if (rank != owner) {
    const u32 to = in_block(ring.base + (first_quad + (rank - (rank > owner)) * WARP_QUADS) * sizeof(Quad), owner);
    const u32 barrier = in_block(ring.received(warp), owner);
#pragma unroll
    for (int i = 0; i < QUADS; i++)
      store_remote(to + 32 * i * sizeof(Quad), __builtin_bit_cast(Vector<u32, 4>, quad_of(sums + 4 * i)), barrier);
    return false;
  }
  if (threadIdx.x % 32 == 0) barrier_expect(ring.received(warp), (blocks - 1) * WARP_QUADS * sizeof(Quad));
  barrier_wait_in_cluster(ring.received(warp), 0);
#pragma unroll 1
  for (u32 other = 0; other < blocks - 1; other++)
    add_quads(sums, reinterpret_cast<const Quad *>(shared) + first_quad + other * WARP_QUADS);
  return true;
}

// The reduction of STREAM_K, through global memory. A helper writes its sums and raises its flag. The block that has
// the tile's last stage adds them, and lowers the flag for the next call. Returns whether the calling warp has the
// total.
__device__ bool reduce_stream_k(Sum (&sums)[BN / 2], const PersistentScheduler &tile, int warp) {
  if (!tile.is_helper && tile.helpers == 0 || !has_rows(tile, warp)) return !tile.is_helper;
  const u32 lane = threadIdx.x % 32, own = blockIdx.x * CONSUMER_WARPS + warp;
  Quad *const quads = reinterpret_cast<Quad *>(tile.p.partial_sums) + lane;
  if (tile.is_helper) {
#pragma unroll
    for (int i = 0; i < QUADS; i++) quads[own * WARP_QUADS + 32 * i] = quad_of(sums + 4 * i);
    __syncwarp();
    if (lane == 0) asm volatile("st.release.gpu.global.u32 [%0], 1;" ::"l"(tile.p.flags + own) : "memory");
    return false;
  }
#pragma unroll 1
  for (int back = tile.helpers; back > 0; back--) {
    const u32 other = own - back * CLUSTER * CONSUMER_WARPS;
    for (u32 is_raised = 0; !is_raised;)
      asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(is_raised) : "l"(tile.p.flags + other) : "memory");
    __syncwarp();
    if (lane == 0) tile.p.flags[other] = 0;
    add_quads(sums, quads + other * WARP_QUADS);
  }
  return true;
}
