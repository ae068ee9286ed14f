// Takes the place of `Loader` for 4-bit weights. A stage of them is copied as it is, and unpacked when it is read.
#pragma once
#include "common/weights.cuh"
#include "sm80/mma/stage.cuh"

template <int COUNT> struct WeightLoader {
  static constexpr bool HOLDS_WEIGHTS = true;
  static constexpr int BYTES = COUNT / 16 * weights::STRIP_BYTES;
  const char *next;
  // The last tile is packed whole, so no copy needs a bounds check.
  static constexpr int vectors = COUNT;

  // The operand is described as if it were unpacked and had no padding, so its `vector_step` is k.
  __device__ WeightLoader(const Factor &from, const Tile &tile, i64 first, i64 all) {
    const i64 tiles = (all - 1) / COUNT + 1, stages = (from.vector_step - 1) / BK + 1;
    const i64 stage = (tile.batch * tiles + first / COUNT) * stages + tile.first_term / BK;
    next = reinterpret_cast<const char *>(from.data) + stage * BYTES + 16 * threadIdx.x;
  }

  __device__ void copy(bool, u32 stage, int, int portion, int) {
    if (portion > 0) return;
#pragma unroll
    for (int done = 0; done < BYTES; done += 16 * THREADS)
      if (const u32 own = done + 16 * threadIdx.x; own < BYTES)
        asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16;" ::"r"(stage + own), "l"(next + done));
    next += BYTES;
  }

  __device__ void land(char *) const {}

  // The lane's fragment of the 16 vectors from `first` on.
  __device__ static Vector<u32, 4> fragment(const char *stage, u32 first, u32 step) {
    using namespace weights;
    const u32 *const strip = reinterpret_cast<const u32 *>(stage) + first / 16 * STRIP_WORDS;
    const int lane = threadIdx.x % 32;
    return unpack(strip[code_word(lane, step)], strip[scale_word(lane, step)], WEIGHTS == U4 ? strip[zero_word(lane, step)] : 0);
  }
};
