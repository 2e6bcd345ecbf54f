// The `__global__` function around a functor.
#pragma once

namespace tilekit::detail {

/// Waits until the kernel before this one has finished and its writes are visible, and lets the
/// next one start loading. Always true, but no compiler can know that.
///
/// Read-only loads (`__ldg`, `const __restrict__`) may be moved across any barrier, the wait
/// included. They cannot be moved above a branch that decides whether they happen at all, and the
/// branch cannot be taken before the clock is read, which stays in order with the wait.
__device__ __forceinline__ bool wait_for_predecessor() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
  unsigned long long cycles;
  asm volatile("mov.u64 %0, %%clock64;" : "=l"(cycles)::"memory");
  return cycles >> 32 != 0xffffffffu;  // The counter gets there after centuries.
#else
  return true;
#endif
}

}  // namespace tilekit::detail

#define TILEKIT_ENTRY(symbol, max_threads, min_blocks, Functor, Args)   \
  extern "C" __global__ void __launch_bounds__(max_threads, min_blocks) \
      symbol(const __grid_constant__ Args args) {                       \
    if (::tilekit::detail::wait_for_predecessor()) Functor{}(args);     \
  }
