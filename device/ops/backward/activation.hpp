// The gradients of the activations, and of `activation(gate) * up`.
#pragma once

#include <tilekit/activations.hpp>

#include "../gemm/activate.hpp"

namespace derivatives {

/// Of `x * sigmoid(inner)`, where `stretch` is `x` times the derivative of `inner`.
template <class T, class Value>
__device__ __forceinline__ Value of_sigmoid_gate(Value inner, Value stretch) {
  // The lesser of the sigmoid and its complement keeps its digits, and the other follows from it.
  const Value lesser = tilekit::sigmoid<T>(-fabs(inner)), greater = 1 - lesser;
  return (inner < 0 ? lesser : greater) + (lesser == 0 ? 0 : stretch * lesser * greater);
}

template <class T, class Value> __device__ __forceinline__ Value of_gelu(Value x) {
  const Value exponent = Value(-0.5) * x * x;
  const Value bell = sizeof(T) == 2 ? tilekit::fast_exp(exponent) : exp(exponent);
  return Value(0.5) * erfc(x * Value(-0.70710678118654752440)) +
         (bell == 0 ? 0 : x * bell * Value(0.39894228040143267794));
}

template <class T, class Value> __device__ __forceinline__ Value of_gelu_tanh(Value x) {
  const Value linear = Value(1.59576912160573071176) * x, cubic = Value(0.044715) * x * x * linear;
  return of_sigmoid_gate<T>(linear + cubic, linear + 3 * cubic);
}

/// `dy` times the derivative at `x`, of packs of wide values, for results of `T`.
template <class T, class Value, int Len>
__device__ __forceinline__ auto times(Activation activation, const tilekit::Pack<Value, Len>& x,
                                      const tilekit::Pack<Value, Len>& dy) {
  switch (activation) {
    case Activation::Relu:
      return map([](Value x, Value dy) { return x <= 0 ? 0 : x > 0 ? dy : x; }, x, dy);
    case Activation::Gelu:
      return map([](Value x, Value dy) { return dy * of_gelu<T>(x); }, x, dy);
    case Activation::GeluTanh:
      return map([](Value x, Value dy) { return dy * of_gelu_tanh<T>(x); }, x, dy);
    default:
      return map([](Value x, Value dy) { return dy * of_sigmoid_gate<T>(x, x); }, x, dy);
  }
}

}  // namespace derivatives

template <class T> struct ActivationGradient {
  static constexpr bool takes_packs = true;

  template <class Pack>
  __device__ __forceinline__ auto operator()(Activation activation, const Pack& x,
                                             const Pack& dy) const {
    using namespace tilekit;
    return derivatives::times<T>(activation, cast<Wide<T>>(x), cast<Wide<T>>(dy));
  }
};

template <class T> struct GateGradient {
  static constexpr bool takes_packs = true;

  template <class Pack>
  __device__ __forceinline__ auto operator()(Activation activation, const Pack& gate,
                                             const Pack& up, const Pack& dy) const {
    using namespace tilekit;
    const auto product = [](Wide<T> a, Wide<T> b) { return a * b; };
    auto x = cast<Wide<T>>(gate);
    const auto outer = cast<Wide<T>>(dy);
    return Tuple<decltype(x), decltype(x)>{
        derivatives::times<T>(activation, x, map(product, outer, cast<Wide<T>>(up))),
        map(product, outer, activate<T>(activation, x))};
  }
};
