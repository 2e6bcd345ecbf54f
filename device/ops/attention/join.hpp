// One row's shares of the keys, each with a softmax of its own, made into one by a warp.
#pragma once

#include "slow_path.hpp"
#include "softmax.hpp"

namespace attention {

struct Joined {
  using Terms = Pack<float, RowResults::len>;

  RowResults sums;
  float top = lowest_score, total = 0;
  bool is_doubtful = false;

  /// A share's statistics are its top score, and its total weight or -1 for the slow path. The
  /// shares lie `step` rows apart. The rows of sums are `pitch` apart, and that and their `width`
  /// are whole packs.
  __device__ __forceinline__ Joined(const float* statistics, const float* terms, unsigned shares,
                                    size_t step, size_t pitch, unsigned width) {
    constexpr unsigned at_once = 8;
    terms += min(sums.col(0), width - RowResults::len);
#pragma unroll 1
    for (unsigned first = 0; first < shares; first += at_once) {
      Pack<float, 2> own[at_once];
      Terms rows[at_once] = {};
      float higher = top;
#pragma unroll
      for (unsigned i = 0; i < at_once; ++i, statistics += 2 * step, terms += step * pitch) {
        own[i] = {lowest_score, 0};
        if (first + i < shares)
          own[i] = load_pack<2>(statistics), rows[i] = load_pack<RowResults::len>(terms);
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
        for (int j = 0; j < RowResults::len; ++j) sums.values[j] += weight * rows[i][j];
      }
    }
  }

  /// As a share for another to join.
  __device__ __forceinline__ void save(float* statistics, float* terms, unsigned width) const {
    if (lane_id() == 0) store_pack(statistics, Pack<float, 2>{top, is_doubtful ? -1 : total});
    if (sums.col(0) < width) store_whole(terms + sums.col(0), bit_cast<Terms>(sums));
  }

  template <class T, class Args, class Head>
  __device__ __forceinline__ void finish(const Args& args, const Head& head, unsigned row) {
    // Every score may have overflowed downwards.
    if (__builtin_expect(is_doubtful || (top == lowest_score && !head.problem.bias), false)) {
      return attend_slowly<T>(args, head, row);
    }
    const float share = total == 0 ? 0 : 1 / total;
#pragma unroll
    for (float& sum : sums.values) sum *= share;
    sums.store<T>(args, head, row,
                  args.log_sum_exp ? log_sum_exp<T>(top, total, bool(head.problem.bias)) : 0);
  }
};

}  // namespace attention
