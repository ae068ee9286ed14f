// A register-tiled, double-buffered SIMT GEMM: fused multiply-adds on the CUDA cores, without tensor cores.
//
// A block computes BM x BN of C, a warp (4 * TM) x (8 * TN), and a thread TM x TN in registers. Shared memory has two
// stages, each BK deep in k. While one stage is multiplied, the next BK terms are loaded from global memory into
// registers, and are then stored in the other stage. Fragments are read from shared memory one term ahead.
//
// The main loop has no bounds check. Rows and columns beyond the matrix are clamped to the last valid ones, and their
// results are never stored. The last step of k, which may be partial, is done first, with masked loads.
//
// Macros: BM, BN, BK, TM and TN are powers of two, and BK is at least 4. A_K_MAJOR says that op(A) is contiguous along
// k, and A_ALIGNED that its leading dimension is a multiple of 16 bytes. B_K_MAJOR and B_ALIGNED say the same of op(B).
#include "common/gemm.cuh"

using Scheduler = GridScheduler<TileOrder<16, false>, true>;

constexpr int WIDEST = 16 / sizeof(Sum);
constexpr int LANES_M = 4, LANES_N = 8;
constexpr int THREADS = (BM / TM) * (BN / TN);

// Loads an operand's tile from global memory, through registers, into shared memory as stage[term][vector]. The tile is
// COUNT vectors (rows of op(A) or columns of op(B)) by BK terms.
template <int COUNT, bool K_MAJOR, bool ALIGNED> struct Loader {
  // The padding reduces the bank conflicts of a transposing store, and keeps the rows of a stage aligned to 16 bytes.
  static constexpr int PITCH = COUNT + WIDEST, STAGE = BK * PITCH;
  static constexpr int WIDTH = ALIGNED ? WIDEST : 1;
  static constexpr int PER_LINE = (K_MAJOR ? BK : COUNT) / WIDTH, PIECES = COUNT * BK / WIDTH;
  static constexpr int LOADS = (PIECES + THREADS - 1) / THREADS;
  using Piece = Vector<In, WIDTH>;

  const Factor &from;
  const In *next[LOADS];
  Piece held[LOADS];

  __device__ static int piece(int i) { return threadIdx.x + i * THREADS; }
  __device__ static bool has(int i) { return PIECES >= THREADS || piece(i) < PIECES; }
  __device__ static int vector(int i) { return K_MAJOR ? piece(i) / PER_LINE : piece(i) % PER_LINE * WIDTH; }
  __device__ static int term(int i) { return K_MAJOR ? piece(i) % PER_LINE * WIDTH : piece(i) / PER_LINE; }
  __device__ i64 term_step() const { return K_MAJOR ? 1 : from.term_step; }

  __device__ Loader(const Factor &from, const Tile &tile, i64 first, i64 vectors) : from(from) {
    // A vectorized load may run past the last row or column. It then ends in the padding of the leading dimension,
    // which is a multiple of the load's width.
    const i64 last = K_MAJOR ? vectors - 1 : (vectors - 1) / WIDTH * WIDTH;
#pragma unroll
    for (int i = 0; i < LOADS; i++)
      next[i] = from.address(tile.batch, min(first + vector(i), last), tile.first_term + term(i));
  }

  // Loads the last step of k into registers: the terms from `start` up to k, and zeros beyond k.
  __device__ void fetch_last(i64 start, i64 k) {
#pragma unroll
    for (int i = 0; i < LOADS; i++)
#pragma unroll
      for (int j = 0; j < WIDTH; j++) {
        const bool inside = has(i) && start + term(i) + (K_MAJOR ? j : 0) < k;
        held[i].at[j] = inside ? next[i][start * term_step() + j] : In{};
      }
  }

  __device__ void fetch_next() {
#pragma unroll
    for (int i = 0; i < LOADS; i++) {
      if (has(i)) held[i] = *reinterpret_cast<const Piece *>(next[i]);
      next[i] += BK * term_step();
    }
  }

  __device__ void put(Sum *stage) const {
#pragma unroll
    for (int i = 0; i < LOADS; i++) {
      if (!has(i)) continue;
      Sum *const to = stage + term(i) * PITCH + vector(i);
      Vector<Sum, WIDTH> values;
#pragma unroll
      for (int j = 0; j < WIDTH; j++) values.at[j] = from.value(held[i].at[j]);
      if constexpr (K_MAJOR) {
#pragma unroll
        for (int j = 0; j < WIDTH; j++) to[j * PITCH] = values.at[j];
      } else {
        *reinterpret_cast<Vector<Sum, WIDTH> *>(to) = values;
      }
    }
  }
};

