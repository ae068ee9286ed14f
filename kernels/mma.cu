// The tensor cores of sm_80 and later, through mma.sync.
//
// A block computes BM x BN of C, and a warp WM x WN of it, in pieces of 16 x 8. Asynchronous copies
// fill a ring of stages, each 128 bytes of terms deep, with zeros beyond the matrices. Narrow types
// come in 16-byte words, so their terms must be neighbours in aligned lines; f64 and cf64 come
// element by element, however they lie.
//
// Macros: BM, BN, WM, WN and STAGES. A_ALONG_TERMS and B_ALONG_TERMS say how the operands lie.
#include "common/gemm.cuh"

using u32 = unsigned;

constexpr int THREADS = 32 * (BM / WM) * (BN / WN), LINE = 128, BK = LINE / sizeof(In);
constexpr int STAGE_BYTES = (BM + BN) * LINE;
constexpr bool IS_WIDE = sizeof(In) >= 8;
// Bytes of terms in one copy, and in one instruction.
constexpr int COPY = IS_WIDE ? sizeof(In) : 16, STEP = IS_WIDE ? 4 * sizeof(In) : 32;

// Where a byte of a line lies. The order of its words spreads 2, 4 or 8 neighbouring lines over the banks.
__device__ inline u32 swizzled(u32 line, u32 byte) { return line * LINE + (byte ^ (line % 2 * 4 + (line & 2) + line / 4 % 2) * 16); }

// Copies BK terms of COUNT vectors at a time. A thread's copies are evenly spaced, across the direction of memory.
template <int COUNT, bool ALONG_TERMS> struct Loader {
  static constexpr int TERMS = COPY / sizeof(In), PER_LINE = ALONG_TERMS ? BK / TERMS : COUNT;
  static constexpr int COPIES = COUNT * BK / TERMS / THREADS, SPACING = THREADS / PER_LINE;
  const In *next;
  i64 spacing, step;
  int vector, term, vectors;

  __device__ Loader(const Factor &from, i64 batch, i64 first, i64 all)
      : spacing(SPACING * (ALONG_TERMS ? from.vector_step : from.term_step)), step(BK * from.term_step),
        vector(ALONG_TERMS ? threadIdx.x / PER_LINE : threadIdx.x % PER_LINE),
        term(ALONG_TERMS ? threadIdx.x % PER_LINE * TERMS : threadIdx.x / PER_LINE), vectors(min(all - first, i64(COUNT))) {
    next = from.address(batch, first + vector, term);
  }

  // WHOLE is for a stage that lies inside the matrix, as most do.
  template <bool WHOLE> __device__ void copy(u32 stage, int terms) {
    const In *from = next;
#pragma unroll
    for (int i = 0; i < COPIES; i++, from += spacing) {
      const int line = vector + (ALONG_TERMS ? i * SPACING : 0), first = term + (ALONG_TERMS ? 0 : i * SPACING);
      // Only this many bytes are read, and the rest become zeros.
      const int bytes = WHOLE ? COPY : line < vectors ? max(0, min(TERMS, terms - first)) * sizeof(In) : 0;
      // The swizzle repeats every 8 lines, which leaves a constant to add.
      const u32 to = stage + (ALONG_TERMS && SPACING % 8 == 0 ? swizzled(vector, term * sizeof(In)) + i * SPACING * LINE
                                                             : swizzled(line, first * sizeof(In)));
      if constexpr (COPY == 16) asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes));
      else asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(to), "l"(from), "r"(bytes));
    }
    next += step;
  }
};

// A lane's share of 16 vectors, one step deep: two pieces of B, or one of A.
template <class T> struct Fragment {
  u32 at[4];

  // A wants its four 8 x 16-byte blocks vectors first, and B terms first.
  __device__ void read(const char *stage, int first, int step, bool is_a, bool) {
    const u32 lane = threadIdx.x % 32, low = lane / 8 % 2, high = lane / 16;
    const char *from = stage + first * LINE + swizzled(lane % 8 + 8 * (is_a ? low : high), step * STEP + 16 * (is_a ? high : low));
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(at[0]), "=r"(at[1]), "=r"(at[2]), "=r"(at[3])
                 : "r"(u32(__cvta_generic_to_shared(from))));
    // The tensor cores would only drop the last 13 bits of an f32.
    if constexpr (sizeof(T) == 4)
      for (u32 &x : at) asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(x) : "f"(__uint_as_float(x)));
  }
};

// In integers, which takes one quick instruction and leaves the f64 units alone.
__device__ inline f64 negated_if(bool flip, f64 x) { return __hiloint2double(__double2hiint(x) ^ u32(flip) << 31, __double2loint(x)); }
__device__ inline f64 with_sign(bool, f64 x) { return x; }
__device__ inline cf64 with_sign(bool conjugated, cf64 z) { return {z.re, negated_if(conjugated, z.im)}; }

template <class T> struct WideFragment {
  T at[2];

  __device__ void read(const char *stage, int first, int step, bool, bool conjugated) {
    const u32 lane = threadIdx.x % 32;
#pragma unroll
    for (int i = 0; i < 2; i++)
      at[i] = with_sign(conjugated, *reinterpret_cast<const T *>(stage + (first + 8 * i) * LINE + swizzled(lane / 4, step * STEP + lane % 4 * sizeof(T))));
  }
};

template <> struct Fragment<f64> : WideFragment<f64> {};
template <> struct Fragment<cf64> : WideFragment<cf64> {};

