// The producer warpgroup, which fills the ring buffer.
//
// One thread usually loads both operands with TMA. But TMA takes about three times as long for a line that it has to
// fill up with zeros. So the box at the edge of a matrix has a descriptor of its own, and the host can have an operand
// with a short k copied with cp.async, by all the threads of the warpgroup.
#pragma once
#include "sm90/wgmma/pipeline.cuh"

// The TMA descriptors of an operand. The box of `edge` ends where the matrix does.
struct TensorMaps {
  const TensorMap &whole, &edge;
};

// The TMA loads of one stage of an operand. Each of BLOCKS blocks loads its share, and multicasts it to all of them. A
// K-major share is a single box. An MN-major slab takes boxes that are 128 bytes wide and BK lines high. Vectors beyond
// the matrix are not loaded, since they only go into sums that are not stored.
template <bool K_MAJOR, int LINES, int BLOCKS> struct Boxes {
  static constexpr int BOX_LINES = K_MAJOR ? LINES / BLOCKS : BK, COUNT = LINES / BOX_LINES;
  const Operand &operand;
  // The tile's first vector.
  int vector;

  // The number of vectors from the start of a box to the end of the matrix.
  __device__ int left(int box) const { return operand.vectors - vector - box * BOX_LINES; }

  // The bytes that each block receives.
  __device__ u32 bytes() const {
    u32 sum = 0;
#pragma unroll
    for (int box = 0; box < COUNT; box++)
      if (left(box) > 0) sum += left(box) == operand.edge_vectors ? operand.edge_bytes : BOX_LINES * LINE_BYTES;
    return sum;
  }

  __device__ void load(u32 to, TensorMaps maps, int batch, int term, u32 barrier) const {
#pragma unroll
    for (int share = 0; share < COUNT; share += BLOCKS) {
      const int box = share + (BLOCKS > 1 ? multicast_rank() : 0), first = box * BOX_LINES;
      const int x = K_MAJOR ? term : vector + first, y = K_MAJOR ? vector + first : term;
      const TensorMap &map = left(box) == operand.edge_vectors ? maps.edge : maps.whole;
      if (box < COUNT && left(box) > 0) load_box<BLOCKS>(to + first * LINE_BYTES, map, x, y, batch, barrier);
    }
  }
};

// The same for packed weights, of which a stage is contiguous.
struct WeightStages {
  const Operand &operand;
  int vector;

  __device__ u32 bytes() const { return vector < operand.vectors ? WEIGHT_BYTES : 0; }

  // For these, `line_bytes` leads from one tile to the next.
  __device__ void load(u32 to, TensorMaps, int batch, int term, u32 barrier) const {
    const i64 tile = i64(batch) * ((operand.vectors - 1) / BM + 1) + vector / BM;
    const char *const from = operand.data + tile * operand.line_bytes + i64(term / BK) * WEIGHT_BYTES;
    if (bytes() > 0) load_bytes(to, from, WEIGHT_BYTES, barrier);
  }
};

#ifdef WEIGHTS
using LoadsOfA = WeightStages;
#else
using LoadsOfA = Boxes<A_K_MAJOR, A_LINES, 1>;
#endif

// Copies 16 bytes, of which those after the first `elements` become zeros.
__device__ inline void copy_chunk(u32 to, const char *from, int elements) {
  const u32 bytes = min(max(elements, 0), 16 / TERM_BYTES) * TERM_BYTES;
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes) : "memory");
}

// Copies one stage of an operand with cp.async, into the layout that TMA would give it. Terms beyond k become zeros.
// Vectors beyond the matrix or the tile are left as they were, since they only go into sums that are not stored. If the
// loops were unrolled whole, their addresses would not fit in the producer's registers.
template <bool K_MAJOR, int VECTORS>
__device__ void copy_operand(u32 to, const Operand &operand, int k, int batch, int vector, int term) {
  constexpr int AT_ONCE = 128 / 8;
  const int chunk = threadIdx.x % 8, line = threadIdx.x / 8, end = min(operand.vectors, vector + VECTORS);
  int x = (K_MAJOR ? term : vector) + chunk * (16 / TERM_BYTES), y = (K_MAJOR ? vector : term) + line;
  const i64 step = AT_ONCE * operand.line_bytes, first_line = i64(batch) * (K_MAJOR ? operand.vectors : k) + y;
  const char *from = operand.data + first_line * operand.line_bytes + i64(x) * TERM_BYTES;
  to += line * LINE_BYTES + (chunk ^ line % 8) * 16;
  if constexpr (K_MAJOR) {
#pragma unroll 2
    for (; y < end; y += AT_ONCE, from += step, to += AT_ONCE * LINE_BYTES) copy_chunk(to, from, k - x);
  } else {
#pragma unroll 1
    for (; x < end; x += SLAB_VECTORS, from += LINE_BYTES, to += SLAB_BYTES)
#pragma unroll
      for (int i = 0; i < BK / AT_ONCE; i++)
        copy_chunk(to + i * AT_ONCE * LINE_BYTES, from + i * step, y + i * AT_ONCE < k ? end - x : 0);
  }
}

// Starts to fetch the descriptors that an operand's loads will use.
__device__ inline void prefetch(TensorMaps maps, const Operand &operand) {
  if (operand.vectors > operand.edge_vectors) prefetch(maps.whole);
  if (operand.edge_vectors > 0) prefetch(maps.edge);
}

// Loads the scheduler's current tile and all later ones. With USES_CP_ASYNC, every thread of the warpgroup calls this.
// Otherwise only one does.
__device__ void produce(PersistentScheduler &tile, TensorMaps a_maps, TensorMaps b_maps, PipelineState ring) {
  const Gemm &p = tile.p;
  do {
    const LoadsOfA a = {p.a, tile.row};
    const Boxes<B_K_MAJOR, B_LINES, CLUSTER> b = {p.b, tile.col};
    const u32 tma_bytes = (A_CP_ASYNC ? 0 : a.bytes()) + (B_CP_ASYNC ? 0 : SLICES * b.bytes());
#pragma unroll 1
    for (int stage = 0; stage < tile.stages; stage++, ring.advance()) {
      const int term = tile.first_term + stage * BK;
      barrier_wait(ring.free(), ring.parity ^ 1);
      if (USES_TMA && (!USES_CP_ASYNC || threadIdx.x == 0)) {
        barrier_expect(ring.full(), tma_bytes);
        if (!A_CP_ASYNC) a.load(ring.a(), a_maps, tile.matrix(SIDE_A), term, ring.full());
#pragma unroll
        for (int slice = 0; slice < SLICES && !B_CP_ASYNC; slice++)
          b.load(ring.b() + slice * B_LINES * LINE_BYTES, b_maps, tile.matrix(SIDE_B), term + slice * LINE_TERMS, ring.full());
      }
      if (A_CP_ASYNC) copy_operand<A_K_MAJOR, BM>(ring.a(), p.a, p.k, tile.batch, tile.row, term);
      if (B_CP_ASYNC) copy_operand<B_K_MAJOR, BN>(ring.b(), p.b, p.k, tile.batch, tile.col, term);
      if (USES_CP_ASYNC) barrier_arrive_after_copies(ring.full());
    }
  } while (tile.advance());
  // The block must not exit while another block of its cluster has yet to arrive at its mbarriers.
  if constexpr (CLUSTER > 1)
    for (int stage = 0; stage < STAGES; stage++, ring.advance()) barrier_wait(ring.free(), ring.parity ^ 1);
  if (USES_CP_ASYNC) asm volatile("cp.async.wait_all;" ::: "memory");
}
