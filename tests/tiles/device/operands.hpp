// A kernel that names its operands.
#include <tilekit/pipeline.hpp>

using namespace tilekit;

// c = a · first - 2 a · second + bias, with each tile some rows lower.
template <class T, class Target> struct TwoProducts {
  using Args = TwoProductsArgs<T>;
  using Policy = GemmPolicy<Target, 2>;
  using Warps = typename Policy::Warps;
  struct State {
    Accumulator<Policy::m, Policy::n, Warps> first, second;
  };

  __device__ auto operands(const Args& args) const {
    return tilekit::operands(args.a, args.first, args.second);
  }

  template <class A, class B>
  __device__ void compute(State& sums, const A& a, const B& first, const B& second) const {
    mma(sums.first, a, first), mma(sums.second, a, second);
  }

  __device__ __forceinline__ void finish(State& sums, const Args& args, FittedWork work) const {
    const auto bias = load<EachColumn<Policy::n, Warps>>(args.bias, work.corner.col);
    store(args.c, sums.first.tile() - sums.second.tile() * 2.0f + bias, work.from(args.lowered, 0));
  }
};
