// Each expert's `activation(x · gate) * (x · up)`, over the rows of `x` that were sent to it.
#include "../gemm/gating.hpp"

template <class T, class Target> struct GatedExperts : gating::TwoProducts<Target> {
  using Args = GatedExpertsArgs<T>;

  __device__ auto operands(const Args& args) const {
    return tilekit::operands(gathered(args.x, args.tokens), args.gate, args.up);
  }

  __device__ auto groups(const Args& args) const { return args.groups; }

  template <class State>
  __device__ __forceinline__ void finish(State& sums, const Args& args,
                                         tilekit::FittedWork work) const {
    work.corner.inner = 0;
    store(args.hidden, gating::gated<T>(args.activation, sums.gate.tile(), sums.up.tile()), work);
  }
};
