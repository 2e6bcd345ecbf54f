// What the kernels of `activation(x · gate) * (x · up)` share.
#pragma once

#include <tilekit/activations.hpp>
#include <tilekit/pipeline.hpp>

namespace gating {

/// For results of `T`. The activation is not `Gelu`, whose code would be as long as all the rest.
template <class T, class Tile>
__device__ __forceinline__ Tile gated(Activation activation, Tile gate, const Tile& up) {
  if (activation == Activation::Silu) {
    gate = each([](float x) { return tilekit::silu<T>(x); }, gate);
  } else if (activation == Activation::GeluTanh) {
    gate = each([](float x) { return tilekit::gelu_tanh<T>(x); }, gate);
  } else {
    gate = each([](float x) { return tilekit::relu(x); }, gate);
  }
  return gate * up;
}

/// The base of a kernel with those three `operands`.
template <class Target> struct TwoProducts {
  struct Policy : tilekit::GemmPolicy<Target, 2> {
    static constexpr int n_step = 64;
  };
  struct State {
    tilekit::Accumulator<Policy::m, Policy::n, typename Policy::Warps> gate, up;
  };

  template <class A, class B>
  __device__ __forceinline__ void compute(State& sums, const A& x, const B& gate,
                                          const B& up) const {
    mma(sums.gate, x, gate), mma(sums.up, x, up);
  }
};

}  // namespace gating
