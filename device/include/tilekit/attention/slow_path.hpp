// One row of attention, a key at a time, for values that a matrix product cannot take.
//
// A product gives a masked key the weight 0, and 0 times a NaN or an infinity in its value is NaN.
// The kernels notice that, and scores or sums too large for their shortcuts, and come here.
#pragma once

#include "scores.hpp"

namespace tilekit::skeletons::attention {

/// A row's results, of which each lane has some neighbours.
template <int Width> struct RowResults {
  static constexpr int len = (value_width<Width> < 128 ? 128 : value_width<Width>) / wave_size;

  float values[len] = {};

  static __device__ __forceinline__ unsigned col(int i) { return afresh(lane_id()) * len + i; }

  template <class T, class Head>
  __device__ __forceinline__ void store(const Head& head, unsigned row, float log_sum_exp) const {
    const auto& args = head.args;
    const Closing closing(head, row, log_sum_exp);
    const auto out = head.line(args.out, row);
#pragma unroll
    for (int i = 0; i < len; ++i) {
      if (col(i) < out.len) out[col(i)] = T(values[i] * closing.factor);
    }
    if (args.log_sum_exp && col(0) == 0) head.line(*args.log_sum_exp, row)[0] = closing.log;
  }
};

/// Calls `visit(line)` with a row of `k` or `v`, unless that stands for zeros.
template <bool OfValues, class Head, class Visit>
__device__ __forceinline__ void with_cached(const Head& head, int key, const Visit& visit) {
  const auto from = [&](const auto& operand) {
    const auto line = head.key_lines(operand)(key);
    if (line.data && line.len > 0) visit(line);
  };
  const auto& args = head.args;
  if (Head::serves && args.serving.codes) return from((*args.serving.codes)[OfValues]);
  from(OfValues ? args.v : args.k);
}

/// Every lane of the warp calls it.
template <class T, class Head>
__device__ __forceinline__ void attend_slowly(const Head& own, unsigned row) {
  RowResults<Head::width> results;
  float top = -INFINITY, total = 0;
  const KeyRange seen = own.seen_in(row);
#pragma unroll 1
  for (int key = uniform(seen.end), first = uniform(seen.first); key-- > first;) {
    const Head head = own.again();
    const auto& problem = head.problem;
    const float bias = problem.bias ? float(head.bias_line(row)[key]) : 0;
    if (bias == -INFINITY) continue;
    if constexpr (Head::has_keeps) {
      if (!head.functor().keeps(head.query(row), key)) continue;
    }
    const auto q = head.line(head.args.q, row);
    float score = 0;
    with_cached<false>(own.again(), key, [&](const auto& k) {
#pragma unroll 1
      for (unsigned col = lane_id(); col < q.len; col += wave_size)
        score += float(q[col]) * float(k[col]);
    });
    score = wave_reduce(score, Sum{});
    const float scale_over_cap = Head::serves ? head.args.serving.scale_over_cap : 0;
    score = (scale_over_cap != 0 ? capped<T>(score, scale_over_cap) : score) * problem.scale;
    if constexpr (Head::has_score) score = head.functor().score(score, head.query(row), key);
    score += bias;
    if (score == -INFINITY) continue;
    const float next_top = fmaxf(top, score);
    const float kept = total * expf(top - next_top), weight = expf(score - next_top);
    top = next_top, total = kept + weight;
    // A running mean cannot overflow, as a sum could.
    const float old_share = kept / total, new_share = weight / total;
#pragma unroll
    for (float& value : results.values) value *= old_share;
    with_cached<true>(own.again(), key, [&](const auto& v) {
#pragma unroll
      for (int i = 0; i < results.len; ++i) {
        const float before = results.values[i],
                    term = float(v[min(results.col(i), unsigned(v.len) - 1)]);
        float mean = before + new_share * term;
        // The rounded shares may come to a little over 1.
        if (sizeof(T) == 4 && isinf(mean) && isfinite(before) && isfinite(term))
          mean = copysignf(0x1.fffffep127f, mean);
        results.values[i] = mean;
      }
    });
  }
  results.template store<T>(own.again(), row, top + logf(total));
}

}  // namespace tilekit::skeletons::attention
