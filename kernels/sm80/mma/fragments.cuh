// The register fragments of mma.sync: how they are read from shared memory, and the mma instruction for each type.
//
// A fragment is a lane's part of 16 rows of op(A) or 16 columns of op(B), for one step along k. One mma multiplies a
// fragment of A by half a fragment of B, and gives a 16 x 8 piece of C.
#pragma once
#include "sm80/mma/stage.cuh"

// The fragment for types of up to 4 bytes. Each register belongs to a submatrix of 8 rows or columns by 16 bytes of k.
// For A, the order of the four submatrices runs along m first. For B, it runs along k first.
template <class T> struct NarrowFragment {
  static constexpr int STEPS = 4;
  u32 at[4];

  // Reads the 16 rows or columns from `first + more` on. `first` is the warp's offset in the tile, and `more` is a
  // compile-time constant.
  template <class Layout, bool IS_A> __device__ void read(const char *stage, u32 first, u32 more, u32 step) {
    const u32 lane = threadIdx.x % 32, low = lane / 8 % 2, high = lane / 16, base = __cvta_generic_to_shared(stage);
    const u32 vector_block = IS_A ? low : high, term_block = IS_A ? high : low;
    if constexpr (Layout::HOLDS_WEIGHTS) {
      const Vector<u32, 4> unpacked = Layout::fragment(stage, first + more, step);
#pragma unroll
      for (int i = 0; i < 4; i++) at[i] = unpacked.at[IS_A ? i : i % 2 * 2 + i / 2];
    } else if constexpr (Layout::K_MAJOR) {
      const u32 own = Layout::offset(first + 8 * vector_block + lane % 8, 16 * term_block);
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(at[0]), "=r"(at[1]), "=r"(at[2]), "=r"(at[3])
                   : "r"(base + Layout::moved(own, more, 32 * step)));
    } else if constexpr (sizeof(T) == 2) {
      const u32 own = Layout::offset(8 * term_block + lane % 8, 2 * (first + 8 * vector_block));
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(at[0]), "=r"(at[1]), "=r"(at[2]), "=r"(at[3])
                   : "r"(base + Layout::moved(own, 16 * step, 2 * more)));
    } else {
      const u32 own = Layout::offset(lane % 4, 4 * (first + lane / 4));
#pragma unroll
      for (int i = 0; i < 4; i++) {
        const u32 terms = 8 * step + 4 * (IS_A ? i / 2 : i % 2), vectors = more + 8 * (IS_A ? i % 2 : i / 2);
        at[i] = *reinterpret_cast<const u32 *>(stage + Layout::moved(own, terms, 4 * vectors));
      }
    }
    // Rounds to nearest tf32. Otherwise the tensor cores would truncate, by ignoring the low 13 bits of each f32.
    if constexpr (sizeof(T) == 4 && !HALF_BYTES)
      for (u32 &x : at) asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(x) : "f"(__uint_as_float(x)));
  }
};

// The fragment for `cuda-split`: the high and the low halves of the same terms. A stage has the high halves in its
// first 64 bytes along k, and the low halves in the other 64 (see sm80/f16_split/epilogue.cuh).
template <class T> struct HalvesFragment {
  static constexpr int STEPS = 2;
  NarrowFragment<T> high, low;

  template <class Layout, bool IS_A> __device__ void read(const char *stage, u32 first, u32 more, u32 step) {
    high.template read<Layout, IS_A>(stage, first, more, step);
    low.template read<Layout, IS_A>(stage, first, more, step + STEPS);
  }
};

// The fragment for f64 and cf64. Of every 4 terms, a lane holds one for two rows or columns, 8 apart. Hopper's
// instruction for 8 terms moves the sums half as often. A stage of cf64 is too short for it.
template <class T> struct WideFragment {
  static constexpr int TERMS = __CUDA_ARCH__ == 900 && sizeof(T) == 8 ? 8 : 4, STEPS = BK / TERMS;
  T at[TERMS / 2];

  template <class Layout, bool IS_A> __device__ void read(const char *stage, u32 first, u32 more, u32 step) {
    const u32 vector = first + threadIdx.x % 32 / 4, term = threadIdx.x % 4;
#pragma unroll
    for (int i = 0; i < TERMS / 2; i++) {
      const u32 vectors = more + i % 2 * 8, terms = TERMS * step + i / 2 * 4;
      const u32 offset = Layout::K_MAJOR
                             ? Layout::moved(Layout::offset(vector, term * sizeof(T)), vectors, terms * sizeof(T))
                             : Layout::moved(Layout::offset(term, vector * sizeof(T)), terms, vectors * sizeof(T));
      at[i] = *reinterpret_cast<const T *>(stage + offset);
    }
  }
};

// Defines a function such as add_piece, which adds to `s` the product of fragment `a` and the first (j = 0) or last
// (j = 1) 8 columns of fragment `b`.
#define NARROW_PRODUCT(name, T, Total, kind, instruction)                                                          \
  __device__ inline void name(Total(&s)[4], const NarrowFragment<T> &a, const NarrowFragment<T> &b, int j) {       \
    asm("mma.sync.aligned." instruction " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"         \
        : kind(s[0]), kind(s[1]), kind(s[2]), kind(s[3])                                                           \
        : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b.at[2 * j]), "r"(b.at[2 * j + 1]));         \
  }
