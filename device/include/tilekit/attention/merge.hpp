// The kernel that joins the parts of the keys, with a wave for each row.
#pragma once

#include "softmax.hpp"

namespace tilekit::detail::attention {

template <class T> struct Merge {
  template <class Problem> __device__ void operator()(const Problem& problem) const {
    const unsigned line = blockIdx.x * (blockDim.x / wave_size) + threadIdx.x / wave_size;
    if (line / problem.rows >= problem.all_heads) return;
    const Head<Problem> head(problem, line / problem.rows);
    const unsigned row = line % problem.rows, width = problem.width;
    const float* const parts = head.partial(row, 0);

    float top = lowest_score;
    bool is_doubtful = false;
    for (unsigned part = lane_id(); part < problem.parts; part += wave_size) {
      const float* const statistics = parts + part * (width + 2) + width;
      top = fmaxf(top, statistics[0]), is_doubtful |= statistics[1] < 0;
    }
    top = wave_reduce(top, Max{});
    // Every score may have overflowed downwards.
    is_doubtful |= top == lowest_score && !problem.bias;
    if (__any_sync(whole_wave, is_doubtful)) return attend_carefully(head, row);

    RowResults results;
    float total = 0;
#pragma unroll 4
    for (unsigned part = 0; part < problem.parts; ++part) {
      const float* const sums = parts + part * (width + 2);
      const float weight = fast_exp2(sums[width] - top);
      total += weight * sums[width + 1];
#pragma unroll
      for (int i = 0; i < RowResults::len; ++i) {
        results.values[i] += weight * sums[min(results.col(i), width - 1)];
      }
    }
#pragma unroll
    for (float& value : results.values) value = total == 0 ? 0 : value / total;
    results.store(head, row, log_sum_exp<T>(top, total, bool(problem.bias)));
  }
};

}  // namespace tilekit::detail::attention
