// f32 as the sum of two f16 numbers, a high and a low half.
//
// Each vector is first scaled by a power of two that puts its largest term just under 2^15. A line
// of 128 bytes holds 32 terms: their high halves, then their low halves.
#pragma once

constexpr int HALVES_TERMS = 32, HALVES_TOP = 15;

// The power of two that undoes the scaling, given the bits of the vector's largest magnitude.
__device__ inline int scale_exponent(unsigned largest) { return max(int(largest >> 23), 1) - 126 - HALVES_TOP; }

// In two steps, since the power itself may lie outside f32. The first overflows only if the result does.
__device__ inline float times_power_of_two(float x, int exponent) {
  const int clamped = max(exponent, -252), first = clamped / 2;
  return x * __int_as_float((first + 127) << 23) * __int_as_float((clamped - first + 127) << 23);
}

// For each vector of the two sides, through the batch, the bits of its largest magnitude.
struct Scales {
  const unsigned *rows, *cols;

  __device__ float restore(float sum, long long row, long long col) const {
    return times_power_of_two(sum, scale_exponent(rows[row]) + scale_exponent(cols[col]));
  }
};
