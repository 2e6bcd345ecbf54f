// Operators for reductions and scans, and the types that they work in.
#pragma once

#include "../platform/maximum.hpp"
#include "arithmetic.hpp"

namespace tilekit {

/// The type to compute in: `float` for the 16- and 8-bit floats, else `T` itself.
template <class T>
using Wide = detail::conditional_t<detail::is_float16<T> || detail::is_float8<T>, float,
                                   detail::remove_const_t<T>>;

/// The greatest value of `T`: infinity, if it has one.
template <class T> __device__ __forceinline__ T highest() {
  if constexpr (detail::is_integral<T>) {
    return T(~uint64_t(0) >> (64 - 8 * sizeof(T) + detail::is_signed<T>));
  } else {
    return T(INFINITY);
  }
}

/// The least value of `T`: minus infinity, if it has one.
template <class T> __device__ __forceinline__ T lowest() {
  if constexpr (detail::is_integral<T>) {
    return T(~highest<T>());
  } else {
    return T(-INFINITY);
  }
}

// An operator is any associative function of two values, which gets the earlier one first. One that
// declares `commutative` is spared the work of keeping that order.

/// Integers wrap.
struct Sum {
  static constexpr bool commutative = true;
  template <class T> static __device__ __forceinline__ T identity() { return T(0); }
  template <class T> __device__ __forceinline__ T operator()(T a, T b) const { return add(a, b); }
};

/// A NaN wins, and 0 is above -0.
struct Max {
  static constexpr bool commutative = true;
  template <class T> static __device__ __forceinline__ T identity() { return lowest<T>(); }
  template <class T> __device__ __forceinline__ T operator()(T a, T b) const {
    return detail::maximum(a, b);
  }
};

/// A NaN wins, and -0 is below 0.
struct Min {
  static constexpr bool commutative = true;
  template <class T> static __device__ __forceinline__ T identity() { return highest<T>(); }
  template <class T> __device__ __forceinline__ T operator()(T a, T b) const {
    return detail::minimum(a, b);
  }
};

namespace detail {

template <class Op, class = void> inline constexpr bool is_commutative = false;
template <class Op> inline constexpr bool is_commutative<Op, enable_if_t<Op::commutative>> = true;

}  // namespace detail
}  // namespace tilekit
