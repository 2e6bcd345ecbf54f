// y = silu(x · w1ᵀ) * (x · w2ᵀ)
#include <tilekit/activations.hpp>
#include <tilekit/pipeline.hpp>
using namespace tilekit;

template <class T, class Target> struct GatedMlpTiles {
  using Args = GatedMlpArgs<T>;
  using Policy = GemmPolicy<Target, 2>;
  static constexpr int m = Policy::m, n = Policy::n, k = Policy::k;

  // Both products share a stage, so that `x` is fetched once.
  struct Stage {
    SharedTile<T, Extent<m, k>> x;
    SharedTile<T, Extent<n, k>> w1, w2;
  };
  struct State {
    Accumulator<m, n, typename Policy::Warps> gate, up;
  };

  __device__ int steps(const Args& args, Coord) const { return (args.x.cols() + k - 1) / k; }

  template <class Copy>
  __device__ void load(Copy& copy, Stage& stage, const Args& args, Coord work, int step) const {
    copy(stage.x, args.x, work.at(work.row, step * k));
    copy(stage.w1, args.w1, work.at(work.col, step * k), Multicast{});
    copy(stage.w2, args.w2, work.at(work.col, step * k), Multicast{});
  }

  __device__ void compute(State& sums, const Stage& stage) const {
    mma(sums.gate, stage.x, transposed(stage.w1));
    mma(sums.up, stage.x, transposed(stage.w2));
  }

  __device__ void finish(State& sums, const Args& args, Coord work) const {
    // The result is rounded to `T`, which hides the errors of the faster `silu<T>`.
    const auto gated = [](float gate, float up) { return silu<T>(gate) * up; };
    store(args.y, each(gated, sums.gate.tile(), sums.up.tile()), work);
  }
};
