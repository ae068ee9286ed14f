// Cuts each group into tiles of TILE_ROWS rows. The offsets are known only on the device, so this runs in every call.
// It is one block, in which each thread takes some consecutive groups.
#include "common/dependent_launch.cuh"
#include "sm90/group_tiles.cuh"

constexpr int THREADS = 256;

// Mirrored by src/backend/builtin/wgmma/groups.rs.
struct Groups {
  const int *offsets;
  GroupTiles *tiles;
  int count;

  __device__ int start(int group) const { return group > 0 ? offsets[group - 1] : 0; }
};

// The sum of `own` over the threads before this one.
__device__ inline int sum_before(int own) {
  __shared__ int of_warps[THREADS / 32];
  int sum = own;
  for (int distance = 1; distance < 32; distance *= 2)
    if (const int other = __shfl_up_sync(~0u, sum, distance); threadIdx.x % 32 >= distance) sum += other;
  if (threadIdx.x % 32 == 31) of_warps[threadIdx.x / 32] = sum;
  __syncthreads();
  for (int warp = 0; warp < threadIdx.x / 32; warp++) sum += of_warps[warp];
  return sum - own;
}

extern "C" __global__ void __launch_bounds__(THREADS) group_tiles(const Groups p) {
  wait_for_previous_launch();
  const int share = (p.count - 1) / THREADS + 1, first = threadIdx.x * share, end = min(first + share, p.count);
  int own = 0;
  for (int group = first; group < end; group++) own += (p.offsets[group] - p.start(group) + TILE_ROWS - 1) / TILE_ROWS;
  int next = sum_before(own);
  for (int group = first; group < end; group++)
    for (int row = p.start(group), last = p.offsets[group]; row < last; row += TILE_ROWS) (*p.tiles)[next++] = {group, row, last};
  if (threadIdx.x == THREADS - 1) p.tiles->count = next;
}
