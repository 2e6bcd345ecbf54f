// The product of two 64-bit integers, in full.
#pragma once

#include "../platform/platform.hpp"

namespace tilekit {

/// The upper 64 bits of `a * b`.
__device__ __forceinline__ uint64_t multiply_high(uint64_t a, uint64_t b) {
  const uint64_t a_low = uint32_t(a), a_high = a >> 32, b_low = uint32_t(b), b_high = b >> 32;
  const uint64_t middle = a_high * b_low + (a_low * b_low >> 32);
  return a_high * b_high + (middle >> 32) + ((a_low * b_high + uint32_t(middle)) >> 32);
}

}  // namespace tilekit
