// One row of attention, a key at a time, for values that a matrix product cannot take.
//
// A product gives a masked key the weight 0, and 0 times a NaN or an infinity in its value is NaN.
// The kernels notice that, and scores or sums too large for their shortcuts, and come here.
#pragma once

#include "../wave.hpp"
#include "task.hpp"

namespace tilekit::detail::attention {

inline constexpr int max_width = 128;

/// A row's results, of which each lane has every `wave_size`th.
struct RowResults {
  static constexpr int len = max_width / wave_size;

  float values[len] = {};

  static __device__ __forceinline__ unsigned col(int i) { return i * wave_size + lane_id(); }

  template <class Problem>
  __device__ __forceinline__ void store(const Head<Problem>& head, unsigned row,
                                        float log_sum_exp) const {
    const auto out = head.of(head.problem.out);
    using T = remove_pointer_t<decltype(out.data)>;
#pragma unroll
    for (int i = 0; i < len; ++i) {
      if (col(i) < out.cols) out(row, col(i)) = T(values[i]);
    }
    if (head.problem.log_sum_exp && lane_id() == 0) {
      head.of (*head.problem.log_sum_exp)(row, 0) = log_sum_exp;
    }
  }
};

/// Every lane of the wave calls it.
template <class Problem>
__device__ __forceinline__ void attend_carefully(const Head<Problem>& head, unsigned row) {
  const Problem& problem = head.problem;
  RowResults results;
  float top = -INFINITY, total = 0;
#pragma unroll 1
  for (int key = head.keys_seen_in(row); key-- > 0;) {
    const float bias = problem.bias ? float(head.of(*problem.bias)(row, key)) : 0;
    if (bias == -INFINITY) continue;
    const auto q = head.of(problem.q), k = head.of(problem.k, head.key_head());
    float product = 0;
#pragma unroll 1
    for (unsigned col = lane_id(); col < q.cols; col += wave_size) {
      product += float(q(row, col)) * float(k(key, col));
    }
    const float score = wave_reduce(product, Sum{}) * problem.scale + bias;
    if (score == -INFINITY) continue;
    const float next_top = fmaxf(top, score);
    const float kept = total * expf(top - next_top), weight = expf(score - next_top);
    const auto v = head.of(problem.v, head.key_head());
    top = next_top, total = kept + weight;
    // A running mean cannot overflow, as a sum could.
    const float old_share = kept / total, new_share = weight / total;
#pragma unroll
    for (int i = 0; i < RowResults::len; ++i) {
      if (results.col(i) >= v.cols) continue;
      results.values[i] = results.values[i] * old_share + new_share * float(v(key, results.col(i)));
    }
  }
  results.store(head, row, top + logf(total));
}

}  // namespace tilekit::detail::attention
