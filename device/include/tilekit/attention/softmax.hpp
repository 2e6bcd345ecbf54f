// The online softmax of a wave's 16 rows, in the registers that hold a product's sums.
#pragma once

#include "../platform/exponential.hpp"
#include "../platform/fragment_layouts.hpp"
#include "careful.hpp"

namespace tilekit::detail::attention {

inline constexpr float log2_e = 0x1.715476p0f, ln_2 = 0x1.62e43p-1f,
                       lowest_score = -0x1.fffffep127f;

/// With a bias, what lies below this is not scaled to powers of two, as it would overflow. Scores
/// so large are equal or far apart, so only their order matters.
inline constexpr float lowest_scaled = -0x1p100f;

/// A row's top score has the weight `2^headroom`, so that faint keys keep their digits in `f16`.
template <class T> inline constexpr int headroom = is_same<T, f16> ? 14 : 0;

/// Of a row whose weights, counted from `top`, come to `total`.
template <class T>
__device__ __forceinline__ float log_sum_exp(float top, float total, bool has_bias) {
  const float log = top + headroom<T> + log2f(total * (1.0f / (1 << headroom<T>)));
  const bool is_scaled = !has_bias || !(log < lowest_scaled * log2_e);
  return is_scaled ? log * ln_2 : log - lowest_scaled * (log2_e - 1);
}

/// Scores and results are arrays of `Layout`'s sums, side by side. Scores count in powers of two.
/// Every lane of the wave makes each call. A dense bias has the stride 1 along the keys.
template <class T, class Layout, bool HasDenseBias> class RunningSoftmax {
  static_assert(Layout::rows == 16);
  static constexpr int rows = Layout::sum_rows;
  /// A row's top moves only when a score passes it by this much, which is rare after one step.
  /// `T` still holds the weights.
  static constexpr float slack = is_same<T, f16> ? 1.9f : 8;

 public:
  /// `first_row` is the wave's. Without `folds_scale`, every step has to be `adjust`ed.
  __device__ __forceinline__ RunningSoftmax(unsigned first_row, float scale, bool folds_scale)
      : first_row_(first_row), unit_(folds_scale ? scale * log2_e : 1), folds_scale_(folds_scale) {
#pragma unroll
    for (int r = 0; r < rows; ++r) tops_[r] = lowest_score, totals_[r] = 0;
  }

  /// Makes scores of the products with the keys from `key`: scales, adds the bias and masks.
  template <class Task, int Len>
  __device__ __forceinline__ void adjust(const Task& task, int key, float (&scores)[Len]) const {
    const auto& problem = task.head.problem;
    const int left = key + Layout::sum(afresh(lane_id()), 0).col;
    if (!folds_scale_) {
      const float scale = problem.bias ? problem.scale : problem.scale * log2_e;
#pragma unroll
      for (int i = 0; i < Len; ++i) scores[i] *= scale;
      if (problem.bias) add_bias(task.head, left, scores);
    }
    if (!task.is_cut(key)) return;
    int ends[rows];
    each_row([&](int r, unsigned row) { ends[r] = task.head.keys_seen_in(row); });
#pragma unroll
    for (int i = 0; i < Len; ++i) {
      if (unsigned(left + col_of(i)) >= unsigned(ends[row_of(i)])) scores[i] = -INFINITY;
    }
  }

  /// Turns scores into weights. If it returns true, earlier results need `rescale`.
  template <int Len> __device__ __forceinline__ bool weigh(float (&scores)[Len]) {
    float peaks[rows];
    bool passes = false;
#pragma unroll
    for (int r = 0; r < rows; ++r) peaks[r] = -INFINITY;
#pragma unroll
    for (int i = 0; i < Len; ++i) peaks[row_of(i)] = fmaxf(peaks[row_of(i)], scores[i]);
#pragma unroll
    for (int r = 0; r < rows; ++r) passes |= fmaf(peaks[r], unit_, -tops_[r]) > headroom<T> + slack;
    const bool moves = __any_sync(whole_wave, passes);
    if (moves) {
#pragma unroll
      for (int r = 0; r < rows; ++r) {
        const float peak = across(peaks[r], [](float a, float b) { return fmaxf(a, b); });
        const float top =
            fmaxf(tops_[r], headroom<T> ? fmaf(peak, unit_, -headroom<T>) : peak * unit_);
        kept_[r] = fast_exp2(tops_[r] - top);
        tops_[r] = top, totals_[r] *= kept_[r];
      }
    }
#pragma unroll
    for (int i = 0; i < Len; ++i) {
      scores[i] = fast_exp2(fmaf(scores[i], unit_, -tops_[row_of(i)]));
      totals_[row_of(i)] += scores[i];
    }
    return moves;
  }

  template <int Len> __device__ __forceinline__ void rescale(float (&results)[Len]) const {
#pragma unroll
    for (int i = 0; i < Len; ++i) results[i] *= kept_[row_of(i)];
  }

  /// Ends the task. If it returns true, `results` are final, and the caller stores them.
  template <class Task, int Len>
  __device__ __forceinline__ bool finish(const Task& task, float (&results)[Len]) {
    const auto& head = task.head;
    const auto& problem = head.problem;
    if (first_row_ >= problem.rows) return false;
    float probes[rows] = {};
#pragma unroll
    for (int i = 0; i < Len; ++i) probes[row_of(i)] += fabsf(results[i]);
    bool is_doubtful = false;
#pragma unroll
    for (int r = 0; r < rows; ++r) {
      totals_[r] = across(totals_[r], Sum{});
      // Sums may overflow, here or when parts are joined. A NaN in the total is a score's, and so
      // is the right answer.
      is_doubtful |= !(probes[r] < 0x1p100f) && totals_[r] == totals_[r];
      // With the scale folded in, the rounding of so large a top takes the weights out of range.
      is_doubtful |= folds_scale_ && fabsf(tops_[r]) > 0x1p22f && tops_[r] != lowest_score;
      // A finite score may overflow when it is counted in powers of two.
      is_doubtful |= tops_[r] == INFINITY;
    }
    if (problem.parts == 1 && !problem.bias) {
      // Or all of them may, downwards.
      each_row([&](int r, unsigned row) {
        if (tops_[r] != lowest_score || row >= problem.rows) return;
        is_doubtful |= head.keys_seen_in(row) > 0;
      });
    }
    is_doubtful = __any_sync(whole_wave, is_doubtful);
    if (problem.parts > 1) {
      store_partials(task, results, is_doubtful);
    } else if (is_doubtful) {
#pragma unroll 1
      for (unsigned row = first_row_; row < min(first_row_ + 16, problem.rows); ++row) {
        attend_carefully(head, row);
      }
    } else {
      each_row([&](int r, unsigned row) {
        kept_[r] = totals_[r] == 0 ? 0 : 1 / totals_[r];
        if (!problem.log_sum_exp || row >= problem.rows || !leads_rows()) return;
        head.of (*problem.log_sum_exp)(row, 0) =
            log_sum_exp<T>(tops_[r], totals_[r], bool(problem.bias));
      });
      rescale(results);
      return true;
    }
    return false;
  }

  /// Calls `visit(row, col, value)` for each of this lane's results.
  template <int Len, class Visit>
  __device__ __forceinline__ void each_place(const float (&results)[Len], Visit visit) const {
    const Place first = Layout::sum(lane_id(), 0);
#pragma unroll
    for (int i = 0; i < Len; ++i) {
      visit(first_row_ + first.row + Layout::sum(0, i % Layout::sum_len).row, first.col + col_of(i),
            results[i]);
    }
  }

 private:
  static __device__ __forceinline__ int row_of(int i) {
    return Layout::sum_row(i % Layout::sum_len);
  }

  /// Relative to the lane's first.
  static __device__ __forceinline__ int col_of(int i) {
    return i / Layout::sum_len * Layout::cols + Layout::sum(0, i % Layout::sum_len).col;
  }

  static __device__ __forceinline__ bool leads_rows() { return Layout::sum(lane_id(), 0).col == 0; }

  template <class Visit> __device__ __forceinline__ void each_row(Visit visit) const {
    const int lane = afresh(lane_id());
#pragma unroll
    for (int i = 0; i < Layout::sum_len; ++i) {
      if (col_of(i) == 0) visit(row_of(i), first_row_ + Layout::sum(lane, i).row);
    }
  }

  /// Combines the lanes that share this one's rows.
  template <class Op> static __device__ __forceinline__ float across(float value, Op op) {
#pragma unroll
    for (int bit = 0; bit < 6; ++bit) {
      if (1 << bit < wave_size && Layout::sum(1 << bit, 0).row == 0) {
        value = op(value, shuffle_xor(value, 1 << bit));
      }
    }
    return value;
  }

  template <class Head, int Len>
  __device__ __forceinline__ void add_bias(const Head& head, int left, float (&scores)[Len]) const {
    const auto bias = head.of(*head.problem.bias);
    const int64_t stride = HasDenseBias ? 1 : afresh(bias.col_stride);
    decltype(bias.data) lines[rows];
    each_row([&](int r, unsigned row) {
      lines[r] =
          bias.data + min(row, head.problem.rows - 1) * afresh(bias.row_stride) + left * stride;
    });
#pragma unroll
    for (int i = 0; i < Len; ++i) {
      float term = 0;
      if (left >= -col_of(i)) term = lines[row_of(i)][col_of(i) * stride];
      const float sum = scores[i] + term;
      scores[i] = term == -INFINITY ? term : fmaf(fmaxf(sum, lowest_scaled), log2_e - 1, sum);
    }
  }

  template <class Task, int Len>
  __device__ __forceinline__ void store_partials(const Task& task, const float (&results)[Len],
                                                 bool is_doubtful) const {
    const auto& problem = task.head.problem;
    const int left = Layout::sum(lane_id(), 0).col;
    each_row([&](int r, unsigned row) {
      if (row >= problem.rows) return;
      float* const to = task.head.partial(row, task.part);
#pragma unroll
      for (int i = 0; i < Len; ++i) {
        if (row_of(i) == r && left + col_of(i) < int(problem.width))
          to[left + col_of(i)] = results[i];
      }
      if (left > 0) return;
      to[problem.width] = tops_[r], to[problem.width + 1] = is_doubtful ? -1 : totals_[r];
    });
  }

  unsigned first_row_;
  float unit_, tops_[rows], totals_[rows], kept_[rows] = {};
  bool folds_scale_;
};

}  // namespace tilekit::detail::attention
