// Division by a number that is known at the launch.
#pragma once

#include "args.hpp"

namespace tilekit {

/// A number that the host has prepared, so that dividing one below 2³¹ by it takes a
/// multiplication.
struct Divisor {
  unsigned value, multiplier, shift;

  /// Of what Rust's `tilekit::divisor` gives.
  static __device__ __forceinline__ Divisor of(const Array<uint32_t, 3>& words) {
    return {words[0], words[1], words[2]};
  }

  __device__ __forceinline__ explicit operator unsigned() const { return value; }

  friend __device__ __forceinline__ unsigned operator/(unsigned n, Divisor d) {
    return __umulhi(2 * n, d.multiplier) >> d.shift;
  }
  friend __device__ __forceinline__ unsigned operator%(unsigned n, Divisor d) {
    return n - n / d * d.value;
  }
};

}  // namespace tilekit
