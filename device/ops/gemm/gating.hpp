// What the kernels of `activation(x · gate) * (x · up)` share.
#pragma once

#include <tilekit/activations.hpp>
#include <tilekit/pipeline.hpp>

namespace gating {

/// Of tiles or packs, for results of `T`. The activation is not `Gelu`, whose code would be as long
/// as all the rest.
template <class T, class Values>
__device__ __forceinline__ Values gated(Activation activation, Values gate, const Values& up) {
  if (activation == Activation::Silu) {
    gate = map([](float x) { return tilekit::silu<T>(x); }, gate);
  } else if (activation == Activation::GeluTanh) {
    gate = map([](float x) { return tilekit::gelu_tanh<T>(x); }, gate);
  } else {
    gate = map([](float x) { return tilekit::relu(x); }, gate);
  }
  return map([](float a, float b) { return a * b; }, gate, up);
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
