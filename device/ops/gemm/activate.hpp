#pragma once

#include <tilekit/activations.hpp>

/// Of a pack of wide values, for results of `O`.
template <class O, class Value, int Len>
__device__ __forceinline__ auto activate(Activation activation,
                                         const tilekit::Pack<Value, Len>& y) {
  using namespace tilekit;
  switch (activation) {
    case Activation::Relu:
      return map([](Value x) { return relu(x); }, y);
    case Activation::Gelu:
      return map([](Value x) { return gelu<O>(x); }, y);
    case Activation::GeluTanh:
      return map([](Value x) { return gelu_tanh<O>(x); }, y);
    default:
      return map([](Value x) { return silu<O>(x); }, y);
  }
}
