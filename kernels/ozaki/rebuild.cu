// The end of `cuda-ozaki`: rebuilds each element from its residues by the Chinese remainder theorem, and applies the
// epilogue. Integers are held in limbs of 32 bits, each in an f64, so all steps but the last rounding are exact.
//
// Macros, besides those of arguments.cuh and the epilogue's: BASES has a `Basis` for each number of moduli from 1 on.
#include "ozaki/arguments.cuh"
#include QUOTE(EPILOGUE_HEADER)

constexpr int LIMBS = 4, COLS = 4;
constexpr f64 LIMB = 0x1p32;
using Limbs = f64[LIMBS];

// Mirrored by src/backend/builtin/ozaki/moduli.rs.
struct Basis {
  f64 reciprocal;
  Limbs product;
  Limbs weights[MOST_MODULI][PARTS];
};

__constant__ Basis bases[] = BASES;

__device__ inline f64 joined(const Limbs &limbs) {
  f64 whole = limbs[LIMBS - 1];
#pragma unroll
  for (int i = LIMBS - 2; i >= 0; i--) whole = fma(whole, LIMB, limbs[i]);
  return whole;
}

// Rounds a number under 2^51. Two additions are faster than the instruction.
__device__ inline f64 nearest(f64 x, f64 factor) { return fma(x, factor, 0x1.8p52) - 0x1.8p52; }

// The integer nearest to 0 that differs from `limbs` by a multiple of the product of the moduli.
__device__ inline f64 remainder(Limbs &limbs, const Basis &basis) {
  const f64 quotient = nearest(joined(limbs), basis.reciprocal);
  f64 carry = 0;
#pragma unroll
  for (int i = 0; i < LIMBS; i++) {
    limbs[i] = fma(-quotient, basis.product[i], limbs[i]) + carry;
    if (i + 1 < LIMBS) carry = nearest(limbs[i], 1 / LIMB), limbs[i] = fma(-carry, LIMB, limbs[i]);
  }
  return joined(limbs);
}

// Adds the weighted residues of one chunk of k. `step` leads to the next part or modulus.
__device__ inline void add_residues(Limbs (&sums)[COLS][PARTS], const u32 *from, i64 step, int moduli) {
  u32 words[MOST_MODULI][PARTS];
#pragma unroll
  for (int i = 0; i < MOST_MODULI * PARTS; i++) words[i / PARTS][i % PARTS] = i / PARTS < moduli ? from[i * step] : 0;
#pragma unroll
  for (int modulus = 0; modulus < MOST_MODULI; modulus++) {
    if (modulus >= moduli) break;
#pragma unroll
    for (int i = 0; i < COLS * PARTS; i++) {
      // The sum of a complex number's two residues leads to its real part, and their difference to the other.
      const int col = i / PARTS, part = i % PARTS;
      auto byte = [&](int plane) { return int(words[modulus][plane] >> 8 * col & 255); };
      const f64 residue = byte(0) + (PARTS - 1) * (1 - 2 * part) * byte(PARTS - 1);
#pragma unroll
      for (int limb = 0; limb < LIMBS; limb++)
        sums[col][part][limb] = fma(residue, bases[moduli - 1].weights[modulus][part][limb], sums[col][part][limb]);
    }
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, 4 - PARTS) rebuild(const Ozaki p, const EPILOGUE epilogue) {
  wait_for_previous_launch();
  const Decision decision = *p.decision;
  if (decision.moduli == 0) return;
  // A block takes a patch in which each warp has one row.
  constexpr int PATCH_ROWS = THREADS / 32, PATCH_COLS = 32 * COLS;
  const i64 m = p.a.vectors, n = p.b.vectors, words = p.a.padded * p.b.padded / COLS;
  const u32 down = (m - 1) / PATCH_ROWS + 1, across = (n - 1) / PATCH_COLS + 1;
  for (u32 patch = blockIdx.x; patch < p.batch * down * across; patch += gridDim.x) {
    const i64 batch = patch / across / down, row = i64(patch / across % down) * PATCH_ROWS + threadIdx.x / 32;
    const i64 col = i64(patch % across) * PATCH_COLS + threadIdx.x % 32 * COLS;
    const i64 tile = (batch * p.tiles_down() + row / TILE_ROWS) * p.tiles_across() + col / TILE_COLS;
    if (row >= m || col >= n || decision.is_native(p.needs, tile)) continue;
    Limbs sums[COLS][PARTS] = {};
    const u32 *const from = static_cast<const u32 *>(p.products) + (row * p.b.padded + col) / COLS;
    for (i64 chunk = batch * p.chunks; chunk < (batch + 1) * p.chunks; chunk++)
      add_residues(sums, from + chunk * words, p.batch * p.chunks * words, decision.moduli);
    In values[COLS];
#pragma unroll
    for (int i = 0; i < COLS; i++) {
      const f64 unit = p.a.units[batch * m + row] * p.b.units[batch * n + min(col + i, n - 1)];
      Vector<f64, PARTS> parts;
#pragma unroll
      for (int part = 0; part < PARTS; part++) parts.at[part] = remainder(sums[i][part], bases[decision.moduli - 1]) * unit;
      values[i] = __builtin_bit_cast(In, parts);
    }
    In *const to = p.c + (batch * m + row) * p.ldc + col;
    if (PARTS == 1 && p.ldc % 2 == 0 && col + COLS <= n) {
#pragma unroll
      for (int i = 0; i < COLS; i += 2) store_elements<2 / PARTS>(epilogue, to + i, {batch, row, col + i}, values + i);
    } else {
#pragma unroll
      for (int i = 0; i < COLS; i++)
        if (col + i < n) store_elements<1>(epilogue, to + i, {batch, row, col + i}, values + i);
    }
  }
}
