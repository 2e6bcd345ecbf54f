// A tile's results, or its split's share of them.
#pragma once

#include "slow_path.hpp"

namespace tilekit::skeletons::attention {

/// Whether any row of this warp needs the slow path.
template <class Head, class Softmax, class Tile>
__device__ __forceinline__ bool is_doubtful(const Head& head, Work work, const Softmax& softmax,
                                            const Tile& sums) {
  const auto doubt = [&](float size, float total, float top, unsigned row) {
    // Sums may overflow, here or when splits are joined. A NaN in the total is a score's, and so
    // is the right answer.
    bool doubt = !(size < 0x1p100f) && total == total;
    // With the scale folded in, the rounding of so large a top takes the weights out of range.
    doubt |= head.folds_scale() && fabsf(top) > 0x1p22f && top != lowest_score;
    // A finite score may overflow when it is counted in powers of two, or all may, downwards.
    doubt |= top == INFINITY;
    const KeyRange seen = head.seen_in(row);
    doubt |=
        (top == lowest_score) & (work.splits == 1) & !head.may_mask() & (seen.first < seen.end);
    return int(doubt & (row < head.rows()));
  };
  const auto sizes = row_parts(each([](float sum) { return fabsf(sum); }, sums), Sum{});
  return any_in_warp(
      each(doubt, sizes, softmax.totals, softmax.tops, indices<typename Softmax::Rows>(work.row)));
}

/// Writes the log-sum-exps of the rows from `top` if it `leads`, and gives what their sums are to
/// be multiplied by. The softmax's totals have been combined.
template <class T, class Head, class Softmax>
__device__ __forceinline__ auto close_rows(const Head& head, int top, const Softmax& softmax,
                                           bool leads = true) {
  using Rows = typename Softmax::Rows;
  const auto& args = head.args;
  const auto close = [&](float top, float total, unsigned row) {
    const bool needs_log = args.log_sum_exp || (Head::serves && args.serving.sinks);
    const float log = needs_log ? log_sum_exp<T>(top, total, bool(head.problem.bias)) : 0;
    const Closing closing(head, row, log);
    if (args.log_sum_exp && leads && Rows::leads() && row < head.rows())
      head.line(*args.log_sum_exp, row)[0] = closing.log;
    return total == 0 ? 0 : __fdividef(1, total) * closing.factor;
  };
  return each(close, softmax.tops, softmax.totals, indices<Rows>(top));
}

/// For the kernel of tiles.
template <class T, bool IsPlain, class Head, class Softmax, class Shape>
__device__ __forceinline__ void finish(const Head& head, Work work, const Softmax& softmax,
                                       const Tile<float, Shape>& sums) {
  using Rows = typename Softmax::Rows;
  const auto& args = head.args;
  const bool goes_slowly = is_doubtful(head, work, softmax, sums);
  if (!IsPlain && args.partials) {
    const Coord at{int(head.entry * head.problem.heads + head.index), work.split, work.row, 0};
    // Not by TMA, after which compute-sanitizer's initcheck reports the merge's reads.
    store(args.partials->sums.matrix(at), sums, at.row, 0);
    store(args.partials->statistics, softmax.tops, at);
    store(args.partials->statistics, goes_slowly ? filled<Rows>(-1.0f) : softmax.totals,
          at.at(at.row, 1));
  } else if (__builtin_expect(goes_slowly, false)) {
#pragma unroll 1
    for (int i = 0; i < Rows::per_warp && work.row + Rows::of_warp(i) < int(head.rows()); ++i) {
      attend_slowly<T>(head, work.row + Rows::of_warp(i));
    }
  } else if constexpr (Head::serves) {
    const Work corner{work.at(head.first_query + work.row, 0)};
    store(args.out, sums * close_rows<T>(head, work.row, softmax),
          FittedWork{corner, int(head.rows()) - work.row, Shape::cols});
  } else {
    store(args.out, sums * close_rows<T>(head, work.row, softmax), work);
  }
}

}  // namespace tilekit::skeletons::attention
