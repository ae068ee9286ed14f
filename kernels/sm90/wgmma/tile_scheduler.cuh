// The argument of the wgmma kernel, and its persistent tile scheduler, which gives each block one tile after another.
#pragma once
#include "common/tile_scheduler.cuh"
#include "sm90/group_tiles.cuh"
#include "sm90/wgmma/instruction.cuh"

using Out = OUTPUT;

constexpr int LINE_TERMS = LINE_BYTES / TERM_BYTES, BK = SLICES * LINE_TERMS;

// One of the kernel's operands.
enum Side { NEITHER, SIDE_A, SIDE_B };

// How the stages of a tile are shared among blocks. Mirrored by src/backend/builtin/wgmma/config.rs.
enum Schedule {
  // One block computes all of a tile.
  WHOLE_TILES,
  // Each range of k is a tile of its own, which is stored as partial sums for a later launch to add up.
  SPLIT_K,
  // A cluster computes one tile. Each of its blocks takes a range of k.
  CLUSTER_SPLIT_K,
  // The tiles that do not fill the last wave are laid end to end, and their stages are cut into equal shares.
  STREAM_K,
};

// Divides numbers under 2^31 by a multiplication. Ordinary divisions would delay a block's first load.
// Mirrored by src/backend/builtin/wgmma/divisor.rs.
struct Divisor {
  u32 value, multiplier, shift;

  __device__ operator u32() const { return value; }
  __device__ friend u32 operator/(u32 number, Divisor by) {
    return (__umulhi(number, by.multiplier) + number) >> by.shift;
  }
};

// Mirrored by src/backend/builtin/wgmma/launch.rs.
struct Operand {
  const char *data;
  i64 line_bytes;
  int vectors;
  // The vectors and the bytes of the TMA box at the edge of the matrix, or 0 if that is a whole box.
  int edge_vectors;
  u32 edge_bytes;
};

// Mirrored by src/backend/builtin/wgmma/launch.rs.
struct Gemm {
  Operand a, b;
  Out *c;
  i64 ldc;
  int k, batch;
  // Whether C has a tensor map for TMA stores. That requires its rows and its leading dimension to be
  // multiples of 16 bytes.
  int has_map;
  // The length of a range of k, or with STREAM_K that of a share.
  int k_per_split;
  // The arguments of TileOrder::locate.
  u32 across;
  Divisor per_matrix, per_band, last_height;
  // The range of tiles that this launch computes. The tiles of all the blocks in a cluster count as one.
  u32 first_tile, end_tile;
  // With STREAM_K, the numbers from `first_share` on stand for shares instead of tiles. It is a multiple of the number
  // of clusters. The shares have `shared_stages` stages in all.
  u32 first_share, shared_stages;
  // With STREAM_K, each block has room for one tile of sums, and a flag for each of its consumer warps.
  Sum *partial_sums;
  u32 *flags;
  // With BLOCK_SCALED, the scales of the other operand and of that one.
  const f32 *vector_scales, *block_scales;
  // With GROUPED, the tiles of that operand. `across` then counts those of the other.
  GroupTiles *group_tiles;

  __device__ const Operand &operand(Side side) const { return side == SIDE_A ? a : b; }
};

// The block's place among the CLUSTER blocks that share B.
__device__ inline u32 multicast_rank() { return CLUSTER > 1 ? cluster_rank() : 0; }

struct PersistentScheduler {
  using Order = TileOrder<BAND_TILES, true>;
  u32 next;
  int batch, row, col, first_term, stages;
  // The index of the output matrix. It equals `batch`, except with SPLIT_K, where each range of k writes its own batch
  // of partial sums.
  int result;
  // With STREAM_K, the block that computes a tile's last stage stores the tile, and the others are its helpers.
  // `helpers` counts the clusters just before this one that have computed earlier stages.
  bool is_helper = false;
  int helpers = 0;
  u32 stages_done = 0;
  // With GROUPED, `batch` is the tile's group, which ends at this vector.
  int group_end;
  const Gemm &p;

  __device__ PersistentScheduler(const Gemm &p)
      : next(p.first_tile + (SCHEDULE == CLUSTER_SPLIT_K ? cluster_index() : blockIdx.x / CLUSTER)), p(p) {}

  // The tile's matrix of an operand, its first vector there, and the end of the vectors that it may compute.
  __device__ int matrix(Side side) const { return side == GROUPED ? 0 : batch; }
  __device__ int first(Side side) const { return side == SIDE_A ? row : col; }
  __device__ int end(Side side) const { return side == GROUPED ? group_end : p.operand(side).vectors; }

  // Moves to the block's next tile, if it has one.
  __device__ bool advance() {
    if constexpr (GROUPED != NEITHER) return advance_in_groups();
    if (next >= p.end_tile) return false;
    const bool is_share = SCHEDULE == STREAM_K && next >= p.first_share;
    const u32 number = is_share ? advance_in_share() : next;
    const TileIndex<u32> at = Order::locate(number, p.across, p.per_matrix, p.per_band, p.last_height);
    result = at.matrix;
    batch = SCHEDULE == SPLIT_K ? result % p.batch : result;
    row = (at.row * CLUSTER + multicast_rank()) * BM;
    col = at.col * BN;
    if (is_share) return true;
    constexpr bool SPLITS = SCHEDULE == SPLIT_K || SCHEDULE == CLUSTER_SPLIT_K;
    first_term = SPLITS ? (SCHEDULE == SPLIT_K ? result / p.batch : cluster_rank()) * p.k_per_split : 0;
    stages = ((SPLITS ? min(p.k_per_split, p.k - first_term) : p.k) - 1) / BK + 1;
    next += SCHEDULE == CLUSTER_SPLIT_K ? cluster_count() : gridDim.x / CLUSTER;
    return true;
  }

private:
  // The bands run along the groups' tiles, so that the tiles of a group share its matrix in L2.
  __device__ bool advance_in_groups() {
    const u32 count = p.group_tiles->count;
    if (next >= count * p.across) return false;
    const TileIndex<u32> at = Order::locate(next, count, p.across);
    const GroupTile own = (*p.group_tiles)[at.row];
    row = (GROUPED == SIDE_A ? own.first : at.col * CLUSTER * BM) + multicast_rank() * BM;
    col = GROUPED == SIDE_A ? at.col * BN : own.first;
    batch = own.group, group_end = own.end, result = 0;
    first_term = 0, stages = (p.k - 1) / BK + 1;
    next += gridDim.x / CLUSTER;
    return true;
  }

  // Takes the part of the share that lies in one tile, and returns the number of that tile. A share reaches into at
  // most two tiles, and the later one goes first. So a block helps before it waits for help, and it waits only for
  // blocks with lower indices. GPUs start blocks in that order, so this ends even if not all blocks are resident.
  __device__ u32 advance_in_share() {
    const u32 per_tile = (p.k - 1) / BK + 1, per_share = p.k_per_split / BK, share = next - p.first_share;
    const u32 begin = share * per_share, end = min(begin + per_share, p.shared_stages) - stages_done;
    const u32 tile = (end - 1) / per_tile, tile_begin = tile * per_tile, from = max(begin, tile_begin);
    first_term = (from - tile_begin) * BK;
    stages_done += stages = end - from;
    is_helper = end < tile_begin + per_tile;
    helpers = share - tile_begin / per_share;
    if (from == begin) next = p.end_tile;
    return p.first_share + tile;
  }
};
