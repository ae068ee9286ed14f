// With WEIGHTS, the kernel's A is 4-bit weights. The consumers unpack them, and give them to wgmma in registers.
#pragma once
#include "sm90/wgmma/pipeline.cuh"

// A lane's words of one stage of weights. Its wgmma instructions are issued in at least two groups, so that one is
// unpacked while the registers of the other are in use.
struct StageOfA {
  static constexpr int GROUP_STEPS = SLICES == 1 ? 2 : 4, GROUPS = weights::STEPS / GROUP_STEPS;
  static constexpr int TOGETHER = weights::SCALES < 4 ? weights::SCALES : 4;
  Vector<u32, 4> codes[SLICES];
  Vector<u32, TOGETHER> scales[weights::SCALES / TOGETHER], zeros[weights::SCALES / TOGETHER] = {};

  template <class Words> __device__ static void load(Words &to, const u32 *from) { to = *reinterpret_cast<const Words *>(from); }

  __device__ StageOfA(const PipelineState &ring, int warp) {
    const u32 *const strip = static_cast<const u32 *>(__cvta_shared_to_generic(ring.a())) + warp * weights::STRIP_WORDS;
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int slice = 0; slice < SLICES; slice++) load(codes[slice], strip + weights::code_word(lane, 4 * slice));
#pragma unroll
    for (int i = 0; i < weights::SCALES; i += TOGETHER) {
      load(scales[i / TOGETHER], strip + weights::scale_word(lane, 0) + i);
      if (WEIGHTS == U4) load(zeros[i / TOGETHER], strip + weights::zero_word(lane, 0) + i);
    }
  }

  __device__ void start_group(Sum (&sums)[PIECE / 2], const PipelineState &ring, int group, bool adds) const {
    Vector<u32, 4> a[GROUP_STEPS];
#pragma unroll
    for (int i = 0; i < GROUP_STEPS; i++) {
      const int step = group * GROUP_STEPS + i, scale = step * weights::SCALES / weights::STEPS;
      a[i] = weights::unpack(codes[step / 4].at[step % 4], scales[scale / TOGETHER].at[scale % TOGETHER],
                             zeros[scale / TOGETHER].at[scale % TOGETHER]);
      // The empty statement keeps the compiler from unpacking between the wgmma instructions.
      asm volatile("" : "+r"(a[i].at[0]), "+r"(a[i].at[1]), "+r"(a[i].at[2]), "+r"(a[i].at[3]));
    }
    begin_group();
#pragma unroll
    for (int i = 0; i < GROUP_STEPS; i++) {
      const int step = group * GROUP_STEPS + i;
      start_step(sums, a[i], (ring.b_lines() + step / 4 * B_LINES).step<true>(step % 4), adds || i > 0);
    }
    end_group();
  }
};
