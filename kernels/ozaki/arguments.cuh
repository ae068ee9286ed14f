// The argument of the kernels around the GEMMs of `cuda-ozaki`, and how their threads walk the operands. docs/ozaki.md
// describes the method, and common/gemm.cuh defines "vector" and "term".
//
// Macros:
// - INPUT: f64 or cf64.
// - LIMITS: for each number of moduli from 1 on, the largest 2-norm of a scaled vector.
// - TILE_ROWS, TILE_COLS: the tile of the native kernel.
// - THREADS: those of a block.
#pragma once
#include "common/dependent_launch.cuh"
#include "ozaki/decision.cuh"

using In = INPUT;
using u8 = unsigned char;

constexpr int PARTS = sizeof(In) / sizeof(f64);
__constant__ f64 limits[] = LIMITS;
constexpr int MOST_MODULI = sizeof(limits) / sizeof(f64);

// The sums over a span of a vector's terms.
struct Moments {
  f64 magnitudes, squares;
  // `lowest_bit` is the exponent of the lowest bit that is set in any term.
  int nonzeros, lowest_bit;
};

// What the guard knows of a vector. All are 0 for a vector of zeros.
struct alignas(16) Profile {
  // The 1-norm over the 2-norm, and the square root of the number of nonzero terms.
  f32 mass, root;
  // From this limit on, no term is rounded.
  f32 exact_limit;
  // What 1 stands for in the int8 product of magnitudes, over the 2-norm.
  f32 step;
};

// Mirrored by src/backend/builtin/ozaki/launches.rs.
struct Side {
  const In *data;
  i64 vector_step, term_step, batch_step, conjugated;
  // The planes have `padded` vectors.
  i64 vectors, padded;
  Moments *moments;
  Profile *profiles;
  // Each vector's 2-norm, and the value of 1 in its integers.
  f64 *norms, *units;
  // A K-major matrix for each modulus, part, matrix of the batch and chunk of k, in that order.
  i8 *planes;

  __device__ In at(i64 batch, i64 vector, i64 term) const {
    return conjugate_if(conjugated, data[batch * batch_step + vector * vector_step + term * term_step]);
  }

  // The factor for `magnitude_byte`. `vector` counts through the batch.
  __device__ f64 magnitude_scale(i64 vector) const { return norms[vector] == 0 ? 0 : 1 / (norms[vector] * profiles[vector].step); }
};

// The guard's own, in guard.cu.
struct Evidence;

// Mirrored by src/backend/builtin/ozaki/launches.rs.
struct Ozaki {
  Side a, b;
  In *c;
  // k is cut into chunks, so that no sum overflows. The last is padded with zeros.
  i64 ldc, batch, k, chunks, chunk_terms;
  // The results of the int8 GEMMs, in the order of the planes.
  void *products;
  u8 *needs;
  Decision *decision;
  Evidence *evidence;
  // One for the GEMM of each modulus, and then one for that of the magnitudes.
  int *skip_flags;
  // The calls that took the scheme, those that were native, and the elements of native tiles.
  u64 *path_counts;
  int forced_path;
  // So many moduli take as long as the native kernel.
  f32 break_even;
  // Native tiles are charged in waves of so many.
  int wave;

  __device__ i64 tiles_down() const { return (a.vectors - 1) / TILE_ROWS + 1; }
  __device__ i64 tiles_across() const { return (b.vectors - 1) / TILE_COLS + 1; }
};

__device__ inline f64 square(f64 x) { return x * x; }
__device__ inline f64 square(cf64 z) { return z.re * z.re + z.im * z.im; }
__device__ inline f64 magnitude(f64 x) { return fabs(x); }
__device__ inline f64 magnitude(cf64 z) { return sqrt(square(z)); }
__device__ inline f64 part_of(f64 x, int) { return x; }
__device__ inline f64 part_of(cf64 z, int part) { return part ? z.im : z.re; }

// A term in the int8 product of magnitudes. It is rounded down, so that product is a lower bound.
__device__ inline int magnitude_byte(f64 x, f64 scale) { return min(__double2int_rz(fabs(x) * scale), 127); }
__device__ inline int magnitude_byte(cf64 z, f64 scale) {
  const f32 re = z.re * scale, im = z.im * scale;
  return min(__float2int_rz(sqrtf(re * re + im * im)), 127);
}

// So many lanes share a span of a vector, and take its terms in turn. A warp then reads whole sectors in either layout.
constexpr int LANES = 8;

// Calls visit(side, batch, vector, span) for each span of each vector of both sides, including the padding. All lanes of
// a warp make the call together.
template <class Visit> __device__ inline void for_each_span(const Ozaki &p, u32 spans, Visit visit) {
  constexpr int VECTORS = THREADS / LANES;
  auto walk = [&](const Side &side) {
    // No device has the memory for 2^32 patches.
    const u32 groups = (side.padded - 1) / VECTORS + 1;
    for (u32 i = blockIdx.x; i < p.batch * groups * spans; i += gridDim.x)
      if (const i64 vector = i64(i / spans % groups) * VECTORS + threadIdx.x / LANES; vector < side.padded)
        visit(side, i / spans / groups, vector, i % spans);
  };
  walk(p.a);
  walk(p.b);
}
