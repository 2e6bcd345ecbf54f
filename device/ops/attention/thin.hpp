// Attention for up to 16 queries, as in decoding. It is bound by its reads, so the warps share out
// each step's keys, each with a softmax of its own, and join those at the end.
#pragma once

#include "results.hpp"
#include "scores.hpp"

namespace attention {

template <class T, int Width, class Target> struct ThinTiles {
  struct Policy : BasePolicy {
    static constexpr int m = 16, n = Width, k = Width < 64 ? 128 : 64;
    static constexpr int stages = Width < 128 ? 4 : 2, min_blocks = 2;
    using Warps = tilekit::Warps<Target, 1, 4>;
  };
  using Warps = typename Policy::Warps;
  using Own = EachWarp<Target>;
  static constexpr int m = Policy::m, keys_each = Policy::k / Warps::count;

  using Queries = SharedTile<T, Extent<m, Width>>;
  struct Step {
    SharedTile<T, Extent<keys_each, Width>> keys[Warps::count], values[Warps::count];
  };
  using Softmax = OnlineSoftmax<T, m, Own>;

  template <class Args> __device__ __forceinline__ auto task(const Args& args, Work work) const {
    return Task<decltype(args.problem), m, Policy::k>(args.problem, work);
  }

  template <class Args, class Task>
  __device__ __forceinline__ auto channels(const Args& args, const Task& task) const {
    const Coord first{task.head.batch, task.head.key_head(), task.steps.first_key, 0};
    const auto backward = [&args, first](auto& copy, Step& stage, int step) {
#pragma unroll
      for (int warp = 0; warp < Warps::count; ++warp) {
        const Coord at = first.at(first.row - step * Policy::k + warp * keys_each, 0);
        copy(stage.keys[warp], args.k, at), copy(stage.values[warp], args.v, at);
      }
    };
    const auto once = [&args, work = task.work](auto& copy, Queries& tile, int) {
      copy(tile, args.q, work);
    };
    return tilekit::channels(channel<Queries, 1>(min(task.steps.count, 1), once),
                             channel<Step, Policy::stages>(task.steps.count, backward));
  }

  template <class Args, class Task, class Q, class Stages>
  __device__ __forceinline__ void consume(const Args& args, const Task& task, Q& q,
                                          Stages& stages) const {
    Softmax softmax{args.problem.folds_scale ? args.problem.scale * log2_e : 1};
    Accumulator<m, Width, Own> sums;
    const int warp = Warps::index();
    if (stages.steps() > 0) {
      const auto queries = load<Own>(q.wait());
#pragma unroll 1
      for (int step = 0; step < stages.steps(); ++step) {
        const Step& stage = stages.wait();
        Accumulator<m, keys_each, Own> scores;
        mma(scores, queries, transposed(stage.keys[warp]));
        const int key = task.steps.key(step);
        adjust<T>(scores.tile(), task.head, task.steps.needs_mask(key), task.work.row,
                  key + warp * keys_each);
        if (softmax.weigh(scores.tile())) sums.tile() *= softmax.rescale;
        mma(sums, cast<T>(scores.tile()), stage.values[warp]);
        stages.release();
      }
    }
    join(softmax, sums.tile());
    if (warp == 0) finish<T>(args, task.head, task.work, softmax, sums.tile());
  }

 private:
  /// Leaves the first warp with the whole softmax and all sums.
  template <class Sums> static __device__ __forceinline__ void join(Softmax& softmax, Sums& sums) {
    const auto across_warps = [](const typename Softmax::PerRow& own, const auto& op) {
      return bit_cast<typename Softmax::PerRow>(
          combine(bit_cast<Tile<float, EachRow<m, Warps>>>(own), op));
    };
    softmax.move_to(across_warps(softmax.tops, [](float a, float b) { return fmaxf(a, b); }));
    softmax.totals = across_warps(softmax.totals, Sum{});
    sums *= softmax.rescale;
    __shared__ SharedTile<float, Extent<m, Width>> handed;
#pragma unroll 1
    for (int turn = Warps::count - 1; turn >= 0; --turn) {
      if (Warps::index() == turn && turn < Warps::count - 1) sums += load<Own>(handed);
      if (turn == 0) break;
      if (Warps::index() == turn) store(handed, sums);
      Warps::sync();
    }
  }
};

}  // namespace attention
