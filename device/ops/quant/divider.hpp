// Division of many values by one scale.
#pragma once

#include <tilekit/tilekit.hpp>

namespace codes {

inline constexpr float least_scale = 0x1p-126f;

/// Divides by a scale. Only one that was `Given` can make a quotient overflow, or lie under the
/// floor.
template <bool Given> struct Divider {
  float scale, inverse;

  __device__ __forceinline__ explicit Divider(float by)
      : scale(Given && fabsf(by) < least_scale ? copysignf(least_scale, by) : by),
        inverse(1 / scale) {}

  /// One correction makes the product as good as a division.
  __device__ __forceinline__ float operator()(float x) const {
    const float rough = x * inverse, fine = fmaf(-fmaf(rough, scale, -x), inverse, rough);
    return Given && isinf(rough) ? rough : fine;
  }
};

}  // namespace codes
