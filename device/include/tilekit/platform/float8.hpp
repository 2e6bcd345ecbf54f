// `e4m3` and `e5m2`, the 8-bit floats of the Open Compute Project, on every target.
#pragma once

#include "float16.hpp"

// The conversions came to sm_89 in a later toolkit than to sm_90.
#if defined(TILEKIT_PLATFORM_CUDA) && \
    (__CUDA_ARCH__ >= 900 ||          \
     (__CUDA_ARCH__ == 890 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201))
#define TILEKIT_HAS_FLOAT8_CVT
#endif

namespace tilekit::detail::float8 {

/// It is stored and converted, and has no arithmetic. Narrowing rounds to nearest, ties to even. A
/// finite value saturates; an infinity stays one in `e5m2`, and is NaN in `e4m3`, which has none.
template <int FractionBits> struct Float8 {
  static constexpr int bias = FractionBits == 3 ? 7 : 15;
  /// The greatest finite value.
  static constexpr float greatest = FractionBits == 3 ? 448 : 57344;

  uint8_t bits;

  Float8() = default;

  template <class T, enable_if_t<is_arithmetic<T>, int> = 0>
  __device__ __forceinline__ explicit Float8(T value)
      : bits(uint8_t(narrow_pair(float16::round_to_odd(value), 0))) {}

  template <class Format>
  __device__ __forceinline__ explicit Float8(float16::Float16<Format> value)
      : Float8(float(value)) {}

  template <int Other>
  __device__ __forceinline__ explicit Float8(Float8<Other> value) : Float8(float(value)) {}

  static __device__ __forceinline__ constexpr Float8 from_bits(uint8_t bits) {
    Float8 value{};
    value.bits = bits;
    return value;
  }

  template <class T, enable_if_t<is_floating_point<T> || is_float16<T>, int> = 0>
  __device__ __forceinline__ explicit operator T() const {
    if constexpr (FractionBits == 2) {
      return T(float(f16::from_bits(bits << 8)));
    } else {
      // As a half, these bits have an exponent that is 8 too low.
      const float low = f16::from_bits((bits & 0x80) << 8 | (bits & 0x7f) << 7);
      return T((bits & 0x7f) == 0x7f ? NAN : low * 256);
    }
  }

  /// The bits of two, the first in the lower byte. After the greatest code comes infinity's.
  static __device__ __forceinline__ uint32_t narrow_pair(float low, float high) {
    return saturate_pair(low, high) + (isinf(low) ? 1 : 0) + (isinf(high) ? 0x100 : 0);
  }

  /// The same, but that an infinity saturates too. Every NaN gives 0x7f.
  static __device__ __forceinline__ uint32_t saturate_pair(float low, float high) {
#ifdef TILEKIT_HAS_FLOAT8_CVT
    uint16_t pair;
    if constexpr (FractionBits == 3) {
      asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    } else {
      asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    }
    return pair;
#else
    return saturate(low) | saturate(high) << 8;
#endif
  }

 private:
  static __device__ __forceinline__ uint32_t saturate(float value) {
    constexpr int dropped = 23 - FractionBits;
    // Its last place is that of a subnormal, so the FPU does the rounding.
    constexpr float coarse = 1 << (dropped + 1 - bias);
    const float size = fminf(fabsf(value), greatest);
    const uint32_t word = __float_as_uint(size), rebiased = word - ((127u - bias) << 23);
    const uint32_t normal =
        (rebiased + (1 << (dropped - 1)) - 1 + (word >> dropped & 1)) >> dropped;
    const uint32_t subnormal = __float_as_uint(size + coarse) - __float_as_uint(coarse);
    const uint32_t magnitude = word < (128u - bias) << 23 ? subnormal : normal;
    return value != value ? 0x7f : (__float_as_uint(value) >> 24 & 0x80) | magnitude;
  }
};

/// The two `e4m3` of the lower 16 bits as a pair of `f16`, if the target has an instruction for it.
__device__ __forceinline__ bool widens_at_once([[maybe_unused]] uint32_t& pair) {
#ifdef TILEKIT_HAS_FLOAT8_CVT
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(uint16_t(pair)));
  return true;
#else
  return false;
#endif
}

}  // namespace tilekit::detail::float8

#undef TILEKIT_HAS_FLOAT8_CVT

namespace tilekit {

/// 4 bits of exponent and 3 of fraction, up to 448.
using e4m3 = detail::float8::Float8<3>;
/// 5 bits of exponent and 2 of fraction, up to 57,344: the upper half of an `f16`.
using e5m2 = detail::float8::Float8<2>;

namespace detail {

template <class T> inline constexpr bool is_float8 = is_any_of<remove_const_t<T>, e4m3, e5m2>;
/// The 8-bit types that tensor cores multiply.
template <class T> inline constexpr bool is_byte_factor = is_float8<T> || is_same<T, int8_t>;

}  // namespace detail
}  // namespace tilekit
