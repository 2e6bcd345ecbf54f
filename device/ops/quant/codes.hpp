// From floats to codes of a type that is known at the launch, and back.
#pragma once

#include <tilekit/primitives.hpp>

#include "divider.hpp"

namespace codes {

using tilekit::Pack;

/// The scale that takes this magnitude to the greatest code. Its floor keeps its inverse finite.
__device__ __forceinline__ float scale_for(CodeType type, float peak) {
  const float greatest = type == CodeType::E4m3   ? tilekit::e4m3::greatest
                         : type == CodeType::E5m2 ? tilekit::e5m2::greatest
                         : type == CodeType::I8   ? 127
                                                  : 7;
  return tilekit::Max{}(peak / greatest, least_scale);
}

/// Rounds to nearest even, and saturates. An integer's NaN is 0. A 4-bit code gets a byte.
template <int N>
__device__ __forceinline__ Pack<uint8_t, N> encode(CodeType type, const Pack<float, N>& values) {
  using namespace tilekit;
  constexpr int pairs = (N + 1) / 2;
  Pack<uint16_t, pairs> words;
  const auto each_pair = [&](const auto& narrow) {
#pragma unroll
    for (int i = 0; i < pairs; ++i) words[i] = narrow(values[2 * i], values[(2 * i + 1) % N]);
  };
  if (type == CodeType::E4m3) {
    each_pair([](float low, float high) { return e4m3::saturate_pair(low, high); });
  } else if (type == CodeType::E5m2) {
    each_pair([](float low, float high) { return e5m2::saturate_pair(low, high); });
  } else {
    const int most = type == CodeType::I8 ? 127 : 7;
    const auto whole = [=](float x) { return uint8_t(max(~most, min(__float2int_rn(x), most))); };
    each_pair([=](float low, float high) { return whole(low) | whole(high) << 8; });
  }
  if constexpr (N == 1) {
    return {uint8_t(words[0])};
  } else {
    return primitives::bit_cast<Pack<uint8_t, N>>(words);
  }
}

/// What a row formula's `output` converts by.
template <bool Given> struct Quantizer {
  CodeType type;
  Divider<Given> divider;

  template <int N> __device__ __forceinline__ auto operator()(const Pack<float, N>& values) const {
    return encode(type, map(divider, values));
  }
};

struct Magnitude {
  __device__ __forceinline__ float operator()(float x) const { return fabsf(x); }
};

}  // namespace codes
