// The form of cp.async that costs no more at an edge than inside.
#pragma once

#include "async_copy.hpp"

namespace tilekit::detail {

/// If it is `wanted`, copies 16 bytes if it `reads`, and else writes zeros. A source size would
/// cost ptxas five more instructions than these predicates, and an `if` a branch.
__device__ __forceinline__ void copy_async_or_zeros(uint4* shared, const void* global, bool reads,
                                                    bool wanted) {
#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 800
  asm volatile(
      "{ .reg .pred p, q; setp.eq.u32 p, %2, 0; setp.ne.u32 q, %3, 0;"
      "@q cp.async.cg.shared.global [%0], [%1], 16, p; }" ::"r"(
          unsigned(__cvta_generic_to_shared(shared))),
      "l"(global), "r"(unsigned(reads)), "r"(unsigned(wanted))
      : "memory");
#else
  if (wanted) copy_async(shared, global, reads ? 16 : 0);
#endif
}

}  // namespace tilekit::detail
