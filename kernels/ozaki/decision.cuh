// What the guard of `cuda-ozaki` has decided for a call.
#pragma once
#include "common/elements.cuh"

struct Decision {
  // The number of moduli, or 0 if the native kernel computes all of C.
  int moduli;
  bool has_native_tiles;

  // `needs` has the number of moduli that each tile of the native kernel needs.
  __device__ bool is_native(const unsigned char *needs, i64 tile) const {
    return moduli == 0 || has_native_tiles && needs[tile] > moduli;
  }
};
