// The argument that the project's kernels share. C is always row-major here: the host restates a
// column-major product as its transpose.
//
// Macros: INPUT and OUTPUT are the element types, REAL that of alpha and beta. A block has BM x BN of C.
#pragma once
#include "common/elements.cuh"

using In = INPUT;
using Out = OUTPUT;
using Real = REAL;
using Sum = decltype(widen(In{}));

// The rows of op(A) or the columns of op(B): vectors of k terms. Steps are in elements.
struct Factor {
  const In *data;
  i64 vector_step, term_step, batch_step;
  i64 conjugated;

  __device__ const In *address(i64 batch, i64 vector, i64 term) const {
    return data + batch * batch_step + vector * vector_step + term * term_step;
  }

  __device__ Sum value(In stored) const { return conjugate_if(conjugated, widen(stored)); }
};

// Where a block's tile of C begins.
struct Corner {
  i64 batch, row, col;
};

// Mirrors `Arguments` in src/backend/tiled_launch.rs.
struct Gemm {
  Factor a, b;
  Out *c;
  i64 ldc, m, n, k;
  // Blocks are numbered along one axis, and a product with more than a grid holds takes several launches.
  i64 first_block;
  Real alpha, beta;

  __device__ Corner corner() const {
    const i64 block = first_block + blockIdx.x, across = (n + BN - 1) / BN, down = (m + BM - 1) / BM;
    return {block / across / down, block / across % down * BM, block % across * BN};
  }

  __device__ Out *address(i64 batch, i64 row, i64 col) const { return c + (batch * m + row) * ldc + col; }

  // Writes N neighbours of C. With beta 0 their old values are not read: they may be NaN.
  template <int N> __device__ void store(Out *at, const Sum *sums) const {
    Vector<Out, N> &target = *reinterpret_cast<Vector<Out, N> *>(at);
    Vector<Out, N> values = {};
    if (beta != 0) values = target;
#pragma unroll
    for (int i = 0; i < N; i++) narrow(values.at[i], blend(alpha, sums[i], beta, widen(values.at[i])));
    target = values;
  }
};
