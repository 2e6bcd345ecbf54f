// A skeleton and an adapter of a user's.
#pragma once

#include <tilekit/pipeline.hpp>

template <class Functor> struct InPlace {
  __device__ void operator()(const tilekit::SliceMut<float>& x) const {
    const size_t first = tilekit::thread_index() * RUN;
    for (size_t i = first; i < first + RUN && i < x.size(); ++i) x[i] = Functor{}(x[i]);
  }
};

// Each split's share of x · xᵀ, for x of up to 64 rows, through the functor.
template <class Functor, class Args, class Target> struct GramTiles {
  struct Policy : tilekit::BasePolicy {
    static constexpr int m = 64, n = 64, k = 64, stages = 3;
    using Warps = tilekit::Warps<Target, 4>;
  };
  using Stage = tilekit::SharedTile<f16, tilekit::Extent<64, 64>>;
  using State = tilekit::Accumulator<64, 64, typename Policy::Warps>;

  static __device__ auto share(const Args& args, tilekit::Work work) {
    return work.share((args.x.cols() + 63) / 64);
  }

  __device__ int steps(const Args& args, tilekit::Work work) const {
    return share(args, work).count;
  }

  template <class Copy>
  __device__ void load(Copy& copy, Stage& stage, const Args& args, tilekit::Work work,
                       int step) const {
    copy(stage, args.x, work.at(0, 64 * (share(args, work).first + step)));
  }

  __device__ void compute(State& sums, const Stage& x) const { mma(sums, x, transposed(x)); }

  __device__ void finish(State& sums, const Args& args, tilekit::Work work) const {
    store(args.shares, each(Functor{}, sums.tile()), tilekit::Coord{0, work.split, 0, 0});
  }
};
