// Rounding two floats to a 16-bit format in one instruction, where the target has one.
#pragma once

#include "platform.hpp"

namespace tilekit::detail {

/// `low` goes to the lower half.
template <class T> __device__ __forceinline__ uint32_t narrow_pair(float low, float high) {
#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 800
  uint32_t bits;
  if constexpr (is_same<T, bf16>) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  }
  return bits;
#else
  return T(low).bits | uint32_t(T(high).bits) << 16;
#endif
}

}  // namespace tilekit::detail
