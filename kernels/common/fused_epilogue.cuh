// The epilogue of the products of models: scales for whole rows, columns or matrices, a bias and an activation.
//
// Macros:
// - SCALE_A, SCALE_B, BIAS: the `Extent` of each of these tensors.
// - BIAS_TYPE: the type of C, even in a kernel that does not write C.
// - ACTIVATION: one of `Activation`.
#pragma once
#include "common/elements.cuh"

enum Activation { NO_ACTIVATION, RELU, GELU, SILU, GELU_ERF };

// What one value of a tensor applies to, in the row-major C that the kernels compute.
enum Extent { ABSENT, PER_MATRIX, PER_ROW, PER_COL };

// The values of a `Broadcast` for a part of C, spread over the registers of a warp. All lanes must read them together.
template <class T, Extent EXTENT, int COUNT> struct WarpValues {
  static constexpr bool IS_PRESENT = EXTENT != ABSENT;
  T values[(COUNT + 31) / 32];

  // The position counts from the corner of that part.
  __device__ Real operator[](Position at) const {
    const u32 index = EXTENT == PER_ROW ? at.row : at.col;
    u32 bits = __builtin_bit_cast(u32, widen(values[COUNT > 32 ? index / 32 : 0]));
    // Unlike the intrinsic, this lets the compiler share a shuffle among the elements that need the same value.
    if constexpr (EXTENT != PER_MATRIX) asm("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+r"(bits) : "r"(index % 32));
    return __builtin_bit_cast(decltype(widen(T{})), bits);
  }
};

// A tensor that is broadcast over C. Mirrored by src/backend/builtin/fused_epilogue.rs.
template <class T, Extent EXTENT> struct Broadcast {
  static constexpr bool IS_PRESENT = EXTENT != ABSENT;
  const T *data;
  i64 matrix_step, count;

  // A position beyond the edge of C gets the last value.
  __device__ T stored(Position at) const {
    const i64 index = EXTENT == PER_MATRIX ? 0 : min(EXTENT == PER_ROW ? at.row : at.col, count - 1);
    return data[at.batch * matrix_step + index];
  }

  __device__ Real operator[](Position at) const { return widen(stored(at)); }

  template <int ROWS, int COLS> __device__ auto preloaded(Position corner) const {
    WarpValues<T, EXTENT, EXTENT == PER_ROW ? ROWS : EXTENT == PER_COL ? COLS : 1> all = {};
    int step = threadIdx.x % 32;
#pragma unroll
    for (T &value : all.values) {
      if constexpr (IS_PRESENT) value = stored({corner.batch, corner.row + step, corner.col + step});
      step += 32;
    }
    return all;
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
  [[maybe_unused]] constexpr f64 ROOT_OF_2_OVER_PI = 0.7978845608028654, ROOT_OF_HALF = 0.7071067811865476;
  if constexpr (ACTIVATION == RELU) return x < 0 ? 0 : x;
  else if constexpr (ACTIVATION == GELU) return gated(x, x * fma(x * x, T(0.044715 * ROOT_OF_2_OVER_PI), T(ROOT_OF_2_OVER_PI)));
  else if constexpr (ACTIVATION == SILU) return gated(x, T(0.5) * x);
  else if constexpr (ACTIVATION == GELU_ERF) return T(0.5) * x * (1 + erf(T(ROOT_OF_HALF) * x));
  else return x;
}

// C = activation(Base's epilogue of the scaled sum + bias). With groups, a position's `batch` is its group.
template <class Base, class OfA = ScaleA, class OfB = ScaleB, class OfBias = Bias> struct Fused : Base {
  OfA scale_a;
  OfB scale_b;
  OfBias bias;

  template <int ROWS, int COLS> __device__ auto preloaded(Position corner) const {
    auto a = scale_a.template preloaded<ROWS, COLS>(corner);
    auto b = scale_b.template preloaded<ROWS, COLS>(corner);
    auto addend = bias.template preloaded<ROWS, COLS>(corner);
    return Fused<LinearEpilogue, decltype(a), decltype(b), decltype(addend)>{{this->alpha, this->beta}, a, b, addend};
  }

  template <class Sum> __device__ Real apply(Position at, Sum sum) const { return finish(at, factor(at) * Real(sum)); }

  template <class Sum> __device__ Real apply(Position at, Sum sum, Real old) const {
    return finish(at, axpby(factor(at), Real(sum), this->beta, old));
  }

private:
  __device__ Real factor(Position at) const {
    Real all = this->alpha;
    if constexpr (OfA::IS_PRESENT) all *= scale_a[at];
    if constexpr (OfB::IS_PRESENT) all *= scale_b[at];
    return all;
  }

  __device__ Real finish(Position at, Real x) const {
    if constexpr (OfBias::IS_PRESENT) x += bias[at];
    return activate(x);
  }
};
