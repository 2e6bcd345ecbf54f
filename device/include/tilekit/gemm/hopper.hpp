// The GEMM kernel for sm_90a, whose tile the launch chooses, with split-K.
#pragma once

#include "../hopper.hpp"
#include "results.hpp"

namespace tilekit::skeletons::gemm {

template <class Epilogue, class Args, class Target> struct FittedTiles {
  /// Floats come here only if the caller has asked for TF32.
  struct Policy : GemmPolicy<Target> {
    static constexpr int k = 128 / sizeof(typename decltype(Args::a)::Element);
    static constexpr bool tf32 = true;
    /// The epilogue of a wider output has no registers to spare.
    static constexpr bool shifts = sizeof(typename decltype(Args::c)::Element) == 2;
  };
  using State = Accumulator<Policy::m, Policy::n, typename Policy::Warps>;

  __device__ __forceinline__ auto operands(const Args& args) const {
    return tilekit::operands(args.a, args.b);
  }

  __device__ __forceinline__ void prepare(const Args& args, FittedWork work) const {
    if (threadIdx.x == 0) prefetch(args.c);
    warm_epilogue<Epilogue>(0, args.functor, work.corner.col + 8 * lane_id());
  }

  template <class A, class B>
  __device__ __forceinline__ void compute(State& sums, const A& a, const B& b) const {
    mma(sums, a, b);
  }

  __device__ __forceinline__ void finish(State& sums, const Args& args, FittedWork work) const {
    finish_tile<Epilogue, 64>(args, args.c.matrix(work.corner), sums.tile(), work);
  }
};

}  // namespace tilekit::skeletons::gemm
