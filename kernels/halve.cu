// Turns both operands of an f32 or cf32 product into f16 halves, and judges whether these keep f32's accuracy.
//
// `measure` finds each vector's largest magnitude. `halve` scales and splits, and counts the terms
// that end up small. `judge` then calls off either the product of the halves or the plain one.
// docs/split.md derives its rule.
//
// A complex product becomes a real one, twice as deep and twice as wide: A's vectors are their parts
// in turn, and each vector of B gives one for the real part of C and one for the imaginary part.
//
// Macros: PARTS is 2 for complex inputs and otherwise 1. A_ALONG_TERMS and B_ALONG_TERMS say how they lie.
#include "common/chain.cuh"
#include "common/elements.cuh"
#include "common/halves.cuh"

constexpr int SIDE = 64, THREADS = 256, PER_VECTOR = THREADS / SIDE, RUN = HALVES_TERMS / PER_VECTOR;

// After scaling, a term under WEAK adds little to a sum, and the low half of one under FAINT loses digits.
constexpr f32 WEAK = 128, FAINT = 0.25f;

// Mirrors `Side` in src/backend/own/halves.rs. The last three have an entry for each vector of the halves.
struct Side {
  const Vector<f32, PARTS> *from;
  char *to;
  i64 from_ld, to_ld_bytes, vectors, conjugated, blocks;
  u32 *largest, *weak, *faint;
};

// `terms` counts real numbers. The verdict is two vetoes: of the halves' product, and of the plain one.
struct Halving {
  Side a, b;
  i64 terms, batch, must_be_plain;
  int *vetoes;
};

// A block's 64 vectors and 64 real terms, with zeros beyond the matrix. Four threads share a vector.
template <bool ALONG_TERMS> struct Tile {
  // The thread's vector, counted through the batch, or -1 beyond the matrix.
  i64 vector, first_term;
  // Two runs of neighbours, one for each line of the halves.
  f32 values[SIDE / HALVES_TERMS][RUN];

  __device__ Tile(f32 (&shared)[SIDE][SIDE + 1], const Side &side, i64 all_terms, u32 block) {
    // Neighbouring blocks go along the lines.
    const u32 deep = (all_terms + SIDE - 1) / SIDE, wide = (side.vectors + SIDE - 1) / SIDE;
    const i64 batch = block / (deep * wide), first = i64(ALONG_TERMS ? block / deep % wide : block % wide) * SIDE;
    first_term = i64(ALONG_TERMS ? block % deep : block / wide % deep) * SIDE;
    const int vectors = min(i64(SIDE), side.vectors - first), terms = min(i64(SIDE), all_terms - first_term) / PARTS;

    constexpr int PER_LINE = ALONG_TERMS ? SIDE / PARTS : SIDE, LINES = THREADS / PER_LINE;
    constexpr int LOADS = SIDE * SIDE / PARTS / THREADS;
    const int x = threadIdx.x % PER_LINE, top = threadIdx.x / PER_LINE;
    const i64 line = ALONG_TERMS ? batch * side.vectors + first : (batch * all_terms + first_term) / PARTS;
    const auto *from = side.from + (line + top) * side.from_ld + (ALONG_TERMS ? first_term / PARTS : first) + x;
    Vector<f32, PARTS> held[LOADS];
#pragma unroll
    for (int i = 0; i < LOADS; i++, from += LINES * side.from_ld) {
      const int y = top + i * LINES;
      held[i] = (ALONG_TERMS ? y < vectors && x < terms : y < terms && x < vectors) ? *from : Vector<f32, PARTS>{};
    }
#pragma unroll
    for (int i = 0; i < LOADS; i++) {
      f32 *const to = ALONG_TERMS ? &shared[top + i * LINES][x * PARTS] : &shared[x][(top + i * LINES) * PARTS];
      to[0] = held[i].at[0];
      if constexpr (PARTS == 2) to[1] = side.conjugated ? -held[i].at[PARTS - 1] : held[i].at[PARTS - 1];
    }
    __syncthreads();
    // Only now, since no launch of the product writes its inputs.
    await_earlier_launch();

    const int own = threadIdx.x / PER_VECTOR;
    vector = own < vectors ? batch * side.vectors + first + own : -1;
#pragma unroll
    for (int i = 0; i < SIDE / PER_VECTOR; i++)
      values[i / RUN][i % RUN] = shared[own][i / RUN * HALVES_TERMS + threadIdx.x % PER_VECTOR * RUN + i % RUN];
  }
};

extern "C" __global__ void __launch_bounds__(THREADS) clear(const Halving p) {
  await_earlier_launch();
  const i64 i = i64(blockIdx.x) * THREADS + threadIdx.x;
  if (i < p.a.vectors * p.batch) p.a.largest[i] = p.a.weak[i] = p.a.faint[i] = 0;
  if (i < p.b.vectors * p.batch * PARTS) p.b.largest[i] = p.b.weak[i] = p.b.faint[i] = 0;
}

// Magnitudes order as their bits do, with infinity and NaN on top.
template <bool ALONG_TERMS, int COPIES>
__device__ void measure_side(f32 (&shared)[SIDE][SIDE + 1], const Side &side, i64 terms, u32 block) {
  const Tile<ALONG_TERMS> tile(shared, side, terms, block);
  u32 largest = 0;
#pragma unroll
  for (int i = 0; i < SIDE / PER_VECTOR; i++)
    largest = max(largest, __float_as_uint(tile.values[i / RUN][i % RUN]) & 0x7fffffff);
  for (int step = 1; step < PER_VECTOR; step *= 2) largest = max(largest, __shfl_xor_sync(~0u, largest, step));
  const int copy = threadIdx.x % PER_VECTOR;
  if (tile.vector >= 0 && copy < COPIES) atomicMax(side.largest + tile.vector * COPIES + copy, largest);
}

