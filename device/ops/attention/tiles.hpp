// FlashAttention with a mask, a bias, GQA and split-K over the keys.
#pragma once

#include "policy.hpp"
#include "slow_path.hpp"
#include "softmax.hpp"

namespace attention {

template <class T, unsigned Width, unsigned TileRows, class Target> struct Tiles {
  using Policy = attention::Policy<T, Width, TileRows, Target>;
  using Warps = typename Policy::Warps;
  static constexpr int m = Policy::m, n = Policy::k;

  using Queries = SharedTile<T, Extent<m, Policy::pitch>>;
  using Keys = SharedTile<T, Extent<n, Policy::pitch>>;
  using Scores = Accumulator<m, n, Warps>;
  using Sums = Accumulator<m, Width, Warps>;
  using Rows = EachRow<m, Warps>;
  using Softmax = OnlineSoftmax<T, m, Warps>;

  template <class Problem> struct Task {
    Work work;
    Head<Problem> head;
    Steps<m, n> steps;
  };

  template <class Args> __device__ __forceinline__ auto task(const Args& args, Work work) const {
    const Head<decltype(args.problem)> head(args.problem, work.outer, work.inner);
    return Task<decltype(args.problem)>{work, head, {head, work}};
  }

  template <class Args, class Task>
  __device__ __forceinline__ auto channels(const Args& args, const Task& task) const {
    const auto backward = [&](const Tiled<T>* from) {
      const Coord first{task.head.batch, task.head.key_head(), task.steps.first_key, 0};
      return channel<Keys, Policy::stages>(task.steps.count, [=](auto& copy, Keys& tile, int step) {
        copy(tile, *from, first.at(first.row - step * n, 0));
      });
    };
    const auto once = [&args, work = task.work](auto& copy, Queries& tile, int) {
      copy(tile, args.q, work);
    };
    return tilekit::channels(channel<Queries, 1>(min(task.steps.count, 1), once), backward(&args.k),
                             backward(&args.v));
  }

  template <class Args, class Task, class Q, class K, class V>
  __device__ __forceinline__ void consume(const Args& args, const Task& task, Q& q, K& k,
                                          V& v) const {
    const auto& problem = args.problem;
    Softmax softmax{problem.folds_scale ? problem.scale * log2_e : 1};
    Sums sums;
    const bool has_rows = task.work.row + Rows::of_warp(0) < int(problem.rows);
    const auto weigh = [&](auto& scores, int step) __attribute__((always_inline)) {
      adjust(scores, task.head, task.steps, task.work.row, task.steps.key(step));
      return softmax.weigh(scores);
    };
    if (k.steps() > 0) {
      if constexpr (Policy::overlaps_softmax) {
        attend_overlapped(q, k, v, weigh, softmax, sums);
      } else {
        // In decoding, most warps only help to copy.
        attend(q, k, v, weigh, softmax, sums, m > 64 || has_rows);
      }
    }
    auto& results = sums.tile();
    if (has_rows) finish(args, task.head, task.work, softmax, results);
  }

 private:
  template <class Q, class K, class V, class Weigh>
  static __device__ __forceinline__ void attend(Q& q, K& k, V& v, const Weigh& weigh,
                                                const Softmax& softmax, Sums& sums, bool works) {
    const auto queries = first_columns<Width>(q.wait());
#pragma unroll 1
    for (int step = 0; step < k.steps(); ++step) {
      Scores scores;
      const Keys& keys = k.wait();
      if (works) mma(scores, queries, transposed(first_columns<Width>(keys)));
      k.release();
      if (works && weigh(scores.tile(), step)) sums.tile() *= softmax.rescale;
      const Keys& values = v.wait();
      if (works) mma(sums, cast<T>(scores.tile()), first_columns<Width>(values));
      v.release();
    }
  }

  /// Each step's softmax runs beside the product of the last step's weights and values.
  template <class Q, class K, class V, class Weigh>
  static __device__ __forceinline__ void attend_overlapped(Q& q, K& k, V& v, const Weigh& weigh,
                                                           const Softmax& softmax, Sums& sums) {
    Scores scores;
    // In registers, they cost the products no reads of shared memory.
    const auto queries = load<Warps>(first_columns<Width>(q.wait()));
    matmul(scores, queries, transposed(first_columns<Width>(k.wait())));
    auto& first = scores.tile();
    k.release(awaited), q.release(awaited);
    weigh(first, 0);
    const Keys* keys = &k.wait(k.steps() > 1);
    auto weights = cast<T>(first);
#pragma unroll 1
    for (int step = 1; step < k.steps();) {
      in_turn<Policy>([&]() __attribute__((always_inline)) {
        matmul(scores, queries, transposed(first_columns<Width>(*keys)));
        mma(sums, weights, first_columns<Width>(v.wait()));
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
    mma(sums, weights, first_columns<Width>(v.wait()));
    sums.tile();
    v.release(awaited);
  }

  /// Makes scores of the products with the keys from `key`: scales, adds the bias and masks.
  template <class Tile, class Head>
  static __device__ __forceinline__ void adjust(Tile& scores, const Head& head,
                                                const Steps<m, n>& steps, int top, int key) {
    const auto& problem = head.problem;
    if (!problem.folds_scale) {
      scores *= problem.bias ? problem.scale : problem.scale * log2_e;
      if (problem.bias) add_bias(scores, head, top, key);
    }
    if (!steps.needs_mask(key)) return;
    const auto ends = each([&](int row) { return head.keys_seen_in(row); }, indices<Rows>(top));
    const auto masked = [](float score, unsigned col, unsigned end) {
      return col < end ? score : -INFINITY;
    };
    scores = each(masked, scores, indices<EachColumn<n, Warps>>(key), ends);
  }

  template <class Tile, class Head>
  static __device__ __forceinline__ void add_bias(Tile& scores, const Head& head, int top,
                                                  int key) {
    const auto bias = head.of(*head.problem.bias, head.index);
    // A taller tile has no registers to spare for addresses, so it is given only a dense bias.
    const int64_t stride = m > 64 ? 1 : bias.col_stride;
    const auto line = [&](unsigned row) { return &bias(min(row, head.problem.rows - 1), 0); };
    // What comes before key 0 is masked later.
    const auto biased = [=](float score, const T* line, int col) {
      const float term = line[unsigned(max(col, 0)) * stride], sum = score + term;
      return term == -INFINITY ? term : fmaf(fmaxf(sum, lowest_scaled), log2_e - 1, sum);
    };
    scores =
        each(biased, scores, each(line, indices<Rows>(top)), indices<EachColumn<n, Warps>>(key));
  }

  /// Whether any row of this warp needs the slow path.
  template <class Head, class Tile>
  static __device__ __forceinline__ bool is_doubtful(const Head& head, Work work,
                                                     const Softmax& softmax, const Tile& sums) {
    const auto& problem = head.problem;
    const auto doubt = [&](float size, float total, float top, unsigned row) {
      // Sums may overflow, here or when splits are joined. A NaN in the total is a score's, and so
      // is the right answer.
      bool doubt = !(size < 0x1p100f) && total == total;
      // With the scale folded in, the rounding of so large a top takes the weights out of range.
      doubt |= problem.folds_scale && fabsf(top) > 0x1p22f && top != lowest_score;
      // A finite score may overflow when it is counted in powers of two, or all may, downwards.
      doubt |= top == INFINITY;
      if (top == lowest_score && work.splits == 1 && !problem.bias && row < problem.rows) {
        doubt |= head.keys_seen_in(row) > 0;
      }
      return int(doubt);
    };
    const auto sizes = row_parts(each([](float sum) { return fabsf(sum); }, sums), Sum{});
    return any_in_warp(each(doubt, sizes, softmax.totals, softmax.tops, indices<Rows>(work.row)));
  }

  template <class Args, class Head, class Tile>
  static __device__ __forceinline__ void finish(const Args& args, const Head& head, Work work,
                                                Softmax& softmax, const Tile& sums) {
    const auto& problem = head.problem;
    const auto& totals = softmax.totals = combine(softmax.totals, Sum{});
    const bool goes_slowly = is_doubtful(head, work, softmax, sums);
    if (args.partials) {
      const Coord at{int(head.batch * problem.heads + head.index), work.split, work.row, 0};
      store(args.partials->sums, sums, at);
      store(args.partials->statistics, softmax.tops, at);
      store(args.partials->statistics, goes_slowly ? filled<Rows>(-1.0f) : totals,
            at.at(at.row, 1));
    } else if (goes_slowly) {
#pragma unroll 1
      for (int i = 0; i < Rows::per_warp && work.row + Rows::of_warp(i) < int(problem.rows); ++i) {
        attend_slowly<T>(args, head, work.row + Rows::of_warp(i));
      }
    } else {
      if (args.log_sum_exp) {
        const auto of_row = [&](float top, float total) {
          return log_sum_exp<T>(top, total, bool(problem.bias));
        };
        store(*args.log_sum_exp, each(of_row, softmax.tops, totals), work);
      }
      store(args.out, sums * each([](float total) { return total == 0 ? 0 : 1 / total; }, totals),
            work);
    }
  }
};

}  // namespace attention
