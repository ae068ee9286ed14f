// How the launches of one product follow each other.
#pragma once

// From sm_90 on, a launch may start before the one ahead of it has ended. Every kernel calls this
// before it writes global memory, or reads what the product has written: it waits for that end, and
// lets the next launch start in turn.
__device__ inline void await_earlier_launch() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\ngriddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// A word by which an earlier launch may call this one off, or null.
struct Veto {
  const int *word;

  __device__ bool is_cast() const { return word && *word; }
};
