// Stands for <limits>, and for <algorithm>'s `min`, `max` and `clamp`, where a compiler has none.
#pragma once

#include "type_traits.hpp"

#define TILEKIT_LIMIT(name, ...) \
  static __device__ constexpr T name() noexcept { return __VA_ARGS__; }

namespace std {

template <class T, bool = is_integral_v<T>, bool = is_floating_point_v<T>> struct __limits {
  static constexpr bool is_specialized = false;
};

template <class T> struct __limits<T, true, false> {
  static constexpr bool is_specialized = true, is_integer = true, is_signed = is_signed_v<T>;
  static constexpr bool has_infinity = false, has_quiet_NaN = false;
  static constexpr int digits = is_same_v<T, bool> ? 1 : 8 * sizeof(T) - is_signed;
  TILEKIT_LIMIT(max, T(~0ull >> (64 - digits)))
  TILEKIT_LIMIT(min, T(is_signed ? -1 - static_cast<long long>(max()) : 0))
  TILEKIT_LIMIT(lowest, min())
  TILEKIT_LIMIT(epsilon, 0)
  TILEKIT_LIMIT(infinity, 0)
  TILEKIT_LIMIT(quiet_NaN, 0)
};

template <class T> struct __limits<T, false, true> {
  static constexpr bool is_specialized = true, is_integer = false, is_signed = true;
  static constexpr bool has_infinity = true, has_quiet_NaN = true;
  static constexpr int digits = sizeof(T) == 4 ? 24 : 53;
  TILEKIT_LIMIT(max, T(sizeof(T) == 4 ? FLT_MAX : DBL_MAX))
  TILEKIT_LIMIT(min, T(sizeof(T) == 4 ? FLT_MIN : DBL_MIN))
  TILEKIT_LIMIT(lowest, -max())
  TILEKIT_LIMIT(epsilon, T(sizeof(T) == 4 ? FLT_EPSILON : DBL_EPSILON))
  TILEKIT_LIMIT(denorm_min, T(sizeof(T) == 4 ? 0x1p-149 : 0x1p-1074))
  TILEKIT_LIMIT(infinity, T(INFINITY))
  TILEKIT_LIMIT(quiet_NaN, T(NAN))
};

template <class T> struct numeric_limits : __limits<remove_cv_t<T>> {};

template <class T> __device__ constexpr const T& min(const T& a, const T& b) {
  return b < a ? b : a;
}
template <class T> __device__ constexpr const T& max(const T& a, const T& b) {
  return a < b ? b : a;
}
template <class T>
__device__ constexpr const T& clamp(const T& value, const T& low, const T& high) {
  return value < low ? low : high < value ? high : value;
}

}  // namespace std

#undef TILEKIT_LIMIT
