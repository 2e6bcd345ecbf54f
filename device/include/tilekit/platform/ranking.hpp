// The steps of ranking keys in a wave that compilers make too much of.
#pragma once

#include "wave.hpp"

namespace tilekit {

/// The lanes whose value agrees with this one's in `bit`, which is one bit. Every lane calls it.
__device__ __forceinline__ LaneMask match_bit(unsigned value, unsigned bit) {
#ifdef TILEKIT_PLATFORM_CUDA
  // From C++, nvcc tests the bit twice, in seven instructions.
  LaneMask same;
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, 0xffffffff;"
      " @!p not.b32 %0, %0; }"
      : "=r"(same)
      : "r"(value & bit));
  return same;
#else
  const LaneMask set = __ballot_sync(0xffffffffu, value & bit);
  return value & bit ? set : ~set;
#endif
}

/// The value, worked out here. Else its parts may each hold a register until it is used.
__device__ __forceinline__ unsigned settled(unsigned value) {
#if defined(TILEKIT_PLATFORM_CUDA)
  asm volatile("" : "+r"(value));
#elif defined(TILEKIT_PLATFORM_HIP)
  asm volatile("" : "+v"(value));
#endif
  return value;
}

}  // namespace tilekit
