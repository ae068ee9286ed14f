// Block scales: one warp of the producer copies each stage's scales to shared memory, and the consumers apply them when
// they promote the stage's sums.
//
// The kernel's operand BLOCK_SCALED has a scale for every 128 vectors, and the other has one for each vector. No wgmma
// instruction reaches into two blocks.
#pragma once
#include "sm90/wgmma/pipeline.cuh"

constexpr int BLOCK_SIDE = 128;

// Copies one scale, or writes 0 for a vector beyond the matrix.
__device__ inline void copy_scale(u32 to, const f32 *from, bool is_inside) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(to), "l"(from), "r"(is_inside ? 4 : 0) : "memory");
}

// Loads the scales of the scheduler's current tile and all later ones. A whole warp calls this.
__device__ void produce_scales(PersistentScheduler &tile, PipelineState ring) {
  constexpr Side PER_VECTOR = BLOCK_SCALED == SIDE_A ? SIDE_B : SIDE_A;
  const Gemm &p = tile.p;
  const int lane = threadIdx.x % 32, vectors = p.operand(PER_VECTOR).vectors, depth = (p.k - 1) / BK + 1;
  const int blocks = (p.operand(BLOCK_SCALED).vectors - 1) / BLOCK_SIDE + 1;
  do {
    const int vector = tile.first(PER_VECTOR) + lane, block = tile.first(BLOCK_SCALED) / BLOCK_SIDE + lane;
    const f32 *of_vector = p.vector_scales + (i64(tile.matrix(PER_VECTOR)) * depth + tile.first_term / BK) * vectors + vector;
    const f32 *of_block = p.block_scales + (i64(tile.matrix(BLOCK_SCALED)) * blocks + block) * depth + tile.first_term / BK;
#pragma unroll 1
    for (int stage = 0; stage < tile.stages; stage++, ring.advance(), of_vector += vectors, of_block++) {
      barrier_wait(ring.free(), ring.parity ^ 1);
#pragma unroll
      for (int i = 0; i < VECTOR_SCALES; i += 32)
        if (i + lane < VECTOR_SCALES) copy_scale(ring.scales() + 4 * (i + lane), of_vector + i, vector + i < vectors);
      if (lane < 2) copy_scale(ring.scales() + 4 * (VECTOR_SCALES + lane), of_block, block < blocks);
      barrier_arrive_after_copies(ring.full());
    }
  } while (tile.advance());
  asm volatile("cp.async.wait_all;" ::: "memory");
}

// The factors of a lane's accumulators in one wgmma. They belong to its two rows, or to its two columns in every eight.
struct PieceScales {
  static constexpr int COUNT = BLOCK_SCALED == SIDE_A ? PIECE / 4 : 2;
  f32 factors[COUNT];

  __device__ PieceScales(const PipelineState &ring, int warp, int piece) {
    if constexpr (BLOCK_SCALED == NEITHER) return;
    auto load = [&](int index) {
      f32 scale;
      asm volatile("ld.shared.f32 %0, [%1];" : "=f"(scale) : "r"(ring.scales() + 4 * index) : "memory");
      return scale;
    };
    const int lane = threadIdx.x % 32;
    const f32 of_block = load(VECTOR_SCALES + (BLOCK_SCALED == SIDE_A ? 0 : piece));
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
      // The rows of a warp may lie beyond a tile of fewer than 64.
      const int row = (BM < 64 ? min(warp * 16, BM - 16) : warp * 16) + lane / 4 + 8 * i;
      factors[i] = of_block * load(BLOCK_SCALED == SIDE_A ? piece * PIECE + i / 2 * 8 + lane % 4 * 2 + i % 2 : row);
    }
    // One lane releases the stage for all.
    __syncwarp();
  }

  __device__ f32 operator[](int sum) const {
    return BLOCK_SCALED == NEITHER ? 1 : factors[BLOCK_SCALED == SIDE_A ? sum / 4 * 2 + sum % 2 : sum / 2 % 2];
  }
};

__device__ inline f32 promoted(f32 part) { return part; }

// A stage's integer sum is under 2^22. Two additions convert it at four times the rate of the conversion instruction.
__device__ inline f32 promoted(int part) { return __int_as_float(part + 0x4b400000) - 0x1.8p23f; }
