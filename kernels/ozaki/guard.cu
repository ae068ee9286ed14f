// The guard of `cuda-ozaki`: measures the vectors, and chooses the number of moduli and the tiles that are native.
//
// Macros, besides those of arguments.cuh:
// - USUAL_MODULI: the number that dense inputs need.
// - MEASURED_TERMS: the terms of one `Moments`.
// - SAMPLE_THREADS: those of a block of `sample`.
// - EVIDENCE_BYTES: the room for `Evidence`.
#include "ozaki/arguments.cuh"

// Rounding the inputs may cost an element so many times 2^-53 of its sum of |a||b|, times the root of its terms.
constexpr f32 TOLERANCE = 3;

// Within these 1-norms no square or product overflows, and none that matters underflows.
constexpr f64 LARGEST_NORM = 0x1p400, SMALLEST_NORM = 0x1p-400;

// In the int8 product of magnitudes, the mean of a vector's nonzero terms becomes this. The hardest elements are those
// whose large terms meet small ones, so it is better to clip the large terms than to lose the others.
constexpr f32 MEAN_BYTE = 16;

// A sample is a square of so many rows and columns of C. It is bad if an element needs too many moduli.
constexpr int SAMPLE_SIDE = 8;

// With more bad samples than this, nearly every tile would be native, unless the bad elements lie close together.
constexpr int MOST_BAD_SAMPLES = 3;

// The values of `forced_path`. With the second, every other tile is native.
constexpr int FORCED_NATIVE = 1, FORCED_TILES = 2;

constexpr int TOO_MANY = MOST_MODULI + 1;

// The worst of a side's vectors, in each respect. Vectors of zeros do not count.
struct Extremes {
  Profile worst = {0, 0x1p60f, 0, 0};
  f32 least_mass = 0x1p60f;
};

struct Evidence {
  Extremes of[2];
  int is_out_of_range = 0, bad_samples = 0;
  // The tiles that need each number of moduli.
  u64 tiles[TOO_MANY + 1] = {};
};
static_assert(sizeof(Evidence) <= EVIDENCE_BYTES);

// The least limit that keeps an element within the tolerance. `overlap` is at most its sum of |a||b| over the two norms.
__device__ inline f32 limit_needed(Profile a, Profile b, f32 overlap) {
  // A term is off by at most half a unit in each part, and a unit is under twice the norm over the limit.
  constexpr f32 ROUNDING = PARTS == 1 ? 1.001f : 1.416f;
  const f32 per_mass = ROUNDING / fmaxf(TOLERANCE * 0x1p-53f * fminf(a.root, b.root) * overlap, 0x1p-120f);
  const f32 to_round_a = b.mass * per_mass, to_round_b = a.mass * per_mass;
  return fminf(fminf(fmaxf(a.exact_limit, b.exact_limit), to_round_a + to_round_b),
               fminf(fmaxf(a.exact_limit, to_round_b), fmaxf(b.exact_limit, to_round_a)));
}

__device__ inline int moduli_for(f32 limit) {
  int count = 1;
  while (count <= MOST_MODULI && limits[count - 1] < limit) count++;
  return count;
}

// The number of moduli that is enough for any two of the vectors. The angle between |a| and |b| is at most the sum of
// their angles to a vector of ones.
__device__ inline int moduli_for_all(const Ozaki &p) {
  const Extremes &a = p.evidence->of[0], &b = p.evidence->of[1];
  const f32 x = fminf(a.least_mass * rsqrtf(p.k), 1), y = fminf(b.least_mass * rsqrtf(p.k), 1);
  return moduli_for(limit_needed(a.worst, b.worst, x * y - sqrtf((1 - x * x) * (1 - y * y)) - 0x1p-8f));
}

__device__ inline bool is_all_native(const Ozaki &p) {
  return p.forced_path == FORCED_NATIVE || p.evidence->is_out_of_range || p.evidence->bad_samples > MOST_BAD_SAMPLES;
}

// The product of the magnitudes takes longer than one modulus, so it cannot pay where it could save only one.
__device__ inline bool needs_magnitudes(const Ozaki &p) {
  return !is_all_native(p) && (p.forced_path == FORCED_TILES || moduli_for_all(p) > USUAL_MODULI + 1);
}

// The limit that an element needs, given its sum in the product of the magnitudes.
__device__ inline f32 limit_by_magnitudes(Profile a, Profile b, f32 sum) { return limit_needed(a, b, sum * a.step * b.step); }

__device__ inline Moments operator+(Moments a, Moments b) {
  return {a.magnitudes + b.magnitudes, a.squares + b.squares, a.nonzeros + b.nonzeros, min(a.lowest_bit, b.lowest_bit)};
}

constexpr Moments NO_TERMS = {0, 0, 0, 2048};

