// The roundings behind CUDA's 16-bit floats, on `f16` and `bf16`.
#pragma once

#include "../platform/platform.hpp"

namespace tilekit::detail::compat {

/// `sign` is that of the way to round, or 0 for towards zero.
template <class T, class Exact>
__device__ __forceinline__ T rounded_towards(int sign, Exact exact) {
  const float odd = float16::round_to_odd(exact);
  const T nearest(odd);
  const bool is_negative = nearest.bits >> 15, goes_up = sign > 0 || (sign == 0 && is_negative);
  const bool moves = goes_up ? float(nearest) < odd : float(nearest) > odd;
  return T::from_bits(nearest.bits + (!moves ? 0 : goes_up == is_negative ? -1 : 1));
}

/// With one rounding. The product is exact in a float, and what the sum loses sets its last bit.
template <class T> __device__ __forceinline__ T fused(float a, float b, float c) {
  const float sum = fmaf(a, b, c), product = a * b, part = sum - product;
  const float lost = (product - (sum - part)) + (c - part);
  if (!(fabsf(lost) > 0)) return T(sum);
  return T(__uint_as_float((__float_as_uint(sum) - ((lost < 0) != (sum < 0))) | 1));
}

/// A NaN loses to a number, and -0 is below 0.
__device__ __forceinline__ float greater(float a, float b) {
  return a != a || b > a || (a == b && __float_as_int(a) < 0) ? b : a;
}

template <class Integer> __device__ __forceinline__ Integer saturated(int value) {
  return Integer(is_signed<Integer> ? max(-32768, min(value, 32767)) : max(0, min(value, 65535)));
}

/// Replaces the word at an address by `next` of it, and gives the old one.
template <class Word, class Next> __device__ __forceinline__ Word update(void* address, Next next) {
  Word old = 0, expected;
  do {
    expected = old, old = atomicCAS(static_cast<Word*>(address), expected, next(expected));
  } while (old != expected);
  return old;
}

}  // namespace tilekit::detail::compat
