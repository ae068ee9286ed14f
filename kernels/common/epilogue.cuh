// The epilogue: how a kernel's accumulators become elements of C. Each kernel takes an epilogue object as its last
// parameter, and the host chooses the type. A new epilogue derives from LinearEpilogue and redefines the member
// functions that it changes. One that changes `apply` must redefine `preloaded` too.
//
// Macros: REAL is the type of alpha and beta. With ACTIVATION, fused_epilogue.cuh is included.
#pragma once
#include "common/elements.cuh"

using Real = REAL;

// An element of C, in the row-major C that the kernels compute.
struct Position {
  i64 batch, row, col;
};

// The position of a fragment of C. `corner` points to the fragment's first element, which is at `row` and `col` of
// matrix number `batch`. The matrix is m x n, and the fragment may extend past its edge.
template <class Out> struct OutputFragment {
  const Out *corner;
  i64 ldc, m, n, batch, row, col;
};

// C = alpha * sum + beta * C. Mirrored by src/backend/builtin/epilogue.rs.
struct LinearEpilogue {
  Real alpha, beta;

  // Whether the kernel should return without doing anything. Call this only after wait_for_previous_launch().
  __device__ bool is_skipped() const { return false; }

  // The same for one block of a kernel that has a block for each tile. The tiles count row by row through the batch.
  __device__ bool skips_tile(i64) const { return false; }

  // A hook that the tensor-core kernels call on a warp's finished accumulators, before `apply`. The warp holds 16 rows
  // and 8 * PIECES columns, as pieces of 16 x 8. In each piece, a lane has two adjacent elements of row lane / 4,
  // followed by two of row lane / 4 + 8.
  template <int PIECES, class Sum, class Out>
  __device__ void prepare_fragments(Sum *, const OutputFragment<Out> &) const {}

  // The same hook for the split-K reduction, where the lanes of a warp hold 32 consecutive elements of a row. The
  // patch's corner is the calling lane's own element.
  template <class Sum, class Out> __device__ void prepare_element(Sum &, const OutputFragment<Out> &) const {}

  // An epilogue with the same `apply` for a warp's part of C, in which positions count from `corner`. It has loaded what
  // it needs besides C, so a kernel can hide that behind its main loop.
  template <int ROWS, int COLS> __device__ LinearEpilogue preloaded(Position) const { return *this; }

  // With beta 0 the old values of C must not be read, since they may be NaN.
  __device__ bool reads_c() const { return beta != 0; }

  // The new value of an element of C. The overload with `old` must be used when reads_c() is true.
  // A kernel may also call them for positions beyond the edges of C, and discard the value.
  template <class Sum> __device__ Sum apply(Position, Sum sum) const { return times(alpha, sum); }
  template <class Sum> __device__ Sum apply(Position, Sum sum, Sum old) const { return axpby(alpha, sum, beta, old); }
};

// For alternative kernels that are all launched, although only one is to run. An earlier launch chooses on the device,
// and sets the skip flag of each of the other kernels.
struct SkippableEpilogue : LinearEpilogue {
  const int *skip_flag;

  __device__ bool is_skipped() const { return *skip_flag; }
};

// Whether `apply` does nothing but scale, so that a kernel may skip it where alpha is 1 and beta is 0. A derived
// epilogue does not inherit this.
template <class Epilogue> constexpr bool ONLY_SCALES = false;
template <> constexpr bool ONLY_SCALES<LinearEpilogue> = true;
template <> constexpr bool ONLY_SCALES<SkippableEpilogue> = true;

#ifdef ACTIVATION
#include "common/fused_epilogue.cuh"
#endif

// Applies an epilogue to N consecutive elements in a row of C, and writes them with one vectorized store.
template <int N, class Epilogue, class Out, class Sum>
__device__ void store_elements(const Epilogue &epilogue, Out *at, Position first, const Sum *sums) {
  Vector<Out, N> &target = *reinterpret_cast<Vector<Out, N> *>(at);
  Vector<Out, N> values = {};
  if (epilogue.reads_c()) values = target;
#pragma unroll
  for (int i = 0; i < N; i++)
    narrow(values.at[i], epilogue.apply({first.batch, first.row, first.col + i}, sums[i], widen(values.at[i])));
  target = values;
}
