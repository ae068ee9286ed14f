// Reorders 4-bit weights and their scales into the strips of weights.cuh. A model does that once, so it is not timed.
//
// Macros, besides those of weights.cuh: TILE_STRIPS is the number of strips in a tile.
#include "common/dependent_launch.cuh"
#include "common/weights.cuh"

using namespace weights;
using u8 = unsigned char;

// Mirrored by src/backend/builtin/weights.rs.
struct Packing {
  const u8 *codes, *scales, *zeros;
  u32 *to;
  // For e2m1 codes, the factor that each vector's scales are divided by.
  f32 *factors;
  i64 line_bytes, matrices, vectors, terms, words;
};

// One vector of the weights. Beyond the matrix, every weight is 0.
struct Weights {
  const Packing &p;
  i64 matrix, vector;

  __device__ bool has(i64 term) const { return vector < p.vectors && term < p.terms; }
  __device__ i64 line() const { return matrix * p.vectors + vector; }
  __device__ i64 group(i64 term) const { return line() * ((p.terms - 1) / GROUP_SIZE + 1) + term / GROUP_SIZE; }

  __device__ u32 zero(i64 term) const {
    const i64 first = term / GROUP_SIZE * GROUP_SIZE;
    return IS_FLOAT ? 0 : WEIGHTS == U4 && has(first) ? p.zeros[group(first)] : 8;
  }

  __device__ u32 code(i64 term) const {
    if (!has(term)) return zero(term) & 15;
    return p.codes[line() * p.line_bytes + term / 2] >> term % 2 * 4 & 15 ^ (WEIGHTS == I4 ? 8 : 0);
  }

  // The scale of e2m1 codes.
  __device__ f32 float_scale(i64 term) const {
    const u32 bits = p.scales[group(term)];
    // The bits of an e4m3, moved into an f16, are its value divided by 256.
    const f16 as_f16 = {(unsigned short)(bits >> 7 << 15 | (bits & 127) << 7)};
    return WEIGHTS == MXFP4 ? ldexpf(1, int(bits) - 127) : 256 * widen(as_f16);
  }

  __device__ u32 scale(i64 term) const {
    if (!has(term)) return 0;
    if constexpr (!IS_FLOAT) return reinterpret_cast<const unsigned short *>(p.scales)[group(term)];
    WEIGHT_TYPE narrowed;
    narrow(narrowed, ldexpf(float_scale(term), FLOAT_EXPONENT - ilogbf(p.factors[line()])));
    return narrowed.bits;
  }
};

// A warp takes one vector at a time.
extern "C" __global__ void find_factors(const Packing p) {
  const i64 warps = gridDim.x * i64(blockDim.x) / 32;
  for (i64 line = (blockIdx.x * i64(blockDim.x) + threadIdx.x) / 32; line < p.matrices * p.vectors; line += warps) {
    const Weights own = {p, line / p.vectors, line % p.vectors};
    f32 largest = 0x1p-126f;
    for (i64 term = threadIdx.x % 32 * GROUP_SIZE; term < p.terms; term += 32 * GROUP_SIZE)
      largest = fmaxf(largest, fabsf(own.float_scale(term)));
    const u32 power = __reduce_max_sync(~0u, __float_as_uint(largest) & 0x7f800000);
    if (threadIdx.x % 32 == 0) p.factors[line] = __uint_as_float(power);
  }
}

__device__ u32 packed_word(const Packing &p, i64 index) {
  const i64 stages = (p.terms - 1) / STRIP_TERMS + 1, tiles = (p.vectors - 1) / (16 * TILE_STRIPS) + 1;
  const i64 strip = index / STRIP_WORDS, stage = strip / TILE_STRIPS, tile = stage / stages;
  const i64 top = (tile % tiles * TILE_STRIPS + strip % TILE_STRIPS) * 16, first_term = stage % stages * STRIP_TERMS;
  auto vector = [&](int row) { return Weights{p, tile / tiles, top + row}; };
  const int word = index % STRIP_WORDS;
  u32 bits = 0;
  if (word < CODE_WORDS) {
    const int lane = word / STEPS_TOGETHER % 32, step = word / STEPS_TOGETHER / 32 * STEPS_TOGETHER + word % STEPS_TOGETHER;
#pragma unroll
    for (int i = 0; i < 8; i++) {
      const int pair = i / 2, term = 16 * step + pair / 2 * 8 + lane % 4 * 2 + i % 2;
      bits |= placed(vector(lane / 4 + pair % 2 * 8).code(first_term + term), pair) << i % 2 * 16;
    }
    return bits;
  }
  const int within = (word - CODE_WORDS) % SCALE_WORDS;
  const i64 term = first_term + within % SCALES * (STRIP_TERMS / SCALES);
  for (int half = 0; half < 2; half++) {
    const Weights own = vector(within / SCALES + 8 * half);
    bits |= (word < CODE_WORDS + SCALE_WORDS ? own.scale(term) : 0x8000 | INTEGER_BASE + own.zero(term)) << 16 * half;
  }
  return bits;
}

extern "C" __global__ void pack_weights(const Packing p) {
  wait_for_previous_launch();
  for (i64 i = blockIdx.x * i64(blockDim.x) + threadIdx.x; i < p.words; i += gridDim.x * i64(blockDim.x))
    p.to[i] = packed_word(p, i);
}