#if __CUDA_ARCH__ >= 800
NARROW_PRODUCT(add_piece, f16, f32, "+f", "m16n8k16.row.col.f32.f16.f16.f32")
NARROW_PRODUCT(add_piece, bf16, f32, "+f", "m16n8k16.row.col.f32.bf16.bf16.f32")
NARROW_PRODUCT(add_piece, f32, f32, "+f", "m16n8k8.row.col.f32.tf32.tf32.f32")
NARROW_PRODUCT(add_piece, i8, i32, "+r", "m16n8k32.row.col.s32.s8.s8.s32")
#else
// Turing's instructions take 16 bytes of k, and in i8 only 8 rows.
__device__ inline void add_piece(f32 (&s)[4], const NarrowFragment<f16> &a, const NarrowFragment<f16> &b, int j) {
#pragma unroll
  for (int half = 0; half < 2; half++)
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(s[0]), "+f"(s[1]), "+f"(s[2]), "+f"(s[3])
        : "r"(a.at[2 * half]), "r"(a.at[2 * half + 1]), "r"(b.at[2 * j + half]));
}

__device__ inline void add_piece(i32 (&s)[4], const NarrowFragment<i8> &a, const NarrowFragment<i8> &b, int j) {
#pragma unroll
  for (int i = 0; i < 4; i++)
    asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+r"(s[i % 2 * 2]), "+r"(s[i % 2 * 2 + 1])
        : "r"(a.at[i]), "r"(b.at[2 * j + i / 2]));
}
#endif

#if IS_FP8
#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 4
#error "skip: cuda-mma needs NVRTC 12.4 or later for 8-bit floats"
#endif
NARROW_PRODUCT(add_coarsely, In, f32, "+f", "m16n8k32.row.col.f32." QUOTE(INPUT) "." QUOTE(INPUT) ".f32")

// Ada's tensor cores keep only about 13 bits of a sum of 8-bit floats. So each instruction starts from zero, and its
// result is promoted to the running sum with ordinary f32 additions.
__device__ inline void add_piece(f32 (&s)[4], const NarrowFragment<In> &a, const NarrowFragment<In> &b, int j) {
  f32 part[4] = {};
  add_coarsely(part, a, b, j);
#pragma unroll
  for (int i = 0; i < 4; i++) s[i] += part[i];
}
#endif

// The tensor cores truncate when they accumulate. So the three products start from zero, and ordinary f32 additions add
// their total to the running sum.
template <class T>
__device__ void add_piece(f32 (&s)[4], const HalvesFragment<T> &a, const HalvesFragment<T> &b, int j) {
  f32 part[4] = {};
  add_piece(part, a.low, b.high, j);
  add_piece(part, a.high, b.low, j);
  add_piece(part, a.high, b.high, j);
#pragma unroll
  for (int i = 0; i < 4; i++) s[i] += part[i];
}

__device__ inline void add_doubles(f64 &s0, f64 &s1, f64 &s2, f64 &s3, f64 upper, f64 lower, f64 b) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
#else
  asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%4}, {%6}, {%0, %1};\n"
      "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%2, %3}, {%5}, {%6}, {%2, %3};"
#endif
      : "+d"(s0), "+d"(s1), "+d"(s2), "+d"(s3)
      : "d"(upper), "d"(lower), "d"(b));
}

__device__ inline void add_piece(f64 (&s)[4], const WideFragment<f64> &a, const WideFragment<f64> &b, int j) {
#if __CUDA_ARCH__ == 900
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+d"(s[0]), "+d"(s[1]), "+d"(s[2]), "+d"(s[3])
      : "d"(a.at[0]), "d"(a.at[1]), "d"(a.at[2]), "d"(a.at[3]), "d"(b.at[j]), "d"(b.at[2 + j]));
#else
  add_doubles(s[0], s[1], s[2], s[3], a.at[0], a.at[1], b.at[j]);
#endif
}

// A complex product as four real products. All negations, including the conjugation of A, are applied to the value from
// B, because each lane has one value from B but two from A.
__device__ inline void add_piece(cf64 (&s)[4], const WideFragment<cf64> &a, const WideFragment<cf64> &b, int j) {
  const f64 re = b.at[j].re, im = B_CONJUGATED ? -b.at[j].im : b.at[j].im;
  add_doubles(s[0].re, s[1].re, s[2].re, s[3].re, a.at[0].re, a.at[1].re, re);
  add_doubles(s[0].im, s[1].im, s[2].im, s[3].im, a.at[0].re, a.at[1].re, im);
  add_doubles(s[0].re, s[1].re, s[2].re, s[3].re, a.at[0].im, a.at[1].im, A_CONJUGATED ? im : -im);
  add_doubles(s[0].im, s[1].im, s[2].im, s[3].im, a.at[0].im, a.at[1].im, A_CONJUGATED ? -re : re);
}

#if HALF_BYTES == 2
using Fragment = HalvesFragment<f16>;
#elif HALF_BYTES == 4
using Fragment = HalvesFragment<f32>;
#elif TERM_BYTES >= 8
using Fragment = WideFragment<In>;
#else
using Fragment = NarrowFragment<In>;
#endif
