// A counter-based generator, and the numbers that are made of its bits. Each step is one that IEEE
// 754 rounds, so every back end gives the same bits.
#pragma once

#include "core/wide_product.hpp"
#include "tilekit.hpp"

namespace tilekit {

/// Philox4x32-10, of Salmon, Moraes, Dror and Shaw (2011): 128 random bits for each counter and
/// key.
__device__ __forceinline__ uint4 philox(uint4 counter, uint2 key) {
#pragma unroll
  for (int round = 0; round < 10; ++round) {
    constexpr uint32_t a = 0xd2511f53u, b = 0xcd9e8d57u;
    counter = make_uint4(__umulhi(b, counter.z) ^ counter.y ^ key.x, b * counter.z,
                         __umulhi(a, counter.x) ^ counter.w ^ key.y, a * counter.x);
    key.x += 0x9e3779b9u, key.y += 0xbb67ae85u;
  }
  return counter;
}

/// The words `4 * index` to `4 * index + 3` of the sequence that a seed and an offset name.
__device__ __forceinline__ uint4 philox(uint64_t seed, uint64_t offset, uint64_t index) {
  return philox(
      make_uint4(uint32_t(index), uint32_t(index >> 32), uint32_t(offset), uint32_t(offset >> 32)),
      make_uint2(uint32_t(seed), uint32_t(seed >> 32)));
}

/// Evenly in [0, 1), from the word's highest 24 bits.
__device__ __forceinline__ float to_uniform(uint32_t bits) { return float(bits >> 8) * 0x1p-24f; }

/// The same from 53.
__device__ __forceinline__ double to_uniform(uint64_t bits) { return double(bits >> 11) * 0x1p-53; }

namespace detail {

/// Of `4 atanh(x) / x`, in the square of `x`.
struct AtanhSeries {
  static __host__ __device__ constexpr double at(int i) { return 4.0 / (2 * i + 1); }
};

/// Of `-2 log(1 + x) / x`, in `x` from √½ - 1 to √2 - 1, with the least greatest error: 3e-8 of it.
struct LogSeries {
  static __host__ __device__ constexpr double at(int i) {
    constexpr double all[] = {-2,         0.999999832,  -0.666679005, 0.500035101, -0.399241418,
                              0.33141025, -0.298359837, 0.286149939,  -0.174695188};
    return all[i];
  }
};

/// Of `cos(x)`, or of `sin(x) / x`, in the square of `x`.
template <int IsSine> struct TaylorSeries {
  static __host__ __device__ constexpr double at(int i) {
    return i == 0 ? 1 : -at(i - 1) / ((2 * i - 1 + IsSine) * (2 * i + IsSine));
  }
};

/// Its terms from the `I`th on, by Horner's rule.
template <class Series, int Terms, int I = 0, class T> __device__ __forceinline__ T series(T x) {
  constexpr T coefficient = T(Series::at(I));
  if constexpr (I + 1 == Terms) {
    return coefficient;
  } else {
    return fma(series<Series, Terms, I + 1>(x), x, coefficient);
  }
}

/// `-2 log(x)` of a normal number in (0, 1]. The libraries' logarithms differ in their last bits.
template <class T> __device__ __forceinline__ T minus_two_logs(T x) {
  using Bits = Word<sizeof(T)>;
  constexpr bool is_double = sizeof(T) == 8;
  constexpr int digits = is_double ? 52 : 23;
  // The number is a fraction from √½ to √2, times a power of two that is not above 1.
  const Bits halvings = (bit_cast<Bits>(T(1.4142135623730951)) - bit_cast<Bits>(x)) >> digits;
  const T fraction = bit_cast<T>(Bits(bit_cast<Bits>(x) + (halvings << digits)));
  const T small = is_double ? (1 - fraction) / (1 + fraction) : fraction - 1;
  const T factor = is_double ? series<AtanhSeries, 11>(small * small) : series<LogSeries, 9>(small);
  return fma(T(int(halvings)), T(1.3862943611198906), small * factor);
}

}  // namespace detail

/// Two independent normal numbers, by Box and Muller: `float` from words of 32 bits, `double`
/// from 64.
template <class Bits> __device__ __forceinline__ auto to_normal(Bits first, Bits second) {
  using T = decltype(to_uniform(first));
  constexpr int width = 8 * sizeof(Bits), terms = width == 64 ? 9 : 5;
  constexpr T unit = T(width == 64 ? 0x1p-64 : 0x1p-32);
  const T radius = sqrt(detail::minus_two_logs(fma(T(first), unit, unit / 2)));
  // The highest two bits pick a quarter of the circle, and the rest an angle from its middle.
  const T angle = fma(T(Bits(second << 2)), unit, T(-0.5)) * T(1.5707963267948966);
  const T square = angle * angle;
  const T x = detail::series<detail::TaylorSeries<0>, terms>(square);
  const T y = angle * detail::series<detail::TaylorSeries<1>, terms>(square);
  const bool turns = second >> (width - 2) & 1, flips = second >> (width - 1);
  const T length = flips ? -radius : radius;
  return Pack<T, 2>{{length * (turns ? -y : x), length * (turns ? x : y)}};
}

}  // namespace tilekit
