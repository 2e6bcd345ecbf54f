// One row's shares of the keys, each with a softmax of its own, made into one by a warp.
#pragma once

#include "slow_path.hpp"

namespace tilekit::skeletons::attention {

/// Partial results lie by the piece's slot, then by head, then by split, and then by row.
__device__ __forceinline__ size_t first_line(size_t slot, unsigned heads, unsigned head,
                                             unsigned splits, unsigned split) {
  return slot * heads + size_t(head) * splits + split;
}

/// For each of the first `rows`, as `Joined` takes them. The totals have been combined.
template <class Softmax>
__device__ __forceinline__ void save_statistics(float* to, const Softmax& softmax, bool goes_slowly,
                                                int rows) {
  using Rows = typename Softmax::Rows;
#pragma unroll
  for (int i = 0; i < Rows::packs_per_thread; ++i) {
    const Pack<float, 2> own{softmax.tops.packs[i][0],
                             goes_slowly ? -1 : softmax.totals.packs[i][0]};
    if (Rows::leads() && Rows::index(i) < rows) store_pack(to + 2 * Rows::index(i), own);
  }
}

template <int Width> struct Joined {
  static constexpr int len = RowResults<Width>::len;
  using Terms = Pack<float, len>;

  RowResults<Width> sums;
  float top = lowest_score, total = 0;
  bool is_doubtful = false;

  /// A share's statistics are its top score, and its total weight or -1 for the slow path. The
  /// shares lie `step` rows apart. The rows of sums are `pitch` apart, and that and their `width`
  /// are whole packs.
  __device__ __forceinline__ Joined(const float* statistics, const float* terms, unsigned shares,
                                    size_t step, size_t pitch, unsigned width) {
    constexpr unsigned at_once = len > 8 ? 4 : 8;
    terms += min(sums.col(0), width - len);
#pragma unroll 1
    for (unsigned first = 0; first < shares; first += at_once) {
      Pack<float, 2> own[at_once];
      Terms rows[at_once] = {};
      float higher = top;
#pragma unroll
      for (unsigned i = 0; i < at_once; ++i, statistics += 2 * step, terms += step * pitch) {
        own[i] = {lowest_score, 0};
        if (first + i < shares) own[i] = load_pack<2>(statistics), rows[i] = load_packs<len>(terms);
      }
#pragma unroll
      for (const auto& share : own) higher = fmaxf(higher, share[0]), is_doubtful |= share[1] < 0;
      const float kept = fast_exp2(top - higher);
      top = higher, total *= kept;
#pragma unroll
      for (float& sum : sums.values) sum *= kept;
#pragma unroll
      for (unsigned i = 0; i < at_once; ++i) {
        const float weight = fast_exp2(own[i][0] - top);
        total += weight * own[i][1];
#pragma unroll
        for (int j = 0; j < len; ++j) sums.values[j] += weight * rows[i][j];
      }
    }
  }

  /// As a share for another to join.
  __device__ __forceinline__ void save(float* statistics, float* terms, unsigned width) const {
    if (lane_id() == 0) store_pack(statistics, Pack<float, 2>{top, is_doubtful ? -1 : total});
    if (sums.col(0) < width) store_whole(terms + sums.col(0), bit_cast<Terms>(sums));
  }

  template <class T, class Head>
  __device__ __forceinline__ void finish(const Head& head, unsigned row) {
    // Every score may have overflowed downwards.
    if (__builtin_expect(is_doubtful || (top == lowest_score && !head.may_mask()), false)) {
      return attend_slowly<T>(head, row);
    }
    const float share = total == 0 ? 0 : 1 / total;
#pragma unroll
    for (float& sum : sums.values) sum *= share;
    const bool needs_log = head.args.log_sum_exp || (Head::serves && head.args.serving.sinks);
    sums.template store<T>(head, row,
                           needs_log ? log_sum_exp<T>(top, total, bool(head.problem.bias)) : 0);
  }
};

}  // namespace tilekit::skeletons::attention
