// Each expert's `activation(x · gate) * (x · up)`, over the rows of `x` that were sent to it.
#include <tilekit/activations.hpp>
#include <tilekit/pipeline.hpp>

template <class T, class Target> struct GatedExperts {
  using Args = GatedExpertsArgs<T>;
  struct Policy : tilekit::GemmPolicy<Target, 2> {
    static constexpr int n_step = 64;
  };
  struct State {
    tilekit::Accumulator<Policy::m, Policy::n, typename Policy::Warps> gate, up;
  };

  __device__ auto operands(const Args& args) const {
    return tilekit::operands(gathered(args.x, args.tokens), args.gate, args.up);
  }

  __device__ auto groups(const Args& args) const { return args.groups; }

  template <class A, class B>
  __device__ __forceinline__ void compute(State& sums, const A& x, const B& gate,
                                          const B& up) const {
    mma(sums.gate, x, gate), mma(sums.up, x, up);
  }

  __device__ __forceinline__ void finish(State& sums, const Args& args,
                                         tilekit::FittedWork work) const {
    auto gate = sums.gate.tile();
    if (args.activation == Activation::Silu) {
      gate = each([](float x) { return tilekit::silu<T>(x); }, gate);
    } else if (args.activation == Activation::GeluTanh) {
      gate = each([](float x) { return tilekit::gelu_tanh<T>(x); }, gate);
    } else {
      gate = each([](float x) { return tilekit::relu(x); }, gate);
    }
    work.corner.inner = 0;
    store(args.hidden, gate * sums.up.tile(), work);
  }
};
