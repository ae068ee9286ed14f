// PTX wrappers for Hopper's mbarriers, clusters and TMA copies. Shared addresses are 32-bit.
#pragma once
#include "common/elements.cuh"

// A CUtensorMap: the host's description of a matrix and of the boxes that are copied from it.
struct alignas(64) TensorMap {
  u64 opaque[16];
};

// The block's place in its cluster and the cluster's size; the cluster's place in the grid and the number of clusters.
__device__ inline u32 cluster_rank() { return __clusterRelativeBlockRank(); }
__device__ inline u32 cluster_size() { return __clusterSizeInBlocks(); }
__device__ inline u32 cluster_index() { return __clusterIdx().x; }
__device__ inline u32 cluster_count() { return __clusterGridDimInClusters().x; }

// A barrier for all threads of the cluster. It publishes no writes, which would take a slow fence, but those that
// publish_barriers() covers.
__device__ inline void cluster_sync() {
  asm volatile("barrier.cluster.arrive.relaxed;\nbarrier.cluster.wait;" ::: "memory");
}

// Makes the mbarriers that this thread has initialized visible to the other blocks, at the next cluster_sync().
__device__ inline void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

// The address that a shared address of this block has in block `rank` of the cluster.
__device__ inline u32 in_block(u32 address, u32 rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

// True for one lane of the warp. The compiler then knows that no other lane takes the branch.
__device__ inline bool is_elected() {
  u32 elected;
  asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p;}" : "=r"(elected));
  return elected;
}

__device__ inline void barrier_init(u32 barrier, u32 arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

// Makes this thread's writes to shared memory visible to TMA.
__device__ inline void fence_async() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// Whether the mbarrier's phase with this parity has completed. Does not block.
__device__ inline bool barrier_has_ended(u32 barrier, u32 parity) {
  u32 ended;
  asm volatile("{.reg .pred p; mbarrier.test_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
               : "=r"(ended)
               : "r"(barrier), "r"(parity)
               : "memory");
  return ended;
}

// Waits until the mbarrier's phase with this parity has completed. Each try_wait may suspend the thread for a while.
#define WAIT_FOR_PHASE(scope)                                                                                    \
  for (u32 ended = 0; !ended;)                                                                                   \
  asm volatile("{.reg .pred p; mbarrier.try_wait.parity.acquire." scope ".shared::cta.b64 p, [%1], %2;\n"        \
               "selp.u32 %0, 1, 0, p;}"                                                                          \
               : "=r"(ended)                                                                                     \
               : "r"(barrier), "r"(parity)                                                                       \
               : "memory")
__device__ inline void barrier_wait(u32 barrier, u32 parity) { WAIT_FOR_PHASE("cta"); }

// The same for an mbarrier that counts what other blocks of the cluster store.
__device__ inline void barrier_wait_in_cluster(u32 barrier, u32 parity) { WAIT_FOR_PHASE("cluster"); }

// Arrives at the mbarrier, and makes its current phase also wait for `bytes` bytes of TMA loads or remote stores.
__device__ inline void barrier_expect(u32 barrier, u32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

// Arrives at an mbarrier in block `rank` of the cluster. The arrival does not order memory accesses across blocks, so
// the caller's reads of the stage must already be complete. They are complete after a wait for wgmma.
template <int BLOCKS> __device__ inline void barrier_arrive(u32 barrier, u32 rank) {
  if constexpr (BLOCKS == 1)
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
  else
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(in_block(barrier, rank)) : "memory");
}

// Arrives at the mbarrier once this thread's cp.async copies have landed.
__device__ inline void barrier_arrive_after_copies(u32 barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

// Stores 16 bytes in another block of the cluster, and counts them on an mbarrier of that block.
__device__ inline void store_remote(u32 to, const Vector<u32, 4> &words, u32 barrier) {
  asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(to),
               "r"(words.at[0]), "r"(words.at[1]), "r"(words.at[2]), "r"(words.at[3]), "r"(barrier)
               : "memory");
}

__device__ inline void prefetch(const TensorMap &map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// A TMA load of the box at x, y, z. If BLOCKS is over 1, the box is multicast to the same address in the cluster's
// first BLOCKS blocks. Otherwise only the calling block receives the box.
template <int BLOCKS> __device__ inline void load_box(u32 to, const TensorMap &map, int x, int y, int z, u32 barrier) {
  if constexpr (BLOCKS == 1)
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to),
                 "l"(&map), "r"(x), "r"(y), "r"(z), "r"(barrier)
                 : "memory");
  else
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
                 " [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(to),
                 "l"(&map), "r"(x), "r"(y), "r"(z), "r"(barrier), "h"((unsigned short)((1 << BLOCKS) - 1))
                 : "memory");
}

// Loads contiguous bytes, whose addresses and number are multiples of 16.
__device__ inline void load_bytes(u32 to, const void *from, u32 bytes, u32 barrier) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
               "l"(from), "r"(bytes), "r"(barrier)
               : "memory");
}

__device__ inline void store_box(const TensorMap &map, int x, int y, int z, u32 from) {
  asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];" ::"l"(&map), "r"(x),
               "r"(y), "r"(z), "r"(from)
               : "memory");
}

// Ends a group of this thread's TMA stores. The group may be empty.
__device__ inline void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

// Waits until this thread's groups of TMA stores, except the last PENDING, have finished reading shared memory.
template <int PENDING> __device__ inline void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}
