// The wgmma instruction: a warpgroup adds 64 x PIECE products, 32 bytes of terms deep, from shared memory.
//
// Macros: PIECE is 64, 128 or 256. INSTRUCTION is the depth and the types, as in k16.f32.bf16.bf16.
// WIDTH is the bytes of an input, and IS_INTEGER says whether the sums are. A_ALONG_TERMS and
// B_ALONG_TERMS may be 0 only for 16-bit inputs.
#pragma once
#include "common/hopper.cuh"

#define QUOTE_(text) #text
#define QUOTE(text) QUOTE_(text)

#if IS_INTEGER
using Sum = int;
#define SUM(i) "+r"(sums[i])
#define MODIFIERS ""
#elif WIDTH == 2
using Sum = float;
#define SUM(i) "+f"(sums[i])
#define MODIFIERS ", 1, 1, 1 - " QUOTE(A_ALONG_TERMS) ", 1 - " QUOTE(B_ALONG_TERMS)
#else
using Sum = float;
#define SUM(i) "+f"(sums[i])
#define MODIFIERS ", 1, 1"
#endif

#define SUMS_8(i) SUM(i), SUM(i + 1), SUM(i + 2), SUM(i + 3), SUM(i + 4), SUM(i + 5), SUM(i + 6), SUM(i + 7)
#define SUMS_32(i) SUMS_8(i), SUMS_8(i + 8), SUMS_8(i + 16), SUMS_8(i + 24)
#define NAMES_32 \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_64 NAMES_32 ", " \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
  "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define NAMES_128 NAMES_64 ", " \
  "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, " \
  "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, " \
  "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, " \
  "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"

#if PIECE == 64
#define SUMS SUMS_32(0)
#define OPERANDS "{" NAMES_32 "}, %32, %33"
#define ADDS "%34"
#elif PIECE == 128
#define SUMS SUMS_32(0), SUMS_32(32)
#define OPERANDS "{" NAMES_64 "}, %64, %65"
#define ADDS "%66"
#else
#define SUMS SUMS_32(0), SUMS_32(32), SUMS_32(64), SUMS_32(96)
#define OPERANDS "{" NAMES_128 "}, %128, %129"
#define ADDS "%130"
#endif

// Operands lie in slabs of 64 lines of 128 bytes, swizzled. A slab is 64 vectors, 128 bytes of terms deep.
constexpr int LINE_BYTES = 128, SLAB_VECTORS = 64, SLAB_BYTES = SLAB_VECTORS * LINE_BYTES;
constexpr int STEPS = LINE_BYTES / 32;

// Describes step `step` of the slabs from `address` on. Groups of eight lines are 1024 bytes apart.
template <bool ALONG_TERMS> __device__ inline u64 describe(u32 address, int step) {
  constexpr u64 SWIZZLE_128 = 1ull << 62, GROUPS = u64(1024 >> 4) << 32, SLABS = u64(SLAB_BYTES >> 4) << 16;
  return SWIZZLE_128 | GROUPS | SLABS | ((address & 0x3ffff) >> 4) + (step * (ALONG_TERMS ? 32 : 16 * LINE_BYTES) >> 4);
}

// Starts the products of a slab of A and PIECE vectors of B, added to `sums` or in their place.
__device__ inline void multiply_slabs(Sum (&sums)[PIECE / 2], u32 a, u32 b, bool adds) {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (int step = 0; step < STEPS; step++)
    asm volatile("{.reg .pred p; setp.ne.b32 p, " ADDS ", 0;\n"
                 "wgmma.mma_async.sync.aligned.m64n" QUOTE(PIECE) QUOTE(INSTRUCTION) " " OPERANDS ", p" MODIFIERS ";}"
                 : SUMS
                 : "l"(describe<A_ALONG_TERMS>(a, step)), "l"(describe<B_ALONG_TERMS>(b, step)), "r"(int(adds || step > 0)));
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for all but the last PENDING calls of multiply_slabs.
template <int PENDING> __device__ inline void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// Waits for them all, and keeps the compiler from reading `sums` any sooner.
__device__ inline void finish_products(Sum (&sums)[PIECE / 2]) {
  asm volatile("wgmma.wait_group.sync.aligned 0;" : SUMS::"memory");
}
