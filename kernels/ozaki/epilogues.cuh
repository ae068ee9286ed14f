// The epilogues of the GEMMs of `cuda-ozaki`. Mirrored by src/backend/builtin/epilogue.rs.
#pragma once
#include "common/epilogue.cuh"
#include "ozaki/decision.cuh"

// Reduces a sum of at most 2^30 in magnitude to an unsigned byte from 0 to the modulus, both included.
struct ResidueEpilogue : SkippableEpilogue {
  int modulus, multiplier, shift;

  template <int ROWS, int COLS> __device__ ResidueEpilogue preloaded(Position) const { return *this; }
  __device__ int apply(Position, int sum, int = 0) const { return sum - (__mulhi(sum, multiplier) >> shift) * modulus; }
};

// The native kernel computes only the tiles that the guard has left to it.
struct NativeEpilogue : LinearEpilogue {
  const Decision *decision;
  const unsigned char *needs;

  __device__ bool skips_tile(i64 tile) const { return !decision->is_native(needs, tile); }
};
