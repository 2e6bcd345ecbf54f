// Arithmetic that means the same for every element type: floats round once, integers wrap.
#pragma once

#include "../platform/platform.hpp"

namespace tilekit {
namespace detail {

/// Signed overflow is undefined, and narrow integers would be promoted to a signed type.
template <class T>
using Wrapping = conditional_t<is_integral<T>, conditional_t<sizeof(T) == 8, uint64_t, uint32_t>,
                               conditional_t<is_same<T, double>, double, float>>;

struct Division {
  size_t quotient, remainder;
};

/// For indices. A 64-bit division costs several times a 32-bit one, so it is the last resort.
__device__ __forceinline__ Division divide(size_t index, size_t len) {
  if (index < len) return {0, index};
  const size_t quotient = index >> 32 ? index / len : uint32_t(index) / uint32_t(len);
  return {quotient, index - quotient * len};
}

/// `index / len` for an index below 2²⁰, at a fraction of an integer division's cost.
__device__ __forceinline__ int small_quotient(int index, float inverse_len) {
  return int((float(index) + 0.5f) * inverse_len);
}

}  // namespace detail

/// `a + b`.
template <class T> __device__ __forceinline__ T add(T a, T b) {
  return T(detail::Wrapping<T>(a) + detail::Wrapping<T>(b));
}

/// `a - b`.
template <class T> __device__ __forceinline__ T subtract(T a, T b) {
  return T(detail::Wrapping<T>(a) - detail::Wrapping<T>(b));
}

/// `a * b`.
template <class T> __device__ __forceinline__ T multiply(T a, T b) {
  return T(detail::Wrapping<T>(a) * detail::Wrapping<T>(b));
}

}  // namespace tilekit
