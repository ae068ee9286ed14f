// The `Gemm` argument and the tile scheduler of the kernels that launch one block per tile of C. C is always row-major
// here: the host restates a column-major product as its transpose.
//
// Words that all the kernels use:
// - A vector is a row of op(A) or a column of op(B).
// - A term is one of a vector's k elements.
// - A line is a row or column that is contiguous in memory. An operand is K-major if its lines are its vectors, and
//   MN-major otherwise.
//
// Macros: INPUT and OUTPUT are the element types. A block computes a BM x BN tile of C. EPILOGUE is the type of the
// kernel's epilogue, and EPILOGUE_HEADER is the header that defines the type.
#pragma once
#include "common/dependent_launch.cuh"
#include "common/elements.cuh"
#include "common/tile_scheduler.cuh"
#include QUOTE(EPILOGUE_HEADER)

using Epilogue = EPILOGUE;
using In = INPUT;
using Out = OUTPUT;
using Sum = decltype(widen(In{}));

// One operand: the rows of op(A) or the columns of op(B). The steps are strides, in elements.
struct Factor {
  const In *data;
  i64 vector_step, term_step, batch_step;
  i64 conjugated;

  __device__ const In *address(i64 batch, i64 vector, i64 term) const {
    return data + batch * batch_step + vector * vector_step + term * term_step;
  }

  __device__ Sum value(In stored) const { return conjugate_if(conjugated, widen(stored)); }
};

// Mirrored by src/backend/builtin/grid_launch.rs.
struct Gemm {
  Factor a, b;
  Out *c;
  i64 ldc, m, n, k, batch;
  i64 k_per_split;
  // The number of this launch's first block. The grid is one-dimensional, and a product that needs more blocks than a
  // grid can hold takes several launches.
  i64 first_block;

  __device__ Out *address(i64 matrix, i64 row, i64 col) const { return c + (matrix * m + row) * ldc + col; }
};

// A block's tile of C, and its range of k. `result` is the index of the output matrix. It equals `batch`, except with
// split-K, where each range of k writes its own batch of partial sums.
struct Tile {
  i64 batch, row, col, result, first_term, terms;
};

// Whether the block should return without doing anything. Call this only after wait_for_previous_launch().
__device__ inline bool is_skipped(const Gemm &p, const Tile &tile, const Epilogue &epilogue) {
  const i64 down = (p.m + BM - 1) / BM, across = (p.n + BN - 1) / BN;
  return epilogue.is_skipped() || epilogue.skips_tile((tile.batch * down + tile.row / BM) * across + tile.col / BN);
}

// The non-persistent tile scheduler: each block computes one tile.
template <class Order, bool MAY_SPLIT_K> struct GridScheduler {
  __device__ static Tile tile(const Gemm &p) {
    const TileIndex<i64> at = Order::locate(p.first_block + blockIdx.x, (p.m + BM - 1) / BM, (p.n + BN - 1) / BN);
    const i64 batch = MAY_SPLIT_K ? at.matrix % p.batch : at.matrix;
    const i64 first_term = MAY_SPLIT_K ? at.matrix / p.batch * p.k_per_split : 0;
    return {batch, at.row * BM, at.col * BN, at.matrix, first_term, min(p.k_per_split, p.k - first_term)};
  }
};
