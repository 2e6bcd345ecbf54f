#include <tilekit/pipeline.hpp>

using namespace tilekit;

// c = a · b in one small tile, with rows that are shifted into place.
template <class T, class Target> struct Shifting {
  using Args = ShiftingArgs<T>;
  struct Policy : BasePolicy {
    static constexpr int m = 64, n = 64, k = 64, stages = 2;
    static constexpr bool shifts = true;
    using Warps = tilekit::Warps<Target, 4>;
  };
  using State = Accumulator<Policy::m, Policy::n, typename Policy::Warps>;

  __device__ auto operands(const Args& args) const { return tilekit::operands(args.a, args.b); }

  template <class A, class B> __device__ void compute(State& sums, const A& a, const B& b) const {
    mma(sums, a, b);
  }

  __device__ __forceinline__ void finish(State& sums, const Args& args, FittedWork work) const {
    store(args.c, sums.tile(), work);
  }
};
