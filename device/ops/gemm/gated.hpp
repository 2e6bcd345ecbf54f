// `activation(a · gate) * (a · up)`, with both products in one mainloop.
#include "gating.hpp"

template <class T, class Target> struct GatedTiles : gating::TwoProducts<Target> {
  using Args = GatedTilesArgs<T>;

  __device__ auto operands(const Args& args) const {
    return tilekit::operands(args.a, args.gate, args.up);
  }

  template <class State>
  __device__ __forceinline__ void finish(State& sums, const Args& args,
                                         tilekit::FittedWork work) const {
    store(args.c, gating::gated<T>(args.activation, sums.gate.tile(), sums.up.tile()), work);
  }
};
