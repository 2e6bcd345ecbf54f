// The kernel that joins the splits of the keys, with a warp for each row.
#pragma once

#include <tilekit/primitives.hpp>

#include "slow_path.hpp"
#include "softmax.hpp"

namespace attention {

template <class T> struct Merge {
  template <class Args> __device__ void operator()(const Args& args) const {
    const auto& problem = args.problem;
    const unsigned line = blockIdx.x * (blockDim.x / wave_size) + threadIdx.x / wave_size;
    const unsigned number = line / problem.rows, row = line % problem.rows;
    if (number >= args.sums.shape(0)) return;
    const Head<decltype(args.problem)> head(problem, number / problem.heads,
                                            number % problem.heads);
    const unsigned splits = args.sums.shape(1), width = args.sums.shape(3);
    const auto statistics = [&](unsigned split) { return &args.statistics(number, split, row); };

    float top = lowest_score;
    bool is_doubtful = false;
    for (unsigned split = lane_id(); split < splits; split += wave_size) {
      top = fmaxf(top, statistics(split)[0]), is_doubtful |= statistics(split)[1] < 0;
    }
    top = wave_reduce(top, Max{});
    // Every score may have overflowed downwards.
    is_doubtful |= top == lowest_score && !problem.bias;
    if (__any_sync(0xffffffffu, is_doubtful)) return attend_slowly<T>(reloaded(args), head, row);

    RowResults results;
    float total = 0;
#pragma unroll 8
    for (unsigned split = 0; split < splits; ++split) {
      const float* const sums = &args.sums(number, split, row);
      const float weight = exp2f(statistics(split)[0] - top);
      total += weight * statistics(split)[1];
#pragma unroll
      for (int i = 0; i < RowResults::len; ++i) {
        results.values[i] += weight * sums[min(results.col(i), width - 1)];
      }
    }
#pragma unroll
    for (float& value : results.values) value = total == 0 ? 0 : value / total;
    results.store<T>(reloaded(args), head, row, log_sum_exp<T>(top, total, bool(problem.bias)));
  }
};

}  // namespace attention
