// The usual activations, of any float. A NaN gives a NaN. The result is wide; from a 16-bit float
// it takes shortcuts whose errors are far below that type's last place. So does `gelu<bf16>(x)` of
// a wide `x`, for a result that will be rounded to that type.
#pragma once

#include "tilekit.hpp"

namespace tilekit {
namespace detail {

template <class For, class T> using Precision = conditional_t<is_same<For, void>, T, For>;

/// `top / (1 + exp(-x))`.
template <class For, class T>
__device__ __forceinline__ Wide<T> over_one_plus_exp(Wide<T> top, Wide<T> x) {
  if constexpr (is_float16<Precision<For, T>>) {
    return __fdividef(top, 1 + fast_exp(-x));
  } else {
    return top / (1 + exp_for<T>(-x));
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
  return detail::over_one_plus_exp<For, T>(x, x);
}

/// `x * (1 + erf(x / √2)) / 2`.
template <class For = void, class T> __device__ __forceinline__ Wide<T> gelu(T element) {
  const Wide<T> x = element;
  if constexpr (detail::is_float16<detail::Precision<For, T>>) {
    // The normal distribution's tail by Abramowitz and Stegun 26.2.17, to 7.5e-8.
    const float t = __fdividef(1.0f, 1 + 0.2316419f * fabsf(x));
    const float series =
        t * (0.319381530f +
             t * (-0.356563782f + t * (1.781477937f + t * (-1.821255978f + t * 1.330274429f))));
    const float tail = 0.39894228f * fast_exp(-0.5f * x * x) * series;
    return x * (x < 0 ? tail : 1 - tail);
  } else {
    return T(0.5) * x * (1 + erf(x * T(0.70710678118654752440)));
  }
}

/// GELU by its approximation with `tanh`, written as a sigmoid, which does not cancel.
template <class For = void, class T> __device__ __forceinline__ Wide<T> gelu_tanh(T element) {
  using Value = Wide<T>;
  const Value x = element;
  return detail::over_one_plus_exp<For, T>(
      x, Value(1.59576912160573071176) * (x + Value(0.044715) * x * x * x));
}

}  // namespace tilekit
