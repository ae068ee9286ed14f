// The element types (f16, bf16, complex and so on), their conversions and their arithmetic. Needs no toolkit header.
#pragma once

#define QUOTE_(text) #text
#define QUOTE(text) QUOTE_(text)

using u32 = unsigned;
using u64 = unsigned long long;
using i8 = signed char;
using i32 = int;
using i64 = long long;
using f32 = float;
using f64 = double;

struct f16 {
  unsigned short bits;
};

struct bf16 {
  unsigned short bits;
};

struct e4m3 {
  unsigned char bits;
};

struct e5m2 {
  unsigned char bits;
};

template <class Real> struct alignas(2 * sizeof(Real)) Complex {
  Real re, im;
};
using cf32 = Complex<f32>;
using cf64 = Complex<f64>;

// N consecutive elements, aligned so that one vectorized load or store moves them all.
template <class T, int N> struct alignas(N * sizeof(T)) Vector {
  T at[N];
};

// Converts an element to the accumulator type.
template <class T> __device__ inline T widen(T x) { return x; }

__device__ inline i32 widen(i8 x) { return x; }

__device__ inline f32 widen(f16 x) {
  f32 wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
}

__device__ inline f32 widen(bf16 x) { return __uint_as_float(unsigned(x.bits) << 16); }

// Only tensor cores read 8-bit floats. These declarations give their accumulator type.
__device__ f32 widen(e4m3);
__device__ f32 widen(e5m2);

// Converts an accumulator to the output type, rounding to nearest.
template <class T> __device__ inline void narrow(T &to, T x) { to = x; }

// Keeps the lowest byte.
__device__ inline void narrow(i8 &to, i32 x) { to = x; }

__device__ inline void narrow(f16 &to, f32 x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(to.bits) : "f"(x)); }

__device__ inline void narrow(bf16 &to, f32 x) {
  // Rounds with integer arithmetic, since GPUs before sm_80 have no instruction that converts to bf16.
  const unsigned bits = __float_as_uint(x);
  to.bits = x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

template <class T> __device__ inline T conjugate_if(bool, T x) { return x; }

template <class Real> __device__ inline Complex<Real> conjugate_if(bool flip, Complex<Real> z) {
  return {z.re, flip ? -z.im : z.im};
}

template <class Real> __device__ inline void add_product(Real &sum, Real a, Real b) { sum = fma(a, b, sum); }

template <class Real> __device__ inline void add_product(Complex<Real> &sum, Complex<Real> a, Complex<Real> b) {
  sum.re = fma(-a.im, b.im, fma(a.re, b.re, sum.re));
  sum.im = fma(a.im, b.re, fma(a.re, b.im, sum.im));
}

template <class Real> __device__ inline void operator+=(Complex<Real> &sum, Complex<Real> z) {
  sum.re += z.re;
  sum.im += z.im;
}

template <class Real> __device__ inline Real times(Real alpha, Real x) { return alpha * x; }

template <class Real> __device__ inline Complex<Real> times(Real alpha, Complex<Real> z) {
  return {alpha * z.re, alpha * z.im};
}

// alpha x + beta y
template <class Real> __device__ inline Real axpby(Real alpha, Real x, Real beta, Real y) {
  return fma(alpha, x, beta * y);
}

__device__ inline i32 axpby(i32 alpha, i32 x, i32 beta, i32 y) { return alpha * x + beta * y; }

template <class Real> __device__ inline Complex<Real> axpby(Real alpha, Complex<Real> x, Real beta, Complex<Real> y) {
  return {axpby(alpha, x.re, beta, y.re), axpby(alpha, x.im, beta, y.im)};
}
