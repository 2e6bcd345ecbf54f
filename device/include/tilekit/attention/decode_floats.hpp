// Decoding in `float`, with plain arithmetic. A group of lanes has a pack each of 8 keys at a time.
#pragma once

#include "scores.hpp"

namespace tilekit::skeletons::attention {

template <unsigned Width> struct FloatShares {
  using Four = Pack<float, 4>;
  static constexpr int rows = FLOAT_ROWS, lanes = Width / 4, keys = 8;
  /// Each group has a softmax of its own.
  static constexpr int per_warp = wave_size / lanes;

  /// Leaves this warp's shares of the steps from `start`, `stride` apart, as `Joined` takes them.
  template <class Args, class Head>
  static __device__ __forceinline__ void attend(const Args& args, const Head& head, int start,
                                                int stride, int limit, float* statistics,
                                                float* terms, int pitch) {
    const auto& problem = head.problem;
    const int group = lane_id() / lanes, col = lane_id() % lanes * 4, used = problem.rows;
    const int end = min(head.seen_by(problem.queries - 1).end, limit * per_warp * keys);
    const int step = stride * per_warp * keys;
    const auto load = [&](const Matrix<const float>& from, int first, int last) {
      Pack<Four, keys> packs{};
      const float* at = &from(first, col);
#pragma unroll
      for (int i = 0; i < keys; ++i, at += from.row_stride) {
        if (first + i < last && col < int(from.cols)) packs[i] = load_pack<4>(at);
      }
      return packs;
    };
    const auto k = head.of(args.k, head.entry, head.key_head()),
               v = head.of(args.v, head.entry, head.key_head());
    static_assert(rows == keys, "one function loads both");
    int first = (start * per_warp + group) * keys;
    auto own_keys = load(k, first, end), values = load(v, first, end);
    const auto queries = load(head.of(args.q, head.entry, head.index), 0, used);
    Running running[rows];
#pragma unroll 1
    for (; first - group * keys < end; first += step) {
      float scores[rows];
#pragma unroll
      for (int row = 0; row < rows; ++row) {
        scores[row] = row < used ? product(queries[row], own_keys) : 0;
      }
      own_keys = load(k, first + step, end);
#pragma unroll
      for (int row = 0; row < rows; ++row) {
        if (row >= used) break;
        running[row].add(score(head, scores[row], row, first + lane_id() % keys), values);
      }
      values = load(v, first + step, end);
    }
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      if (row >= used) break;
      running[row].save(statistics + 2 * (group * used + row),
                        terms + (group * used + row) * pitch + col);
    }
  }

 private:
  /// One row's online softmax. A lane has its own key's part of the total.
  struct Running {
    float top = lowest_score, total = 0;
    Four sums = {};

    __device__ __forceinline__ void add(float score, const Pack<Four, keys>& values) {
      const auto greater = [](float a, float b) { return fmaxf(a, b); };
      const float higher = wave_reduce(fmaxf(top, score), greater, keys);
      const float kept = fast_exp2(top - higher), weight = fast_exp2(score - higher);
      top = higher, total = total * kept + weight;
      sums = map([=](float sum) { return sum * kept; }, sums);
#pragma unroll
      for (int i = 0; i < keys; ++i) {
        const float each = shuffle(weight, i, keys);
        sums = map([=](float sum, float value) { return fmaf(each, value, sum); }, sums, values[i]);
      }
    }

    __device__ __forceinline__ void save(float* statistics, float* terms) const {
      const float whole = wave_reduce(total, Sum{}, keys);
      const float size =
          wave_reduce(fold(map([](float x) { return fabsf(x); }, sums), Sum{}), Sum{}, lanes);
      // As in `is_doubtful`.
      const bool goes_slowly = (!(size < 0x1p100f) && whole == whole) || top == INFINITY;
      store_pack(terms, sums);
      if (lane_id() % lanes == 0)
        store_pack(statistics, Pack<float, 2>{top, goes_slowly ? -1 : whole});
    }
  };

  /// With the key whose place among the 8 is this lane's. Each shuffle halves what a lane holds.
  static __device__ __forceinline__ float product(const Four& query, const Pack<Four, keys>& all) {
    float parts[keys] = {};
#pragma unroll
    for (int i = 0; i < keys * 4; ++i)
      parts[i / 4] = fmaf(query[i % 4], all[i / 4][i % 4], parts[i / 4]);
#pragma unroll
    for (int half = keys / 2; half > 0; half /= 2) {
      const bool is_upper = lane_id() & half;
#pragma unroll
      for (int i = 0; i < half; ++i) {
        const float low = parts[i], high = parts[i + half];
        parts[i] = (is_upper ? high : low) + shuffle_xor(is_upper ? low : high, half);
      }
    }
#pragma unroll
    for (int bit = keys; bit < lanes; bit *= 2) parts[0] += shuffle_xor(parts[0], bit);
    return parts[0];
  }

  template <class Head>
  static __device__ __forceinline__ float score(const Head& head, float product, int row, int key) {
    const auto& problem = head.problem;
    if (key >= head.seen_in(row).end) return -INFINITY;
    if (!problem.bias) return product * (problem.scale * log2_e);
    return biased_score(product * problem.scale, head.bias_line(row)[key]);
  }
};

}  // namespace tilekit::skeletons::attention
