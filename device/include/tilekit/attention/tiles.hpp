// FlashAttention with masks, a bias, GQA and split-K over the keys.
#pragma once

#include "policy.hpp"
#include "results.hpp"
#include "task.hpp"

namespace tilekit::skeletons::attention {

/// One that `IsPlain` has no bias and no splits. Its code is half as long, and so starts sooner.
template <class T, class Functor, int TileRows, bool IsPlain, class Target> struct Tiles {
  static constexpr int Width = Functor::width, ValueWidth = value_width<Width>;
  static constexpr bool serves = !is_same<Functor, Dense<Width>>;
  using Policy = TilePolicy<T, Width, TileRows, serves, Target>;
  using Warps = typename Policy::Warps;
  static constexpr int m = Policy::m, n = Policy::k;

  using Queries = SharedTile<T, Extent<m, Policy::template pitch<Width>>>;
  using Keys = SharedTile<T, Extent<n, Policy::template pitch<Width>>>;
  using Values = SharedTile<T, Extent<n, Policy::template pitch<ValueWidth>>>;
  using Scores = Accumulator<m, n, Warps>;
  using Sums = Accumulator<m, ValueWidth, Warps>;
  using Rows = EachRow<m, Warps>;
  using Softmax = OnlineSoftmax<T, m, Warps>;

  template <class Args> __device__ __forceinline__ auto task(const Args& args, Work work) const {
    return Task<Args, Functor, m, n>::of(args, work);
  }

  template <class Args> __device__ __forceinline__ void warm(const Args& args) const {
    prefetch(args.q), prefetch(args.k), prefetch(args.v), prefetch(args.out);
  }

  template <class Args, class Task>
  __device__ __forceinline__ auto channels(const Args& args, const Task& task) const {
    const Coord corner = task.work.at(task.head.first_query + task.work.row, 0);
    const auto once = [&args, corner](auto& copy, Queries& tile, int) {
      copy(tile, args.q, corner);
    };
    return tilekit::channels(channel<Queries, Policy::query_stages>(min(task.steps.count, 1), once),
                             backward<Keys, false>(args, task), backward<Values, true>(args, task));
  }

  template <class Args, class Task, class Q, class K, class V>
  __device__ __forceinline__ void consume(const Args& args, const Task& task, Q& q, K& k,
                                          V& v) const {
    Softmax softmax{IsPlain ? args.problem.scale * log2_e : exponent_unit(task.head)};
    Sums sums;
    // Kept across the mainloop, it would spill on sm_120.
    const auto has_rows = [&] { return task.work.row + Rows::of_warp(0) < int(task.head.rows()); };
    const auto weigh = [&](auto& scores, int step) __attribute__((always_inline)) {
      const int key = task.steps.key(step);
      adjust<T, IsPlain>(scores, task.head.again(), task.steps.needs_mask(key), task.work.row, key);
      return softmax.weigh(scores);
    };
    if (k.steps() > 0) {
      if constexpr (Policy::overlaps_softmax) {
        if (task.work.row + Rows::of_warp(0) / 64 * 64 >= int(task.head.rows()))
          return stand_by(q, k, v);
        attend_overlapped(q, k, v, weigh, softmax, sums);
      } else {
        // With few rows, some warps only help to copy.
        attend(q, k, v, weigh, softmax, sums, m > 64 || has_rows(), args.out.cols());
      }
    }
    auto& results = sums.tile();
    if (!has_rows()) return;
    softmax.totals = combine(softmax.totals, Sum{});
    finish<T, IsPlain>(task.head.again(), task.work, softmax, results);
  }

 private:
  template <class Stage, bool OfValues, class Args, class Task>
  static __device__ __forceinline__ auto backward(const Args& args, const Task& task) {
    const auto& head = task.head;
    const bool is_ragged = serves && args.serving.key_offsets;
    const Coord first{is_ragged ? 0 : head.entry, head.key_head(),
                      head.first_key + task.steps.first_key, 0};
    const auto load = [&args, &task, first](auto& copy, Stage& tile,
                                            int step) __attribute__((always_inline)) {
      if constexpr (serves) {
        // Only TMA gains from rows that follow each other.
        if (!Target::is_sm90 || args.serving.scatters)
          return task.template copy_keys<OfValues>(copy, tile, step);
      }
      copy(tile, OfValues ? args.v : args.k, first.at(first.row - step * n, 0));
    };
    return channel<Stage, OfValues ? Policy::value_stages : Policy::stages>(task.steps.count, load);
  }

  template <class Q, class K, class V, class Weigh>
  static __device__ __forceinline__ void attend(Q& q, K& k, V& v, const Weigh& weigh,
                                                const Softmax& softmax, Sums& sums, bool works,
                                                int width) {
    const auto queries = first_columns<Width>(q.wait());
#pragma unroll 1
    for (int step = 0; step < k.steps(); ++step) {
      Scores scores;
      const Keys& keys = k.wait();
      if (works) mma(scores, queries, transposed(first_columns<Width>(keys)));
      k.release();
      if (works && weigh(scores.tile(), step)) sums.tile() *= softmax.rescale;
      const Values& values = v.wait();
      if (works) mma(sums, cast<T>(scores.tile()), first_columns<ValueWidth>(values, width));
      v.release();
    }
  }

  template <class Operand> static __device__ __forceinline__ auto held(const Operand& queries) {
    if constexpr (Policy::holds_queries) {
      return load<Warps>(queries);
    } else {
      return queries;
    }
  }

  /// A warpgroup with no rows leaves the tensor cores to the others.
  template <class Q, class K, class V>
  static __device__ __forceinline__ void stand_by(Q& q, K& k, V& v) {
    q.wait(), q.release(awaited);
#pragma unroll 1
    for (int step = 0; step < k.steps(); ++step) {
      k.wait(), k.release(awaited);
      if (step > 0) in_turn<Policy>([] {});
      v.wait(), v.release(awaited);
    }
  }

  /// Each step's softmax runs beside the product of the last step's weights and values.
  template <class Q, class K, class V, class Weigh>
  static __device__ __forceinline__ void attend_overlapped(Q& q, K& k, V& v, const Weigh& weigh,
                                                           const Softmax& softmax, Sums& sums) {
    Scores scores;
    const auto queries = held(first_columns<Width>(q.wait()));
    matmul(scores, queries, transposed(first_columns<Width>(k.wait())));
    auto& first = scores.tile();
    k.release(awaited), q.release(awaited, Policy::holds_queries);
    weigh(first, 0);
    const Keys* keys = &k.wait(k.steps() > 1);
    auto weights = cast<T>(first);
#pragma unroll 1
    for (int step = 1; step < k.steps();) {
      in_turn<Policy>([&]() __attribute__((always_inline)) {
        matmul(scores, queries, transposed(first_columns<Width>(*keys)));
        mma(sums, weights, first_columns<ValueWidth>(v.wait()));
      });
      auto& latest = scores.tile(in_flight<1>);
      k.release(awaited);
      const bool has_moved = weigh(latest, step);
      // Here the wait hides behind the product, whose own wait ptxas cannot move above it.
      keys = &k.wait(++step < k.steps());
      auto& earlier = sums.tile();
      v.release(awaited);
      weights = cast<T>(latest);
      if (has_moved) earlier *= softmax.rescale;
    }
    if constexpr (!Policy::holds_queries) q.release(awaited);
    mma(sums, weights, first_columns<ValueWidth>(v.wait()));
    sums.tile();
    v.release(awaited);
  }
};

/// The tuned instances. On sm_90 they are plain.
template <class T, unsigned Width, unsigned Rows, class Target>
using DenseTiles = Tiles<T, Dense<Width>, Rows, Target::is_sm90, Target>;

/// The instance with every option.
template <class Functor, class Args, class Target>
using ServingTiles =
    Tiles<typename decltype(Args::out)::Element, Functor, Target::pick(128, 64, 64), false, Target>;

}  // namespace tilekit::skeletons::attention
