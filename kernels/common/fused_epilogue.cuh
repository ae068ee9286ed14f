// The epilogue of the products of models: scales for whole rows, columns or matrices, a bias and an activation.
//
// Macros:
// - SCALE_A, SCALE_B, BIAS: the `Extent` of each of these tensors.
// - BIAS_TYPE: the type of C, even in a kernel that does not write C.
// - INDEX: an integer type that holds any row or column of a tile.
// - ACTIVATION: one of `Activation`.
#pragma once
#include "common/elements.cuh"

enum Activation { NO_ACTIVATION, RELU, GELU, SILU, GELU_ERF };

// What one value of a tensor applies to, in the row-major C that the kernels compute.
enum Extent { ABSENT, PER_MATRIX, PER_ROW, PER_COL };

// A tensor that is broadcast over C. Mirrored by src/backend/builtin/epilogue.rs.
template <class T, Extent EXTENT> struct Broadcast {
  const T *data;
  i64 matrix_step, count;

  // A position beyond the edge of C gets the last value. Without a branch, the compiler can share a load among rows.
  __device__ const T *address(Position at) const {
    const INDEX index = EXTENT == PER_ROW ? at.row : at.col;
    const T *own = data + at.batch * matrix_step;
    // The empty statement keeps the compiler from adding the matrix's offset to each index anew.
    asm("" : "+l"(own));
    __builtin_assume(__isGlobal(own));
    return own + (EXTENT == PER_MATRIX ? 0 : min(index, INDEX(count - 1)));
  }

  __device__ Real operator[](Position at) const { return widen(*address(at)); }

  __device__ void prefetch(Position at) const {
    if (EXTENT != ABSENT) asm volatile("prefetch.global.L1 [%0];" ::"l"(address(at)));
  }
};

using ScaleA = Broadcast<f32, SCALE_A>;
using ScaleB = Broadcast<f32, SCALE_B>;
using Bias = Broadcast<BIAS_TYPE, BIAS>;

// Returns x times the logistic function of 2 z. `tanh.approx` has about as many digits as a 16-bit C.
template <class T> __device__ inline T gated(T x, T z) {
  if constexpr (sizeof(BIAS_TYPE) == 2 && __CUDA_ARCH__ >= 750) {
    asm("tanh.approx.f32 %0, %0;" : "+f"(z));
    return fmaf(0.5f * x, z, 0.5f * x);
  } else if constexpr (sizeof(T) == 4) {
    return __fdividef(x, 1 + __expf(-2 * z));
  } else {
    return x / (1 + exp(-2 * z));
  }
}

template <class T> __device__ inline T activate(T x) {
  constexpr f64 ROOT_OF_2_OVER_PI = 0.7978845608028654, ROOT_OF_HALF = 0.7071067811865476;
  if constexpr (ACTIVATION == RELU) return x < 0 ? 0 : x;
  else if constexpr (ACTIVATION == GELU) return gated(x, x * fma(x * x, T(0.044715 * ROOT_OF_2_OVER_PI), T(ROOT_OF_2_OVER_PI)));
  else if constexpr (ACTIVATION == SILU) return gated(x, T(0.5) * x);
  else if constexpr (ACTIVATION == GELU_ERF) return T(0.5) * x * (1 + erf(T(ROOT_OF_HALF) * x));
  else return x;
}

// C = activation(Base's epilogue of the scaled sum + bias). With groups, a position's `batch` is its group.
template <class Base> struct Fused : Base {
  ScaleA scale_a;
  ScaleB scale_b;
  Bias bias;

  __device__ void prefetch(Position at) const { scale_a.prefetch(at), scale_b.prefetch(at), bias.prefetch(at); }

  template <class Sum> __device__ Real apply(Position at, Sum sum) const {
    return finish(at, factor(at) * Real(sum));
  }

  template <class Sum> __device__ Real apply(Position at, Sum sum, Real old) const {
    return finish(at, axpby(factor(at), Real(sum), this->beta, old));
  }

private:
  __device__ Real factor(Position at) const {
    Real all = this->alpha;
    if constexpr (SCALE_A != ABSENT) all *= scale_a[at];
    if constexpr (SCALE_B != ABSENT) all *= scale_b[at];
    return all;
  }

  __device__ Real finish(Position at, Real x) const {
    if constexpr (BIAS != ABSENT) x += bias[at];
    return activate(x);
  }
};
