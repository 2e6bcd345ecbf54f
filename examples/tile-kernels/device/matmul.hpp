// c = a · bᵀ, for a of m × k and b of n × k.
#include <tilekit/pipeline.hpp>

using namespace tilekit;

template <class T, class Target> struct MatmulTiles {
  using Policy = GemmPolicy<Target>;
  static constexpr int m = Policy::m, n = Policy::n, k = Policy::k;

  struct Stage {
    SharedTile<T, Extent<m, k>> a;
    SharedTile<T, Extent<n, k>> b;
  };
  using State = Accumulator<m, n, typename Policy::Warps>;

  __device__ int steps(const MatmulArgs<T>& args, Coord) const {
    return (args.a.cols() + k - 1) / k;
  }

  template <class Copy>
  __device__ void load(Copy& copy, Stage& stage, const MatmulArgs<T>& args, Coord work,
                       int step) const {
    copy(stage.a, args.a, work.at(work.row, step * k));
    // The blocks of a cluster lie below each other, so they all need this tile.
    copy(stage.b, args.b, work.at(work.col, step * k), Multicast{});
  }

  __device__ void compute(State& c, const Stage& stage) const {
    mma(c, stage.a, transposed(stage.b));
  }

  __device__ void finish(State& c, const MatmulArgs<T>& args, Coord work) const {
    store(args.c, c.tile(), work);
  }
};
