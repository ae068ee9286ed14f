// Hopper's tensor cores, for every input type that they take.
//
// Blocks are persistent, and walk the tiles of a row-major C in an order that keeps A and B in L2.
// One thread of the first warpgroup has the copy engine fill a ring of stages; each other warpgroup
// multiplies 64 rows. The blocks of a cluster work on tiles above one another, and each fetches a
// share of B for all. Results leave through shared memory, while the ring fills for the next tile.
// The copy engine reads zeros beyond a matrix, so the main loop has no edge.
//
// Macros, besides those of wgmma.cuh: OUTPUT, BM, BN, STAGES and CLUSTER. PROMOTES adds the tensor
// cores' sums to f32 sums after each stage, as 8-bit floats need; otherwise PIECE is BN.
#include "common/elements.cuh"
#include "common/wgmma.cuh"

using Out = OUTPUT;

constexpr int CONSUMERS = BM / 64, THREADS = 128 * (1 + CONSUMERS), BK = LINE_BYTES / WIDTH;
constexpr int A_SLABS = BM / SLAB_VECTORS, B_SLABS = BN / SLAB_VECTORS, STAGE_BYTES = (A_SLABS + B_SLABS) * SLAB_BYTES;

// A warp's results leave in strips of 16 lines of 128 bytes, through two buffers in turn.
constexpr int STRIP_ROWS = 16, STRIP_COLS = LINE_BYTES / sizeof(Out), STRIP_BYTES = STRIP_ROWS * LINE_BYTES;
constexpr int RING_BYTES = STAGES * STAGE_BYTES, STRIPS_BYTES = 4 * CONSUMERS * 2 * STRIP_BYTES;

// Mirrors `Arguments` in src/backend/cuda_wgmma.rs.
struct Gemm {
  Out *c;
  i64 ldc;
  int m, n, k, batch;
  Sum alpha, beta;
  // Whether C has a tensor map: its lines must be whole 16-byte words.
  int has_map;
  // Terms in each part of k. With several parts, each has a whole batch of its own in C.
  int depth;
};

// The tiles of this block, one after another. Bands of 2048 rows are walked column by column.
struct Schedule {
  static constexpr u32 BAND = 2048 / (BM * CLUSTER);
  u32 down, across, count, next = blockIdx.x / CLUSTER;
  int batch, row, col, first_term, terms;
  // Its matrix in C.
  int result;
  const Gemm &p;

  __device__ Schedule(const Gemm &p)
      : down((p.m - 1) / (BM * CLUSTER) + 1), across((p.n - 1) / BN + 1), count(down * across * p.batch * ((p.k - 1) / p.depth + 1)), p(p) {}

  __device__ bool advance() {
    if (next >= count) return false;
    const u32 tile = next % (down * across), top = tile / (BAND * across) * BAND;
    const u32 height = min(BAND, down - top), within = tile - top * across;
    result = next / (down * across);
    batch = result % p.batch;
    first_term = result / p.batch * p.depth;
    terms = min(p.depth, p.k - first_term);
    row = ((top + within % height) * CLUSTER + cluster_rank<CLUSTER>()) * BM;
    col = within / height * BN;
    next += gridDim.x / CLUSTER;
    return true;
  }
};

// A place in the ring. Each stage has a barrier that says it is full, and one that says it is free.
struct Ring {
  u32 base, stage = 0, parity = 0;

  __device__ u32 a() const { return base + stage * STAGE_BYTES; }
  __device__ u32 b() const { return a() + A_SLABS * SLAB_BYTES; }
  __device__ u32 full() const { return base + RING_BYTES + STRIPS_BYTES + 16 * stage; }
  __device__ u32 free() const { return full() + 8; }

  __device__ void advance() {
    if (++stage == STAGES) stage = 0, parity ^= 1;
  }
};

template <bool ALONG_TERMS, int BLOCKS>
__device__ void load_slab(u32 to, const TensorMap &map, int batch, int vector, int term, u32 barrier) {
  load_box<BLOCKS>(to, map, ALONG_TERMS ? term : vector, ALONG_TERMS ? vector : term, batch, barrier);
}

__device__ void produce(const Gemm &p, const TensorMap &a, const TensorMap &b, Ring ring) {
  for (Schedule tile(p); tile.advance();)
    for (int term = tile.first_term; term < tile.first_term + tile.terms; term += BK, ring.advance()) {
      barrier_wait(ring.free(), ring.parity ^ 1);
      barrier_expect(ring.full(), STAGE_BYTES);
#pragma unroll
      for (int i = 0; i < A_SLABS; i++)
        load_slab<A_ALONG_TERMS, 1>(ring.a() + i * SLAB_BYTES, a, tile.batch, tile.row + i * SLAB_VECTORS, term, ring.full());
#pragma unroll
      for (int share = 0; share < B_SLABS; share += CLUSTER) {
        const int i = share + cluster_rank<CLUSTER>();
        load_slab<B_ALONG_TERMS, CLUSTER>(ring.b() + i * SLAB_BYTES, b, tile.batch, tile.col + i * SLAB_VECTORS, term, ring.full());
      }
    }
}

// Tells every producer of the cluster that this warp is done with a stage.
__device__ void release(u32 free) {
  if (threadIdx.x % 32 < CLUSTER) barrier_arrive<CLUSTER>(free, threadIdx.x % 32);
}

