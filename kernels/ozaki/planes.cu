// Writes the int8 planes of `cuda-ozaki`: the residues of the scaled operands, or their magnitudes. Within every 128
// terms the planes have an order of their own, which is the same for both operands.
//
// Macros, besides those of arguments.cuh: REDUCERS has a `Reducer` for each modulus.
#include "ozaki/arguments.cuh"

constexpr int TERMS = 16, SPAN = TERMS * LANES;
using Bytes = Vector<u32, TERMS / 4>;

// Mirrored by src/backend/builtin/ozaki/moduli.rs.
struct Reducer {
  int modulus, reciprocal;
  // The residues of the places of an integer's eight bytes, and of -2^63. Those of an imaginary part are multiplied by
  // a root of -1.
  struct {
    u32 low, high;
    int start;
  } parts[PARTS];

  // A small number with the residue of an integer that has 2^63 added.
  __device__ int fold(u64 integer, int part) const {
    int sum = parts[part].start;
    asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(u32(integer)), "r"(parts[part].low));
    asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(u32(integer >> 32)), "r"(parts[part].high));
    return sum;
  }

  // The residue that is nearest to 0.
  __device__ int reduce(int folded) const { return folded - int(i64(folded) * reciprocal + (1ll << 31) >> 32) * modulus; }
};

__constant__ Reducer reducers[] = REDUCERS;

template <class ByteOf> __device__ inline Bytes packed(ByteOf byte_of) {
  Bytes bytes;
#pragma unroll
  for (int i = 0; i < TERMS; i += 4)
    bytes.at[i / 4] = __byte_perm(__byte_perm(byte_of(i), byte_of(i + 1), 0x40), __byte_perm(byte_of(i + 2), byte_of(i + 3), 0x40), 0x5410);
  return bytes;
}

// Calls write(side, vector, is_first, values, to, step) for each lane's terms. `vector` counts through the batch, and is -1
// in the padding. `to` is the lane's place in the first plane, and `step` leads to the next part or modulus.
template <class Write> __device__ inline void for_each_lane(const Ozaki &p, Write write) {
  const u32 per_chunk = p.chunk_terms / SPAN, lane = threadIdx.x % LANES;
  for_each_span(p, p.chunks * per_chunk, [&](const Side &side, i64 batch, i64 vector, u32 span) {
    const bool is_inside = vector < side.vectors;
    In values[TERMS];
#pragma unroll
    for (int i = 0; i < TERMS; i++) {
      const i64 term = span * SPAN + lane + i * LANES;
      values[i] = is_inside && term < p.k ? side.at(batch, vector, term) : In{};
    }
    const i64 line = (batch * p.chunks + span / per_chunk) * side.padded + vector;
    Bytes *const to = reinterpret_cast<Bytes *>(side.planes + line * p.chunk_terms + span % per_chunk * SPAN) + lane;
    write(side, is_inside ? batch * side.vectors + vector : -1, span == 0 && lane == 0, values, to,
          p.batch * p.chunks * side.padded * p.chunk_terms / TERMS);
  });
}

extern "C" __global__ void __launch_bounds__(THREADS) write_magnitudes(const Ozaki p) {
  wait_for_previous_launch();
  if (p.skip_flags[MOST_MODULI]) return;
  for_each_lane(p, [&](const Side &side, i64 vector, bool, const In *values, Bytes *to, i64) {
    const f64 scale = vector < 0 ? 0 : side.magnitude_scale(vector);
    *to = packed([&](int i) { return magnitude_byte(values[i], scale); });
  });
}

extern "C" __global__ void __launch_bounds__(THREADS, 4 / PARTS) write_residues(const Ozaki p) {
  wait_for_previous_launch();
  const int moduli = p.decision->moduli;
  if (moduli == 0) return;
  for_each_lane(p, [&](const Side &side, i64 vector, bool is_first, const In *values, Bytes *to, i64 step) {
    const f64 norm = vector < 0 ? 0 : side.norms[vector];
    const int shift = norm == 0 ? 0 : ilogb(limits[moduli - 1] / norm);
    auto power_of_two = [](int exponent) { return __hiloint2double(1023 + exponent << 20, 0); };
    if (is_first && vector >= 0) side.units[vector] = power_of_two(-shift);
    u64 integers[TERMS][PARTS];
#pragma unroll
    for (int i = 0; i < TERMS * PARTS; i++)
      integers[i / PARTS][i % PARTS] = __double2ll_rn(part_of(values[i / PARTS], i % PARTS) * power_of_two(shift)) ^ 1ull << 63;
#pragma unroll 1
    for (int modulus = 0; modulus < moduli; modulus++) {
      const Reducer by = reducers[modulus];
      int folded[TERMS][PARTS];
#pragma unroll
      for (int i = 0; i < TERMS * PARTS; i++) folded[i / PARTS][i % PARTS] = by.fold(integers[i / PARTS][i % PARTS], i % PARTS);
      // The two planes of a complex number have re + j im and re - j im.
#pragma unroll
      for (int part = 0; part < PARTS; part++, to += step)
        *to = packed([&](int i) { return by.reduce(folded[i][0] + (PARTS - 1) * (1 - 2 * part) * folded[i][PARTS - 1]); });
    }
  });
}
