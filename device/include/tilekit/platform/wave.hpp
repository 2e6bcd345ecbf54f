// Lanes of a warp or wave, at either width.
#pragma once

#include "traits.hpp"

namespace tilekit {
namespace detail {

#ifdef TILEKIT_PLATFORM_CPU
inline constexpr bool shuffles_any_size = true;
#else
inline constexpr bool shuffles_any_size = false;
#endif

}  // namespace detail

/// One bit for each lane: what `__ballot_sync` returns.
using LaneMask = detail::conditional_t<wave_size == 64, unsigned long long, unsigned>;

/// This thread's place in its wave, whatever the shape of the block.
__device__ __forceinline__ int lane_id() {
#if defined(TILEKIT_PLATFORM_CUDA)
  int lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  __builtin_assume(lane >= 0 && lane < wave_size);
  return lane;
#elif defined(TILEKIT_PLATFORM_HIP)
  return detail::hip::lane();
#else
  return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % wave_size;
#endif
}

}  // namespace tilekit