__device__ inline Moments moments_of(In x) {
  int lowest = NO_TERMS.lowest_bit;
#pragma unroll
  for (int part = 0; part < PARTS; part++)
    if (const u64 bits = __double_as_longlong(part_of(x, part)); bits << 1 != 0)
      lowest = min(lowest, int(bits >> 52 & 2047) - 1076 + __ffsll(bits | 1ull << 52));
  return {magnitude(x), square(x), lowest != NO_TERMS.lowest_bit, lowest};
}

extern "C" __global__ void __launch_bounds__(THREADS) measure(const Ozaki p) {
  wait_for_previous_launch();
  if (blockIdx.x == 0 && threadIdx.x == 0) *p.evidence = {};
  const i64 spans = (p.k - 1) / MEASURED_TERMS + 1;
  for_each_span(p, spans, [&](const Side &side, i64 batch, i64 vector, i64 span) {
    constexpr int TOGETHER = 16 / PARTS;
    const i64 end = vector < side.vectors ? min(p.k, (span + 1) * MEASURED_TERMS) : 0;
    Moments all = NO_TERMS;
    for (i64 term = span * MEASURED_TERMS + threadIdx.x % LANES; term < end; term += TOGETHER * LANES) {
      In values[TOGETHER];
#pragma unroll
      for (int i = 0; i < TOGETHER; i++) values[i] = term + i * LANES < end ? side.at(batch, vector, term + i * LANES) : In{};
#pragma unroll
      for (const In value : values) all = all + moments_of(value);
    }
#pragma unroll
    for (int distance = 1; distance < LANES; distance *= 2) {
      all = all + Moments{__shfl_xor_sync(~0u, all.magnitudes, distance), __shfl_xor_sync(~0u, all.squares, distance),
                          __shfl_xor_sync(~0u, all.nonzeros, distance), __shfl_xor_sync(~0u, all.lowest_bit, distance)};
    }
    if (vector < side.vectors && threadIdx.x % LANES == 0) side.moments[(span * p.batch + batch) * side.vectors + vector] = all;
  });
}

