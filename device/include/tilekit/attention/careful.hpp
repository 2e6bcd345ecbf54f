// One row of attention, a key at a time, for values that a matrix product cannot take.
//
// A product gives a masked key the weight 0, and 0 times a NaN or an infinity in its value is NaN.
// The kernels notice that, and a score too large for their shortcuts, and come here.
#pragma once

#include "../wave.hpp"
#include "task.hpp"

namespace tilekit::detail::attention {

inline constexpr int max_width = 128;

/// A row's results, of which each lane has every `wave_size`th.
struct RowSums {
  static constexpr int len = max_width / wave_size;

  float sums[len] = {}, total = 0;

  static __device__ __forceinline__ unsigned col(int i) { return i * wave_size + lane_id(); }

  /// `top` is the score that has the weight 1.
  template <class Problem>
  __device__ __forceinline__ void store(const Head<Problem>& head, unsigned row, float top) const {
    const auto out = head.of(head.problem.out);
    using T = remove_pointer_t<decltype(out.data)>;
#pragma unroll
    for (int i = 0; i < len; ++i) {
      if (col(i) < out.cols) out(row, col(i)) = T(total == 0 ? 0 : sums[i] / total);
    }
    if (head.problem.log_sum_exp && lane_id() == 0) {
      head.of (*head.problem.log_sum_exp)(row, 0) = top + logf(total);
    }
  }
};

/// Every lane of the wave calls it.
template <class Problem>
__device__ __forceinline__ void attend_carefully(const Head<Problem>& head, unsigned row) {
  const Problem& problem = head.problem;
  RowSums results;
  float top = -INFINITY;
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
    const float kept = expf(top - next_top), weight = expf(score - next_top);
    const auto v = head.of(problem.v, head.key_head());
    top = next_top, results.total = results.total * kept + weight;
#pragma unroll
    for (int i = 0; i < RowSums::len; ++i) {
      if (results.col(i) >= v.cols) continue;
      results.sums[i] = results.sums[i] * kept + weight * float(v(key, results.col(i)));
    }
  }
  results.store(head, row, top);
}

}  // namespace tilekit::detail::attention