// A thread's COUNT values of A or of B for one term. They come in groups of WIDTH consecutive rows or columns, which
// are interleaved with the groups of the warp's other lanes.
template <int COUNT, int LANES> struct Fragment {
  static constexpr int WIDTH = COUNT < WIDEST ? COUNT : WIDEST;
  Vector<Sum, WIDTH> groups[COUNT / WIDTH];

  __device__ static int first(int warp, int lane) { return warp * LANES * COUNT + lane * WIDTH; }
  __device__ static constexpr int offset(int i) { return i / WIDTH * LANES * WIDTH + i % WIDTH; }
  __device__ Sum operator[](int i) const { return groups[i / WIDTH].at[i % WIDTH]; }

  __device__ void read(const Sum *line) {
#pragma unroll
    for (int i = 0; i < COUNT; i += WIDTH)
      groups[i / WIDTH] = *reinterpret_cast<const Vector<Sum, WIDTH> *>(line + offset(i));
  }
};

using LoaderA = Loader<BM, A_K_MAJOR, A_ALIGNED>;
using LoaderB = Loader<BN, B_K_MAJOR, B_ALIGNED>;
using Rows = Fragment<TM, LANES_M>;
using Cols = Fragment<TN, LANES_N>;

// If the accumulators take at most 64 registers per thread, a multiprocessor has registers for 512 threads.
constexpr int RESIDENT_THREADS = TM * TN * sizeof(Sum) <= 256 ? 512 : 256;
constexpr int RESIDENT_BLOCKS = THREADS < RESIDENT_THREADS ? RESIDENT_THREADS / THREADS : 1;

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS) simt(const Gemm p, const Epilogue epilogue) {
  extern __shared__ Vector<Sum, WIDEST> shared[];
  constexpr int STAGE = LoaderA::STAGE + LoaderB::STAGE;
  Sum *const as = shared->at, *const bs = as + LoaderA::STAGE;

  const Tile tile = Scheduler::tile(p);
  wait_for_previous_launch();
  if (is_skipped(p, tile, epilogue)) return;
  // Lanes cover the warp's tile in Z order. Nearby lanes then read the same address for the fragments of both A and B,
  // which halves the cycles of a 16-byte read from shared memory.
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, warps_across = BN / (LANES_N * TN);
  const int y = Rows::first(warp / warps_across, lane / 16 * 2 + lane % 2);
  const int x = Cols::first(warp % warps_across, lane / 2 % LANES_N);

  LoaderA a(p.a, tile, tile.row, p.m);
  LoaderB b(p.b, tile, tile.col, p.n);
  const i64 whole_steps = (tile.terms - 1) / BK;
  a.fetch_last(whole_steps * BK, tile.terms);
  b.fetch_last(whole_steps * BK, tile.terms);

  // The global loads are issued as soon as their registers have been stored to shared memory, a whole step of k before
  // the values are needed. If they were issued in the step that needs them, the compiler would move them next to their
  // use, and the warp would stall.
  int stage = 0;
  auto fill_stage = [&](bool has_more) {
    a.put(as + stage);
    b.put(bs + stage);
    if (has_more) {
      a.fetch_next();
      b.fetch_next();
    }
    __syncthreads();
  };
  fill_stage(whole_steps > 0);

  Sum sums[TM][TN] = {};
  Rows rows[2];
  Cols cols[2];
  rows[0].read(as + y);
  cols[0].read(bs + x);

  auto multiply_stage = [&](bool has_next, bool has_more) {
#pragma unroll
    for (int q = 0; q < BK; q++) {
      if (q == BK - 1 && has_next) {
        stage ^= STAGE;
        fill_stage(has_more);
      }
      if (q < BK - 1 || has_next) {
        rows[(q + 1) % 2].read(as + stage + (q + 1) % BK * LoaderA::PITCH + y);
        cols[(q + 1) % 2].read(bs + stage + (q + 1) % BK * LoaderB::PITCH + x);
      }
#pragma unroll
      for (int i = 0; i < TM; i++)
#pragma unroll
        for (int step = 0; step < TN; step++) {
          // Serpentine order, so that each multiply-add reuses an operand register of the previous one.
          const int j = i % 2 ? TN - 1 - step : step;
          add_product(sums[i][j], rows[q % 2][i], cols[q % 2][j]);
        }
    }
  };

#pragma unroll 1
  for (i64 left = whole_steps; left > 0; left--) multiply_stage(true, left > 1);
  multiply_stage(false, false);

  const bool aligned = p.ldc % Cols::WIDTH == 0;
#pragma unroll
  for (int i = 0; i < TM; i++) {
    const i64 row = tile.row + y + Rows::offset(i);
    if (row >= p.m) continue;
#pragma unroll
    for (int j = 0; j < TN; j += Cols::WIDTH) {
      const i64 col = tile.col + x + Cols::offset(j);
      Out *const to = p.address(tile.result, row, col);
      if (aligned && col + Cols::WIDTH <= p.n) {
        store_elements<Cols::WIDTH>(epilogue, to, {tile.batch, row, col}, &sums[i][j]);
      } else {
#pragma unroll
        for (int e = 0; e < Cols::WIDTH; e++)
          if (col + e < p.n) store_elements<1>(epilogue, to + e, {tile.batch, row, col + e}, &sums[i][j + e]);
      }
    }
  }
}