// One warpgroup's 64 x BN sums of a tile.
__device__ void multiply(Sum (&sums)[BN / 2], int k, u32 own_slab, Ring &ring) {
#if PROMOTES
#pragma unroll
  for (Sum &sum : sums) sum = 0;
  for (int term = 0; term < k; term += BK, ring.advance()) {
    barrier_wait(ring.full(), ring.parity);
#pragma unroll
    for (int piece = 0; piece < BN / PIECE; piece++) {
      Sum part[PIECE / 2];
      multiply_slabs(part, ring.a() + own_slab, ring.b() + piece * PIECE * LINE_BYTES, false);
      finish_products(part);
      if (piece == BN / PIECE - 1) release(ring.free());
#pragma unroll
      for (int i = 0; i < PIECE / 2; i++) sums[piece * PIECE / 2 + i] += part[i];
    }
  }
#else
  // A stage is released one step late, so that the tensor cores always have the next one queued.
  u32 previous = 0;
  for (int term = 0; term < k; term += BK, ring.advance()) {
    barrier_wait(ring.full(), ring.parity);
    multiply_slabs(sums, ring.a() + own_slab, ring.b(), term > 0);
    wait_for_products<1>();
    if (term > 0) release(previous);
    previous = ring.free();
  }
  finish_products(sums);
  release(previous);
#endif
}

template <class T> __device__ void narrow_pair(Vector<T, 2> &to, T first, T second) { to = {{first, second}}; }

__device__ inline void narrow_pair(Vector<f16, 2> &to, f32 first, f32 second) {
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(reinterpret_cast<u32 &>(to)) : "f"(second), "f"(first));
}

__device__ inline void narrow_pair(Vector<bf16, 2> &to, f32 first, f32 second) {
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(reinterpret_cast<u32 &>(to)) : "f"(second), "f"(first));
}

// Where an element lies in a strip: the 16-byte words of each line are swizzled by its number.
__device__ Out *in_strip(char *strip, int row, int col) {
  return reinterpret_cast<Out *>(strip + row * LINE_BYTES + (col * int(sizeof(Out)) ^ row % 8 * 16));
}

// Writes a warp's 16 rows. Of every 8 columns a lane has two neighbours in row lane / 4, then two in the row 8 below.
__device__ void store(Sum (&sums)[BN / 2], const Gemm &p, const TensorMap &map, int batch, int top, int left, char *strips, u32 &turn) {
  const int lane = threadIdx.x % 32, rows = min(STRIP_ROWS, p.m - top), cols = p.n - left;
  Out *const corner = p.c + (i64(batch) * p.m + top) * p.ldc + left;
#pragma unroll
  for (Sum &sum : sums) sum *= p.alpha;
  if (p.beta != 0) {
#pragma unroll
    for (int i = 0; i < BN / 2; i++) {
      const int row = lane / 4 + i / 2 % 2 * 8, col = i / 4 * 8 + lane % 4 * 2 + i % 2;
      if (row < rows && col < cols) sums[i] += p.beta * widen(corner[row * p.ldc + col]);
    }
  }
#pragma unroll
  for (int first = 0; first < BN; first += STRIP_COLS) {
    if (rows <= 0 || first >= cols) break;
    char *const strip = strips + turn++ % 2 * STRIP_BYTES;
    if (lane == 0) wait_for_stores<1>();
    __syncwarp();
#pragma unroll
    for (int i = 0; i < STRIP_COLS / 2; i += 2) {
      Vector<Out, 2> pair;
      narrow_pair(pair, sums[first / 2 + i], sums[first / 2 + i + 1]);
      *reinterpret_cast<Vector<Out, 2> *>(in_strip(strip, lane / 4 + i / 2 % 2 * 8, i / 4 * 8 + lane % 4 * 2)) = pair;
    }
    fence_async();
    __syncwarp();
    if (p.has_map) {
      if (lane == 0) store_box(map, left + first, top, batch, __cvta_generic_to_shared(strip));
      continue;
    }
#pragma unroll 4
    for (int row = 0; row < rows; row++)
#pragma unroll
      for (int part = 0; part < STRIP_COLS; part += 32)
        if (first + part + lane < cols) corner[row * p.ldc + first + part + lane] = *in_strip(strip, row, part + lane);
  }
}

// A launch in clusters, even of one, takes longer to start.
#if CLUSTER > 1
#define CLUSTER_DIMS __cluster_dims__(CLUSTER, 1, 1)
#else
#define CLUSTER_DIMS
#endif

extern "C" __global__ void CLUSTER_DIMS __launch_bounds__(THREADS, 1)
    wgmma(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, const __grid_constant__ TensorMap c, const Gemm p) {
  // The swizzle repeats every 1024 bytes of the address.
  extern __shared__ __align__(1024) char shared[];
  Ring ring = {u32(__cvta_generic_to_shared(shared))};
  if (threadIdx.x < STAGES) {
    const Ring own = {ring.base, threadIdx.x};
    barrier_init(own.full(), 1);
    barrier_init(own.free(), 4 * CONSUMERS * CLUSTER);
    fence_async();
  }
  if (threadIdx.x == 32) prefetch(a), prefetch(b);
  if (threadIdx.x == 64 && p.has_map) prefetch(c);
  if constexpr (CLUSTER > 1) cluster_sync();
  else __syncthreads();

  // The shuffle tells the compiler that a warp has one value.
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0) - 4;
  if (warp < 0) {
    if constexpr (CONSUMERS == 2) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x == 0) produce(p, a, b, ring);
  } else {
    if constexpr (CONSUMERS == 2) asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    u32 turn = 0;
    for (Schedule tile(p); tile.advance();) {
      Sum sums[BN / 2];
      multiply(sums, tile.terms, warp / 4 * SLAB_BYTES, ring);
      store(sums, p, c, tile.result, tile.row + warp * STRIP_ROWS, tile.col, shared + RING_BYTES + warp * 2 * STRIP_BYTES, turn);
    }
    wait_for_stores<0>();
  }
  // A block's barriers must outlast its neighbours' arrivals at them.
  if constexpr (CLUSTER > 1) cluster_sync();
}