extern "C" __global__ void __launch_bounds__(THREADS) measure(const Halving p) {
  __shared__ f32 shared[SIDE][SIDE + 1];
  if (blockIdx.x < p.a.blocks) measure_side<A_ALONG_TERMS, 1>(shared, p.a, p.terms, blockIdx.x);
  else measure_side<B_ALONG_TERMS, PARTS>(shared, p.b, p.terms, blockIdx.x - p.a.blocks);
}

// Rounds two numbers to f16, and leaves in them what that lost.
__device__ inline u32 take_half(f32 &first, f32 &second) {
  u32 pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  first -= widen(f16{(unsigned short)pair});
  second -= widen(f16{(unsigned short)(pair >> 16)});
  return pair;
}

template <bool ALONG_TERMS, int COPIES>
__device__ void halve_side(f32 (&shared)[SIDE][SIDE + 1], const Side &side, i64 terms, u32 block) {
  Tile<ALONG_TERMS> tile(shared, side, terms, block);
  const i64 vector = tile.vector * COPIES;
  const int exponent = vector >= 0 ? -scale_exponent(side.largest[vector]) : 0;
  const int terms_here = min(i64(SIDE), terms - tile.first_term);
  u32 strong = 0, faint = 0;
#pragma unroll
  for (int line = 0; line < SIDE / HALVES_TERMS; line++) {
    if (vector < 0 || line * HALVES_TERMS >= terms_here) break;
    f32 *const values = tile.values[line];
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      const f32 scaled = times_power_of_two(values[i], exponent);
      strong += fabsf(scaled) >= WEAK;
      faint += fabsf(scaled) < FAINT && values[i] != 0;
      values[i] = scaled;
    }
#pragma unroll
    for (int half = 0; half < 2; half++) {
      char *const to = side.to + vector * side.to_ld_bytes + (tile.first_term + line * HALVES_TERMS) * 4 + half * 64;
      Vector<u32, RUN / 2> taken;
#pragma unroll
      for (int i = 0; i < RUN / 2; i++) taken.at[i] = take_half(values[2 * i], values[2 * i + 1]);
#pragma unroll
      for (int copy = 0; copy < COPIES; copy++) {
        // With A's (re, im), B's (re, -im) gives the real part and its (im, re) the imaginary one.
        Vector<u32, RUN / 2> words = taken;
        if constexpr (COPIES == 2)
          for (u32 &word : words.at) word = copy == 0 ? word ^ 0x80000000 : word << 16 | word >> 16;
        reinterpret_cast<Vector<u32, RUN / 2> *>(to + copy * side.to_ld_bytes)[threadIdx.x % PER_VECTOR] = words;
      }
    }
  }
  for (int step = 1; step < PER_VECTOR; step *= 2) {
    strong += __shfl_xor_sync(~0u, strong, step);
    faint += __shfl_xor_sync(~0u, faint, step);
  }
  if (vector < 0 || threadIdx.x % PER_VECTOR != 0) return;
  if (strong < terms_here) atomicAdd(side.weak + vector, terms_here - strong);
  if (faint > 0) atomicAdd(side.faint + vector, faint);
}

extern "C" __global__ void __launch_bounds__(THREADS) halve(const Halving p) {
  __shared__ f32 shared[SIDE][SIDE + 1];
  // Backwards, to begin with what `measure` has left in L2.
  const u32 block = gridDim.x - 1 - blockIdx.x;
  if (block < p.a.blocks) halve_side<A_ALONG_TERMS, 1>(shared, p.a, p.terms, block);
  else halve_side<B_ALONG_TERMS, PARTS>(shared, p.b, p.terms, block - p.a.blocks);
}

// The most of each measure that any vector of a side has.
struct Worst {
  u32 largest, weak, faint;

  __device__ void gather(const Side &side, i64 vectors) {
    Worst own = {};
#pragma unroll 4
    for (i64 i = threadIdx.x; i < vectors; i += blockDim.x) {
      const Worst one = {side.largest[i], side.weak[i], side.faint[i]};
      // A vector of zeros gives exact results with any other.
      if (one.largest != 0) own = {max(own.largest, one.largest), max(own.weak, one.weak), max(own.faint, one.faint)};
    }
    own = {__reduce_max_sync(~0u, own.largest), __reduce_max_sync(~0u, own.weak), __reduce_max_sync(~0u, own.faint)};
    if (threadIdx.x % 32 == 0) atomicMax(&largest, own.largest), atomicMax(&weak, own.weak), atomicMax(&faint, own.faint);
  }
};

// One block.
extern "C" __global__ void __launch_bounds__(1024) judge(const Halving p) {
  __shared__ Worst a, b;
  if (threadIdx.x == 0) a = b = {};
  __syncthreads();
  await_earlier_launch();
  a.gather(p.a, p.a.vectors * p.batch);
  b.gather(p.b, p.b.vectors * p.batch * PARTS);
  __syncthreads();
  if (threadIdx.x != 0) return;
  // False for infinity and NaN too. Where a running sum might overflow, the plain kernel decides if it does.
  const bool is_in_range = f64(__uint_as_float(a.largest)) * __uint_as_float(b.largest) * p.terms < 0x1p127;
  // Any two vectors have at least this many terms in which both are strong. Each makes up for one faint term.
  const i64 both_strong = max(p.terms - a.weak - b.weak, 0ll);
  const bool holds = !p.must_be_plain && is_in_range && i64(a.faint) + b.faint <= both_strong;
  p.vetoes[0] = !holds;
  p.vetoes[1] = holds;
}
