// Arithmetic that means the same for every element type: floats round once, integers wrap.
#pragma once

#include "platform/platform.hpp"

namespace tilekit {
namespace detail {

/// Signed overflow is undefined, and narrow integers would be promoted to a signed type.
template <class T>
using Wrapping = conditional_t<is_integral<T>, conditional_t<sizeof(T) == 8, uint64_t, uint32_t>,
                               conditional_t<is_same<T, double>, double, float>>;

}  // namespace detail

template <class T> __device__ __forceinline__ T add(T a, T b) {
  return T(detail::Wrapping<T>(a) + detail::Wrapping<T>(b));
}

template <class T> __device__ __forceinline__ T multiply(T a, T b) {
  return T(detail::Wrapping<T>(a) * detail::Wrapping<T>(b));
}

}  // namespace tilekit
