// The form of cp.async that costs no more at an edge than inside.
#pragma once

#include "cp_async.hpp"

namespace tilekit::detail {

/// Copies 16 bytes if it `reads`, and else writes zeros. A source size would cost ptxas five more
/// instructions than this predicate.
__device__ __forceinline__ void copy_async_or_zeros(uint4* shared, const void* global, bool reads) {
#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 800
  asm volatile(
      "{ .reg .pred p; setp.eq.u32 p, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, p; }" ::"r"(
          unsigned(__cvta_generic_to_shared(shared))),
      "l"(global), "r"(unsigned(reads))
      : "memory");
#else
  copy_async(shared, global, reads ? 16 : 0);
#endif
}

/// The same for one element of 4 or 8 bytes. Its neighbours stay in the first-level cache.
template <class T>
__device__ __forceinline__ void copy_element_or_zero(T* shared, const T* global, bool reads) {
#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 800
  asm volatile(
      "{ .reg .pred p; setp.eq.u32 p, %2, 0; cp.async.ca.shared.global [%0], [%1], %3, p; }" ::"r"(
          unsigned(__cvta_generic_to_shared(shared))),
      "l"(global), "r"(unsigned(reads)), "n"(sizeof(T))
      : "memory");
#elif defined(TILEKIT_DETAIL_CPU_CHECKED)
  cpu::cp_async(shared, global, reads ? sizeof(T) : 0, sizeof(T));
#else
  *shared = reads ? *global : T{};
#endif
}

}  // namespace tilekit::detail
