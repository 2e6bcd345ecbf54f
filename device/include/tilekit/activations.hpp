// The usual activations, of any float. A NaN gives a NaN, an infinity gives the limit, and the
// tails keep their digits. The result is wide; from a 16-bit float it takes shortcuts whose errors
// are far below that type's last place. So does `gelu<bf16>(x)` of a wide `x`, for a result that
// will be rounded to that type.
#pragma once

#include "tilekit.hpp"

namespace tilekit {
namespace detail {

template <class For, class T> using Precision = conditional_t<is_same<For, void>, T, For>;

/// For a factor of something that decays exponentially as `x` falls: 0 where the product has long
/// been 0, so that `-inf` gives no NaN.
template <class Value> __device__ __forceinline__ Value tamed(Value x) { return x < -1e4f ? 0 : x; }

/// `top / (1 + exp(-x))`, also where the exponential overflows and the quotient is still normal.
template <class For, class T>
__device__ __forceinline__ Wide<T> over_one_plus_exp(Wide<T> top, Wide<T> x) {
  if constexpr (is_same<Precision<For, T>, f16>) {
    return __fdividef(top, 1 + fast_exp(-x));
  } else if constexpr (is_same<Precision<For, T>, bf16>) {
    constexpr float exp_of_minus_5 = 0.006737947f;
    return top * __fdividef(exp_of_minus_5, exp_of_minus_5 + fast_exp(-x - 5));
  } else {
    // There the 1 no longer counts, and `exp(x)` goes on in halves.
    const bool is_far = x < -40;
    const Wide<T> power = exp_for<T>(x * Wide<T>(is_far ? 0.5f : -1.0f));
    return top * (is_far ? power : 1) * (is_far ? power : 1) / (1 + (is_far ? 0 : power));
  }
}

}  // namespace detail

/// `max(x, 0)`.
template <class T> __device__ __forceinline__ Wide<T> relu(T x) {
  return Wide<T>(x) < 0 ? 0 : Wide<T>(x);
}

/// `1 / (1 + exp(-x))`.
template <class For = void, class T> __device__ __forceinline__ Wide<T> sigmoid(T x) {
  return detail::over_one_plus_exp<For, T>(1, x);
}

/// `x * sigmoid(x)`.
template <class For = void, class T> __device__ __forceinline__ Wide<T> silu(T x) {
  return detail::over_one_plus_exp<For, T>(detail::tamed<Wide<T>>(x), x);
}

/// `x * (1 + erf(x / √2)) / 2`.
template <class For = void, class T> __device__ __forceinline__ Wide<T> gelu(T element) {
  const Wide<T> x = element;
  if constexpr (detail::is_float16<detail::Precision<For, T>>) {
    // The normal distribution's tail in the form of Abramowitz and Stegun 26.2.17, with one more
    // term. The minimax fit over [0, 14] is within 7e-8, and within 5e-5 of the tail's own size.
    const float size = detail::minimum(fabsf(x), 20.0f), t = __fdividef(1.0f, 1 + 0.2925f * size);
    const float series =
        t *
        (0.117583035f +
         t * (0.104743612f +
              t * (0.168550331f + t * (-0.071677952f + t * (0.266922568f + t * -0.0861216565f)))));
    return relu(x) - size * series * fast_exp(-0.5f * size * size);
  } else {
    // `1 + erf` would cancel for a negative `x`.
    return T(0.5) * detail::tamed(x) * erfc(x * T(-0.70710678118654752440));
  }
}

/// GELU by its approximation with `tanh`, written as a sigmoid, which does not cancel.
template <class For = void, class T> __device__ __forceinline__ Wide<T> gelu_tanh(T element) {
  using Value = Wide<T>;
  const Value x = element;
  return detail::over_one_plus_exp<For, T>(
      detail::tamed(x), Value(1.59576912160573071176) * (x + Value(0.044715) * x * x * x));
}

}  // namespace tilekit