__device__ inline void summarize_side(const Ozaki &p, const Side &side, Extremes &extremes) {
  const i64 count = p.batch * side.vectors;
  for (i64 vector = blockIdx.x * i64(THREADS) + threadIdx.x; vector < count; vector += gridDim.x * i64(THREADS)) {
    Moments all = NO_TERMS;
    for (i64 span = 0; span * MEASURED_TERMS < p.k; span++) all = all + side.moments[span * count + vector];
    const f64 norm = side.norms[vector] = sqrt(all.squares);
    side.profiles[vector] = {};
    if (all.nonzeros == 0) continue;
    // A NaN is out of range too.
    if (!(all.magnitudes >= SMALLEST_NORM && all.magnitudes <= LARGEST_NORM)) p.evidence->is_out_of_range = 1;
    const f32 mass = all.magnitudes / norm, exact_limit = ldexp(norm, -all.lowest_bit) * (1 + 0x1p-20);
    const Profile own = side.profiles[vector] = {mass, sqrtf(all.nonzeros), exact_limit, mass / (MEAN_BYTE * all.nonzeros)};
    // Positive floats have the order of their bits.
    auto bits = [](f32 &x) { return reinterpret_cast<int *>(&x); };
    atomicMax(bits(extremes.worst.mass), __float_as_int(own.mass));
    atomicMin(bits(extremes.worst.root), __float_as_int(own.root));
    atomicMax(bits(extremes.worst.exact_limit), __float_as_int(own.exact_limit));
    atomicMin(bits(extremes.least_mass), __float_as_int(own.mass));
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) summarize(const Ozaki p) {
  wait_for_previous_launch();
  summarize_side(p, p.a, p.evidence->of[0]);
  summarize_side(p, p.b, p.evidence->of[1]);
}

// Each block tries a sample, so that hopeless inputs do not pay for the product of the magnitudes.
extern "C" __global__ void __launch_bounds__(SAMPLE_THREADS) sample(const Ozaki p) {
  constexpr int ELEMENTS = SAMPLE_SIDE * SAMPLE_SIDE, SLICES = SAMPLE_THREADS / ELEMENTS;
  __shared__ f32 sums[SLICES][ELEMENTS];
  wait_for_previous_launch();
  if (p.evidence->is_out_of_range || moduli_for_all(p) <= MOST_MODULI) return;
  auto pick = [](u64 step, i64 count) { return i64(__umul64hi((blockIdx.x + 1) * step, count)); };
  const int element = threadIdx.x % ELEMENTS, slice = threadIdx.x / ELEMENTS;
  const i64 first = pick(0xc13fa9a902a6328f, p.batch * p.a.vectors), batch = first / p.a.vectors;
  const i64 row = min(first % p.a.vectors + element / SAMPLE_SIDE, p.a.vectors - 1), of_a = batch * p.a.vectors + row;
  const i64 col = min(pick(0x91e10da5c79e7b1d, p.b.vectors) + element % SAMPLE_SIDE, p.b.vectors - 1), of_b = batch * p.b.vectors + col;
  const f64 a_scale = p.a.magnitude_scale(of_a), b_scale = p.b.magnitude_scale(of_b);
  f32 sum = 0;
#pragma unroll 8
  for (i64 term = slice; term < p.k; term += SLICES)
    sum += magnitude_byte(p.a.at(batch, row, term), a_scale) * magnitude_byte(p.b.at(batch, col, term), b_scale);
  sums[slice][element] = sum;
  __syncthreads();
  for (int other = 1; other < SLICES; other++) sum += sums[other][element];
  const bool is_bad = slice == 0 && moduli_for(limit_by_magnitudes(p.a.profiles[of_a], p.b.profiles[of_b], sum)) == TOO_MANY;
  if (__syncthreads_or(is_bad) && threadIdx.x == 0) atomicAdd(&p.evidence->bad_samples, 1);
}

extern "C" __global__ void triage(const Ozaki p) {
  wait_for_previous_launch();
  p.skip_flags[MOST_MODULI] = !needs_magnitudes(p);
}

// All threads of the block call this, and get the result.
__device__ inline f32 largest_in_block(f32 value) {
  __shared__ f32 of_warps[THREADS / 32];
  for (int distance = 1; distance < 32; distance *= 2) value = fmaxf(value, __shfl_xor_sync(~0u, value, distance));
  __syncthreads();
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = value;
  __syncthreads();
  for (const f32 other : of_warps) value = fmaxf(value, other);
  return value;
}

// Finds the moduli that each tile needs from the product of the magnitudes, which were rounded down.
extern "C" __global__ void __launch_bounds__(THREADS) examine(const Ozaki p) {
  wait_for_previous_launch();
  if (p.skip_flags[MOST_MODULI]) return;
  const i64 down = p.tiles_down(), across = p.tiles_across(), matrix = p.a.padded * p.b.padded;
  for (i64 tile = blockIdx.x; tile < p.batch * down * across; tile += gridDim.x) {
    const i64 batch = tile / across / down, top = tile / across % down * TILE_ROWS, left = tile % across * TILE_COLS;
    const int *const sums = static_cast<const int *>(p.products) + batch * p.chunks * matrix;
    f32 limit = 0;
#pragma unroll 8
    for (int i = threadIdx.x; i < TILE_ROWS * TILE_COLS; i += THREADS) {
      const i64 row = min(top + i / TILE_COLS, p.a.vectors - 1), col = min(left + i % TILE_COLS, p.b.vectors - 1);
      const Profile a = p.a.profiles[batch * p.a.vectors + row], b = p.b.profiles[batch * p.b.vectors + col];
      f32 sum = sums[row * p.b.padded + col];
      for (i64 chunk = 1; chunk < p.chunks; chunk++) sum += sums[chunk * matrix + row * p.b.padded + col];
      limit = fmaxf(limit, limit_by_magnitudes(a, b, sum));
    }
    limit = largest_in_block(limit);
    if (threadIdx.x > 0) continue;
    const bool is_forced = p.forced_path == FORCED_TILES && tile % 2 == 1;
    p.needs[tile] = is_forced ? TOO_MANY : min(moduli_for(limit), moduli_for_all(p));
    atomicAdd(&p.evidence->tiles[p.needs[tile]], 1);
  }
}

// The cheapest number of moduli, given that the tiles which need more are native.
__device__ inline Decision cheapest(const Ozaki &p, u64 &native_tiles) {
  if (p.forced_path == FORCED_TILES) return {MOST_MODULI, true};
  auto waves = [&](u64 tiles) { return (tiles + p.wave - 1) / p.wave; };
  const u64 all = p.batch * p.tiles_down() * p.tiles_across();
  Decision best = {};
  f32 least = p.break_even;
  u64 left = all;
  for (int moduli = 1; moduli <= MOST_MODULI; moduli++) {
    left -= p.evidence->tiles[moduli];
    const f32 cost = moduli + p.break_even * waves(left) / waves(all);
    if (cost < least) best = {moduli, left > 0}, least = cost, native_tiles = left;
  }
  return best;
}

extern "C" __global__ void decide(const Ozaki p) {
  wait_for_previous_launch();
  u64 native_tiles = 0;
  const Decision decision = is_all_native(p) ? Decision{} : needs_magnitudes(p) ? cheapest(p, native_tiles) : Decision{moduli_for_all(p)};
  *p.decision = decision;
  for (int i = 0; i < MOST_MODULI; i++) p.skip_flags[i] = i >= decision.moduli;
  p.path_counts[decision.moduli == 0]++;
  p.path_counts[2] += native_tiles * min(i64(TILE_ROWS), p.a.vectors) * min(i64(TILE_COLS), p.b.vectors);
}
