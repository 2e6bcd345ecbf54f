// The `__global__` function around a functor.
#pragma once

namespace tilekit::detail {

template <class Functor, class Args>
__device__ __forceinline__ auto read_ahead(int, const Args& args)
    -> decltype(Functor{}.read_ahead(args)) {
  Functor{}.read_ahead(args);
}
template <class Functor, class Args>
__device__ __forceinline__ void read_ahead(long, const Args&) {}

/// Waits until the kernel before this one has finished and its writes are visible, and lets the
/// next one start loading. Always true, but no compiler can know that.
///
/// Read-only loads (`__ldg`, `const __restrict__`) may be moved across any barrier, the wait
/// included. They cannot be moved above a branch that decides whether they happen at all, and the
/// branch cannot be taken before the clock is read, which stays in order with the wait.
template <class Functor, class Args>
__device__ __forceinline__ bool wait_for_predecessor(const Args& args) {
#if __CUDA_ARCH__ >= 900
  // A miss in the cache of constants costs as much as a short kernel, so the first arguments are
  // fetched during the wait. Their use is one that is harmless whichever way it goes.
  unsigned mixed = 0;
  if constexpr (alignof(Args) >= sizeof(unsigned)) {
#pragma unroll
    for (unsigned word = 0; word < sizeof(Args) / 4 && word < 32; word += 16) {
      mixed ^= reinterpret_cast<const unsigned*>(&args)[word];
    }
    mixed += reinterpret_cast<const unsigned*>(&args)[sizeof(Args) / 4 - 1];
  }
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %0, 0x9e3779b9; @p griddepcontrol.launch_dependents; }" ::"r"(
          mixed));
  read_ahead<Functor>(0, args);
  asm volatile("griddepcontrol.wait;" ::: "memory");
  unsigned long long cycles;
  asm volatile("mov.u64 %0, %%clock64;" : "=l"(cycles)::"memory");
  return cycles >> 32 != 0xffffffffu;  // The counter gets there after centuries.
#else
  return true;
#endif
}

}  // namespace tilekit::detail

#define TILEKIT_DETAIL_ENTRY(symbol, max_threads, min_blocks, Functor, Args)     \
  extern "C" __global__ void __launch_bounds__(max_threads, min_blocks)          \
      symbol(const __grid_constant__ Args args) {                                \
    if (::tilekit::detail::wait_for_predecessor<Functor>(args)) Functor{}(args); \
  }
