// The steps of ranking keys in a wave that compilers make too much of.
#pragma once

#include "wave.hpp"

namespace tilekit {

/// The lanes whose value agrees with this one's in `bit`, which is one bit. Every lane calls it.
__device__ __forceinline__ LaneMask match_bit(unsigned value, unsigned bit) {
#ifdef TILEKIT_PLATFORM_CUDA
  // From C++, nvcc tests the bit twice. Ranking fills the integer unit, so the complement is a
  // multiply-add, by a -1 that no compiler knows.
  LaneMask same;
  asm volatile(
      "{ .reg .pred p; .reg .b32 t; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 t, p, 0xffffffff;"
      " @!p mad.lo.s32 t, t, %2, %2; mov.b32 %0, t; }"
      : "=r"(same)
      : "r"(value & bit), "r"(int(-blockDim.x) >> 31));
  return same;
#else
  const LaneMask set = __ballot_sync(0xffffffffu, value & bit);
  return value & bit ? set : ~set;
#endif
}

/// The lanes of all three, in one instruction.
__device__ __forceinline__ LaneMask common_lanes(LaneMask a, LaneMask b, LaneMask c) {
#ifdef TILEKIT_PLATFORM_CUDA
  asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(a) : "r"(b), "r"(c));
  return a;
#else
  return a & b & c;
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
