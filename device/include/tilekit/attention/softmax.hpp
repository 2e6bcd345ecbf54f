// The online softmax of a tile of queries. Scores count in powers of two.
#pragma once

#include "head.hpp"

namespace tilekit::skeletons::attention {

inline constexpr float log2_e = 0x1.715476p0f, ln_2 = 0x1.62e43p-1f,
                       lowest_score = -0x1.fffffep127f;

/// With a bias, what lies below this is not scaled to powers of two, as it would overflow. Scores
/// so large are equal or far apart, so only their order matters.
inline constexpr float lowest_scaled = -0x1p100f;

/// A row's top score has the weight `2^headroom`, so that faint keys keep their digits in `f16`.
template <class T> inline constexpr int headroom = 0;
template <> inline constexpr int headroom<f16> = 14;

/// Of a row whose weights, counted from `top`, come to `total`.
template <class T>
__device__ __forceinline__ float log_sum_exp(float top, float total, bool has_bias) {
  const float log = top + headroom<T> + log2f(total * (1.0f / (1 << headroom<T>)));
  const bool is_scaled = !has_bias || !(log < lowest_scaled * log2_e);
  return is_scaled ? log * ln_2 : log - lowest_scaled * (log2_e - 1);
}

/// What a row's sink and the cache's scale make of its results.
struct Closing {
  float factor = 1, log;

  template <class Head>
  __device__ __forceinline__ Closing(const Head& head, unsigned row, float log_sum_exp)
      : log(log_sum_exp) {
    if constexpr (Head::serves) {
      const auto& serving = head.args.serving;
      factor = serving.value_scale;
      const float sink = serving.sinks ? (*serving.sinks)[head.query(row).head] : -INFINITY;
      if (sink == -INFINITY) return;
      const float lesser = fast_exp(-fabsf(sink - log));
      factor *= (sink > log ? lesser : 1) / (1 + lesser),
          log = fmaxf(sink, log) + ln_2 * log2f(1 + lesser);
    }
  }
};

template <class T, int Len, class Warps> struct OnlineSoftmax {
  using Rows = EachRow<Len, Warps>;
  using PerRow = Tile<float, Rows>;

  /// What a score is multiplied by on its way into the exponent.
  float unit;
  /// Until the end, each thread has only its own part of a total.
  PerRow tops = filled<Rows>(lowest_score), totals = {}, rescale = {};

  /// Counts the totals from higher tops, and sets `rescale`. Under a very low top a total may be
  /// infinite, and must not become the NaN that stands for a score's.
  __device__ __forceinline__ void move_to(const PerRow& higher) {
    rescale = exp2(tops - higher), tops = higher;
    totals = each([](float total, float by) { return by == 0 ? 0 : total * by; }, totals, rescale);
  }

  /// Turns scores into weights. If it returns true, earlier sums must be multiplied by `rescale`.
  template <class Scores> __device__ __forceinline__ bool weigh(Scores& scores) {
    // A row's top moves only when a score passes it by far, which is rare after one step. `T` still
    // holds the weights.
    constexpr float slack = headroom<T> ? headroom<T> + 1.9f : 8;
    const auto greater = [](float a, float b) { return fmaxf(a, b); };
    const auto exponent = [unit = unit](float score, float top) { return fmaf(score, unit, -top); };
    const PerRow peaks = row_parts(scores, greater);
    const bool moves = any_in_warp(each(exponent, peaks, tops) > slack);
    if (moves) {
      const PerRow higher =
          each(greater, tops, each(exponent, combine(peaks, greater), float(headroom<T>)));
      move_to(higher);
    }
    scores = exp2(each(exponent, scores, tops));
    totals += row_parts(scores, Sum{});
    return moves;
  }
};

}  // namespace tilekit::skeletons::attention
