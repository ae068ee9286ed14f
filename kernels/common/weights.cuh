// 4-bit weights: the order in which pack_weights.cu leaves them, and how a lane unpacks them in its registers.
//
// A strip is 16 vectors by STRIP_TERMS terms, and is contiguous. It has the codes, then the scales, then any zero
// points. The strips of one stage of a tile follow each other, so a stage is a single copy. A word of codes holds a
// lane's fragment for one step of 16 terms, which is the same for mma.sync and wgmma. A word of scales or zero points
// holds those of the lane's two vectors, in the type of the other operand.
//
// Macros:
// - WEIGHTS: one of `WeightFormat`.
// - WEIGHT_TYPE: f16 or bf16.
// - GROUP_SIZE: the terms that share a scale.
// - STRIP_TERMS: a multiple of 64.
// - STEPS_TOGETHER: so many consecutive words of codes belong to one lane.
#pragma once
#include "common/elements.cuh"

enum WeightFormat { I4 = 1, U4, MXFP4, NVFP4 };

namespace weights {

constexpr bool IS_FLOAT = WEIGHTS == MXFP4 || WEIGHTS == NVFP4;
template <class T> constexpr bool IS_F16_TYPE = false;
template <> constexpr bool IS_F16_TYPE<f16> = true;
constexpr bool IS_F16 = IS_F16_TYPE<WEIGHT_TYPE>;

constexpr int STEPS = STRIP_TERMS / 16, SCALES = GROUP_SIZE < STRIP_TERMS ? STRIP_TERMS / GROUP_SIZE : 1;
constexpr int CODE_WORDS = 32 * STEPS, SCALE_WORDS = 8 * SCALES;
constexpr int STRIP_WORDS = CODE_WORDS + SCALE_WORDS * (WEIGHTS == U4 ? 2 : 1), STRIP_BYTES = 4 * STRIP_WORDS;

// Where a lane finds its words for a step, within the strip.
__device__ constexpr int code_word(int lane, int step) {
  return (step / STEPS_TOGETHER * 32 + lane) * STEPS_TOGETHER + step % STEPS_TOGETHER;
}
__device__ constexpr int scale_word(int lane, int step) { return CODE_WORDS + lane / 4 * SCALES + step * SCALES / STEPS; }
__device__ constexpr int zero_word(int lane, int step) { return scale_word(lane, step) + SCALE_WORDS; }

__device__ constexpr u32 twice(u32 half) { return half * 0x10001; }

// An integer code is unsigned. In the lowest bits of this number, it adds its own value to it. So a zero point is
// stored as minus the sum of this number and itself.
constexpr u32 INTEGER_BASE = IS_F16 ? 0x6400 : 0x4300;

// An e2m1 code is moved to the sign bit, and to the three bits around the lowest of the exponent. That gives its value
// divided by 2^FLOAT_EXPONENT, which its scale makes up for. For that to fit, a vector's scales are divided by the power
// of two of the largest, and the epilogue multiplies by that factor.
constexpr int FLOAT_EXPONENT = IS_F16 ? 14 : 126;

// Each of a word's four pairs of e2m1 codes lies so many bits lower than that position.
constexpr int MAGNITUDE_BIT = IS_F16 ? 9 : 6;
__device__ constexpr int sign_shift(int pair) { return (4 - pair) % 4; }
__device__ constexpr int magnitude_shift(int pair) { return pair < 3 || IS_F16 ? 3 * pair : -3; }

// The bits that the first code of a pair takes in its word. The second is 16 bits higher.
__device__ constexpr u32 placed(u32 code, int pair) {
  return IS_FLOAT ? code >> 3 << 15 - sign_shift(pair) | (code & 7) << MAGNITUDE_BIT - magnitude_shift(pair) : code << 4 * pair;
}

__device__ inline u32 multiply_add(u32 a, u32 b, u32 c) {
  if constexpr (IS_F16) asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  else asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}

// Returns (bits & mask) | others. The compiler would spend two instructions on two constants.
__device__ inline u32 merge(u32 bits, u32 mask, u32 others) {
  asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(bits) : "r"(mask), "r"(others));
  return bits;
}

// A lane's fragment, in the order of an A: the pairs alternate between its two vectors. Only the last step rounds.
__device__ inline Vector<u32, 4> unpack(u32 codes, u32 scales, u32 zeros) {
  constexpr u32 ONES = twice(IS_F16 ? 0x3c00 : 0x3f80), MINUS = twice(0x8000), MAGNITUDES = twice(7 << MAGNITUDE_BIT);
  Vector<u32, 4> fragment;
#pragma unroll
  for (int pair = 0; pair < 4; pair++) {
    auto own = [&](u32 both) { return __byte_perm(both, 0, pair % 2 ? 0x3232 : 0x1010); };
    u32 values;
    if constexpr (IS_FLOAT) {
      const int shift = magnitude_shift(pair);
      const u32 moved = shift < 0 ? codes >> -shift : codes << shift;
      values = shift == sign_shift(pair) ? moved & (MAGNITUDES | MINUS) : merge(moved, MAGNITUDES, codes << sign_shift(pair) & MINUS);
    } else {
      const u32 bits = merge(codes >> 4 * pair, twice(15), twice(INTEGER_BASE));
      values = multiply_add(bits, ONES, WEIGHTS == U4 ? own(zeros) : MINUS | twice(INTEGER_BASE + 8));
    }
    fragment.at[pair] = multiply_add(values, own(scales), MINUS);
  }
  return fragment;
}

} // namespace weights
