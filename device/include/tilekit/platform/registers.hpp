// What a kernel that fills its registers must know of the target.
#pragma once

#include "platform.hpp"

namespace tilekit::detail {

/// Whether a lane's operands of a matrix product are so large that its sums need more waves.
#ifdef TILEKIT_PLATFORM_HIP
inline constexpr bool has_tight_lanes = wave_size == 32;
#else
inline constexpr bool has_tight_lanes = false;
#endif

/// Keeps a value that all lanes share out of AMD's scalar registers, of which a wave has only 100.
template <class T> __device__ __forceinline__ T in_each_lane(T value) {
#ifdef TILEKIT_PLATFORM_HIP
  asm("" : "+v"(value));
#endif
  return value;
}

}  // namespace tilekit::detail
