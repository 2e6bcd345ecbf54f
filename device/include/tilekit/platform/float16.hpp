// `f16` and `bf16`, with the bits of the types of those names in Rust's `half`.
#pragma once

#include "float16_formats.hpp"
#include "traits.hpp"

namespace tilekit::detail::float16 {

/// A trivial 16-bit float. It widens implicitly, so comparisons, mixed arithmetic and maths
/// functions are those of `float`; it narrows only when asked.
template <class Format> struct Float16 {
  uint16_t bits;

  Float16() = default;

  template <class T, enable_if_t<is_arithmetic<T>, int> = 0>
  __device__ __forceinline__ explicit Float16(T value)
      : bits(Format::narrow(round_to_odd(value))) {}

  template <class Other>
  __device__ __forceinline__ explicit Float16(Float16<Other> value) : Float16(float(value)) {}

  static __device__ __forceinline__ constexpr Float16 from_bits(uint16_t bits) {
    Float16 value{};
    value.bits = bits;
    return value;
  }

  __device__ __forceinline__ operator float() const { return Format::widen(bits); }

  __device__ __forceinline__ Float16 operator+() const { return *this; }
  __device__ __forceinline__ Float16 operator-() const { return from_bits(bits ^ 0x8000u); }

// A float has over twice the precision, so rounding through it equals rounding once.
#define TILEKIT_FLOAT16_OPERATOR(op)                                                 \
  friend __device__ __forceinline__ Float16 operator op(Float16 a, Float16 b) {      \
    return Float16(float(a) op float(b));                                            \
  }                                                                                  \
  template <class T> __device__ __forceinline__ Float16& operator op## = (T other) { \
    return *this = Float16(*this op other);                                          \
  }
  TILEKIT_FLOAT16_OPERATOR(+)
  TILEKIT_FLOAT16_OPERATOR(-)
  TILEKIT_FLOAT16_OPERATOR(*)
  TILEKIT_FLOAT16_OPERATOR(/)
#undef TILEKIT_FLOAT16_OPERATOR

  friend __device__ __forceinline__ Float16 min(Float16 a, Float16 b) {
    return Float16(fminf(float(a), float(b)));
  }
  friend __device__ __forceinline__ Float16 max(Float16 a, Float16 b) {
    return Float16(fmaxf(float(a), float(b)));
  }
};

}  // namespace tilekit::detail::float16

namespace tilekit {

/// IEEE 754 binary16.
using f16 = detail::float16::Float16<detail::float16::Binary16>;
/// bfloat16: the upper half of a float.
using bf16 = detail::float16::Float16<detail::float16::Brain16>;

namespace detail {

template <class T> inline constexpr bool is_float16 = is_any_of<remove_const_t<T>, f16, bf16>;

}  // namespace detail
}  // namespace tilekit
