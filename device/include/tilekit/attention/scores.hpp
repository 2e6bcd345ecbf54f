// From products to scores: the cap, the scale, the functor, the bias and the masks.
#pragma once

#include "softmax.hpp"

namespace tilekit::skeletons::attention {

/// Of a product that has been scaled, and its term of the bias.
__device__ __forceinline__ float biased_score(float scaled, float term) {
  const float sum = scaled + term;
  return term == -INFINITY ? term : fmaf(fmaxf(sum, lowest_scaled), log2_e - 1, sum);
}

/// With a soft cap, what `problem.scale` then multiplies.
template <class T> __device__ __forceinline__ float capped(float product, float scale_over_cap) {
  const float x = product * scale_over_cap;
  return is_float16<T> ? fast_tanh(x) : tanhf(x);
}

/// What a score is multiplied by on its way into the exponent.
template <class Head> __device__ __forceinline__ float exponent_unit(const Head& head) {
  return !head.folds_scale() ? 1 : Head::has_score ? log2_e : head.problem.scale * log2_e;
}

template <class T, int m, int n, class Warps, class Head>
__device__ __forceinline__ void add_bias(Tile<float, Fragments<m, n, Warps>>& scores,
                                         const Head& head, int top, int key) {
  // A taller tile has no registers to spare for addresses, so it is given only a dense bias.
  const int64_t stride = m > 64 ? 1 : head.problem.bias->stride(3);
  const auto line = [&](unsigned row) { return head.bias_line(min(row, head.rows() - 1)).data; };
  // What lies outside the keys is masked later.
  const unsigned last = head.keys - 1;
  const auto biased = [=](float score, const T* line, int col) {
    return biased_score(score, line[min(unsigned(col), last) * stride]);
  };
  scores = each(biased, scores, each(line, indices<EachRow<m, Warps>>(top)),
                indices<EachColumn<n, Warps>>(key));
}

/// `change(score, query, key)` of each. A key below the first is masked later, and stands for that.
template <int m, int n, class Warps, class Head, class Change>
__device__ __forceinline__ void change_each(Tile<float, Fragments<m, n, Warps>>& scores,
                                            const Head& head, int top, int key,
                                            const Change& change) {
  const auto queries =
      each([&](unsigned row) { return head.query(row); }, indices<EachRow<m, Warps>>(top));
  // Shared with the mask, the columns would each hold a register until then.
  using Cols = EachColumn<n, Warps>;
  const int own = int(unhoisted(key + Cols::index(0)));
  Tile<int, Cols> cols;
#pragma unroll
  for (int i = 0; i < Cols::packs_per_thread; ++i) cols.packs[i][0] = max(own + Cols::offset(i), 0);
  scores = each(change, scores, queries, cols);
}

/// Makes scores of the products with the keys from `key`.
template <class T, bool IsPlain = false, int m, int n, class Warps, class Head>
__device__ __forceinline__ void adjust(Tile<float, Fragments<m, n, Warps>>& scores,
                                       const Head& head, bool needs_mask, int top, int key) {
  const auto& problem = head.problem;
  if constexpr (Head::serves) {
    const float by = head.args.serving.scale_over_cap;
    if (by != 0) scores = each([=](float product) { return capped<T>(product, by); }, scores);
  }
  if constexpr (Head::has_score) {
    change_each(scores, head, top, key, [&](float product, Query query, int col) {
      return head.functor().score(product * problem.scale, query, col);
    });
  }
  if (!IsPlain && !head.folds_scale()) {
    if (!Head::has_score) scores *= problem.bias ? problem.scale : problem.scale * log2_e;
    if (problem.bias) add_bias<T>(scores, head, top, key);
  }
  if constexpr (Head::has_keeps) {
    change_each(scores, head, top, key, [&](float score, Query query, int col) {
      return head.functor().keeps(query, col) ? score : -INFINITY;
    });
  }
  if (!needs_mask) return;
  const auto ranges =
      each([&](int row) { return head.seen_in(row); }, indices<EachRow<m, Warps>>(top));
  const auto masked = [](float score, int col, KeyRange seen) {
    return unsigned(col - seen.first) < unsigned(seen.end - seen.first) ? score : -INFINITY;
  };
  scores = each(masked, scores, indices<EachColumn<n, Warps>>(key), ranges);
}

}  // namespace tilekit::skeletons::attention
