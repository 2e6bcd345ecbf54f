// One row of attention, a key at a time, for values that a matrix product cannot take.
//
// A product gives a masked key the weight 0, and 0 times a NaN or an infinity in its value is NaN.
// The kernels notice that, and scores or sums too large for their shortcuts, and come here.
#pragma once

#include "head.hpp"

namespace attention {

/// A row's results, of which each lane has some neighbours.
struct RowResults {
  static constexpr int len = MAX_WIDTH / wave_size;

  float values[len] = {};

  static __device__ __forceinline__ unsigned col(int i) { return lane_id() * len + i; }

  template <class T, class Args, class Head>
  __device__ __forceinline__ void store(const Args& args, const Head& head, unsigned row,
                                        float log_sum_exp) const {
    const auto out = head.of(args.out, head.index);
#pragma unroll
    for (int i = 0; i < len; ++i) {
      if (col(i) < out.cols) out(row, col(i)) = T(values[i]);
    }
    if (args.log_sum_exp && lane_id() == 0) {
      head.of(*args.log_sum_exp, head.index)(row, 0) = log_sum_exp;
    }
  }
};

/// Every lane of the warp calls it.
template <class T, class Args, class Head>
__device__ __forceinline__ void attend_slowly(const Args& args, const Head& head, unsigned row) {
  const auto& problem = head.problem;
  RowResults results;
  float top = -INFINITY, total = 0;
#pragma unroll 1
  for (int key = head.keys_seen_in(row); key-- > 0;) {
    const float bias = problem.bias ? float(head.of(*problem.bias, head.index)(row, key)) : 0;
    if (bias == -INFINITY) continue;
    const auto q = head.of(args.q, head.index), k = head.of(args.k, head.key_head());
    float product = 0;
#pragma unroll 1
    for (unsigned col = lane_id(); col < q.cols; col += wave_size) {
      product += float(q(row, col)) * float(k(key, col));
    }
    const float score = wave_reduce(product, Sum{}) * problem.scale + bias;
    if (score == -INFINITY) continue;
    const float next_top = fmaxf(top, score);
    const float kept = total * expf(top - next_top), weight = expf(score - next_top);
    const auto v = head.of(args.v, head.key_head());
    top = next_top, total = kept + weight;
    // A running mean cannot overflow, as a sum could.
    const float old_share = kept / total, new_share = weight / total;
#pragma unroll
    for (int i = 0; i < RowResults::len; ++i) {
      if (results.col(i) >= v.cols) continue;
      results.values[i] = results.values[i] * old_share + new_share * float(v(key, results.col(i)));
    }
  }
  results.store<T>(args, head, row, top + logf(total));
}

}  // namespace attention