// Adds A times half `j` of B to a piece.
#define NARROW_PRODUCT(Input, Total, kind, instruction)                                                           \
  __device__ inline void add_piece(Total (&s)[4], const Fragment<Input> &a, const Fragment<Input> &b, int j) {    \
    asm("mma.sync.aligned." instruction " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"        \
        : kind(s[0]), kind(s[1]), kind(s[2]), kind(s[3])                                                          \
        : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b.at[2 * j]), "r"(b.at[2 * j + 1]));        \
  }
NARROW_PRODUCT(f16, f32, "+f", "m16n8k16.row.col.f32.f16.f16.f32")
NARROW_PRODUCT(bf16, f32, "+f", "m16n8k16.row.col.f32.bf16.bf16.f32")
NARROW_PRODUCT(f32, f32, "+f", "m16n8k8.row.col.f32.tf32.tf32.f32")
NARROW_PRODUCT(i8, i32, "+r", "m16n8k32.row.col.s32.s8.s8.s32")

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

__device__ inline void add_piece(f64 (&s)[4], const Fragment<f64> &a, const Fragment<f64> &b, int j) {
  add_doubles(s[0], s[1], s[2], s[3], a.at[0], a.at[1], b.at[j]);
}

__device__ inline void add_piece(cf64 (&s)[4], const Fragment<cf64> &a, const Fragment<cf64> &b, int j) {
  add_doubles(s[0].re, s[1].re, s[2].re, s[3].re, a.at[0].re, a.at[1].re, b.at[j].re);
  add_doubles(s[0].im, s[1].im, s[2].im, s[3].im, a.at[0].re, a.at[1].re, b.at[j].im);
  add_doubles(s[0].re, s[1].re, s[2].re, s[3].re, a.at[0].im, a.at[1].im, negated_if(true, b.at[j].im));
  add_doubles(s[0].im, s[1].im, s[2].im, s[3].im, a.at[0].im, a.at[1].im, b.at[j].re);
}

extern "C" __global__ void __launch_bounds__(THREADS) mma(const Gemm p) {
  extern __shared__ __align__(128) char shared[];
  const Corner corner = p.corner();
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, top = warp / (BN / WN) * WM, left = warp % (BN / WN) * WN;

  Loader<BM, A_ALONG_TERMS> a(p.a, corner.batch, corner.row, p.m);
  Loader<BN, B_ALONG_TERMS> b(p.b, corner.batch, corner.col, p.n);
  i64 uncopied = p.k;
  const bool is_inside = a.vectors == BM && b.vectors == BN;
  // Past the end of k the groups are empty, so that every wait counts alike.
  auto copy_stage = [&](int stage) {
    const u32 to = __cvta_generic_to_shared(shared + stage * STAGE_BYTES);
    if (is_inside && uncopied >= BK) {
      a.copy<true>(to, BK);
      b.copy<true>(to + BM * LINE, BK);
    } else if (uncopied > 0) {
      a.copy<false>(to, min(uncopied, i64(BK)));
      b.copy<false>(to + BM * LINE, min(uncopied, i64(BK)));
    }
    uncopied -= BK;
    asm volatile("cp.async.commit_group;" ::: "memory");
  };
  auto await_stage = [] {
    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    __syncthreads();
  };

  // Fragments are read one step ahead, so the tensor cores have work across a stage's barrier too.
  constexpr int STEPS = LINE / STEP;
  Fragment<In> rows[2][WM / 16], cols[2][WN / 16];
  int stage = 0;
  auto read_step = [&](int step) {
    const char *const tiles = shared + stage * STAGE_BYTES;
#pragma unroll
    for (int i = 0; i < WM / 16; i++) rows[step % 2][i].read(tiles, top + 16 * i, step, true, p.a.conjugated);
#pragma unroll
    for (int j = 0; j < WN / 16; j++) cols[step % 2][j].read(tiles + BM * LINE, left + 16 * j, step, false, p.b.conjugated);
  };
#pragma unroll 1
  for (int first = 0; first < STAGES - 1; first++) copy_stage(first);
  await_stage();
  read_step(0);

  Sum sums[WM / 16][WN / 8][4] = {};
#pragma unroll 1
  for (i64 terms = p.k; terms > 0; terms -= BK) {
    // The last barrier has freed the stage before this one.
    copy_stage(stage == 0 ? STAGES - 1 : stage - 1);
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
      if (step == STEPS - 1) {
        await_stage();
        stage = stage == STAGES - 1 ? 0 : stage + 1;
      }
      // After the last stage this reads stale values, which nothing uses.
      read_step((step + 1) % STEPS);
#pragma unroll
      for (int i = 0; i < WM / 16; i++)
#pragma unroll
        for (int j = 0; j < WN / 8; j++) add_piece(sums[i][j], rows[step % 2][i], cols[step % 2][j / 2], j % 2);
    }
  }

  // Of each piece a lane has two neighbours in row lane / 4, then two in the row 8 below.
#pragma unroll
  for (int i = 0; i < WM / 8; i++)
#pragma unroll
    for (int j = 0; j < WN / 8; j++) {
      const i64 row = corner.row + top + 8 * i + lane / 4, col = corner.col + left + 8 * j + lane % 4 * 2;
      const Sum *const pair = &sums[i / 2][j][i % 2 * 2];
      Out *const to = p.address(corner.batch, row, col);
      if (row >= p.m || col >= p.n) continue;
      if (sizeof(Out) <= 8 && p.ldc % 2 == 0 && col + 1 < p.n) {
        p.store<2>(to, pair);
      } else {
        p.store<1>(to, pair);
        if (col + 1 < p.n) p.store<1>(to + 1, pair + 1);
      }
    }
}
