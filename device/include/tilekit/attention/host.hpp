// Attention on the CPU, where a warp's exchanges would cost far more than its arithmetic. One
// thread takes a tile of rows, and widens each key and value once for all of them.
#pragma once

#include "slow_path.hpp"
#include "task.hpp"

namespace tilekit::skeletons::attention {

/// What is the same for every functor. The inner loops have fixed lengths, so that they vectorize.
struct HostRows {
  static constexpr int lanes = 16, step = 64;
  /// Zeros fill the last `lanes`.
  using Wide = float[LATENT_WIDTH];
  /// In place of a weight, as even 0 would let a NaN through.
  static constexpr float masked = -1;

  struct Row {
    KeyRange seen;
    float top;
    double total;
    /// Of a step: the scores, and then half their shares of the total.
    float terms[step];
    /// Half of a running mean, which cannot overflow. A step's own keeps a long row's digits.
    Wide query, mean, added;
  };

  static __device__ int padded(int64_t len) { return (len + lanes - 1) / lanes * lanes; }

  static __device__ void clear(float* to, int len) { memset(to, 0, len * sizeof(float)); }

  template <class T>
  [[gnu::noinline]] static __device__ void widen(const Line<T>& from, float* __restrict__ to) {
    int i = 0;
    for (; i + lanes <= from.len; i += lanes) {
      for (int lane = 0; lane < lanes; ++lane) to[i + lane] = float(from.data[i + lane]);
    }
    for (; i < padded(from.len); ++i) to[i] = i < from.len ? float(from.data[i]) : 0;
  }

  static __device__ float dot(const float* x, const float* y, int len) {
    // As an array, g++ would keep the sums in memory.
    typedef float Vector __attribute__((vector_size(16)));
    const auto products = [&](int i) {
      Vector left, right;
      memcpy(&left, x + i, sizeof left), memcpy(&right, y + i, sizeof right);
      return left * right;
    };
    Vector a{}, b{};
    for (int i = 0; i < len; i += lanes)
      a += products(i) + products(i + 8), b += products(i + 4) + products(i + 12);
    a += b;
    return (a[0] + a[2]) + (a[1] + a[3]);
  }

  /// `to = kept * to + by * from`
  static __device__ void blend(float kept, float* __restrict__ to, float by,
                               const float* __restrict__ from, int len) {
    for (int i = 0; i < len; i += lanes) {
      for (int lane = 0; lane < lanes; ++lane)
        to[i + lane] = kept * to[i + lane] + by * from[i + lane];
    }
  }

  /// The shares' rounding may take a mean a little past the largest value.
  static __device__ float doubled(float half) {
    constexpr float largest = 0x1.fffffep127f;
    return fabsf(half) <= largest ? fmaxf(-largest, fminf(2 * half, largest)) : half;
  }

  /// Makes shares of a step's scores, and gives that of the earlier steps.
  [[gnu::noinline]] static __device__ float weigh(Row& row) {
    float top = row.top, weights[step], total = 0;
    for (const float score : row.terms) top = score > top ? score : top;
    for (int i = 0; i < step; ++i) weights[i] = fast_exp(row.terms[i] - top);
    for (int i = 0; i < step; ++i) total += row.terms[i] == -INFINITY ? 0 : weights[i];
    const double kept = top == row.top ? row.total : row.total * expf(row.top - top);
    row.top = top, row.total = kept + total;
    const float unit = row.total == 0 ? 0 : 0.5 / row.total;
    for (int i = 0; i < step; ++i)
      row.terms[i] = row.terms[i] == -INFINITY ? masked : weights[i] * unit;
    return row.total == 0 ? 0 : kept / row.total;
  }
};

/// The inputs have contiguous rows.
template <class Functor> struct Host : HostRows {
  template <class Args> __device__ void operator()(const Args& args) const {
    const auto heads = Divisor::of(args.heads), tiles = Divisor::of(args.tiles);
    const unsigned rows = Divisor::of(args.rows).value;
    for (const unsigned number : grid_stride(args.matrices)) {
      const unsigned unit = number / heads;
      const Work work{{int(unit / tiles), 0, int(unit % tiles * rows), 0}, 0, 1};
      const Piece piece = piece_of(args, work, rows);
      const Head<Args, Functor> head(args, piece, number % heads);
      const int count = min(int(rows), int(head.rows()) - piece.row);
      if (count > 0) attend<typename decltype(args.out)::Element>(head, piece.row, count);
    }
  }

 private:
  template <bool OfValues, class Head>
  static __device__ void fetch(const Head& head, int key, int len, float* to) {
    bool exists = false;
    with_cached<OfValues>(head, key, [&](const auto& line) { widen(line, to), exists = true; });
    if (!exists) clear(to, len);
  }

  template <class T, class Head>
  static __device__ void attend(const Head& head, int first_row, int count) {
    const auto& args = head.args;
    const int width = padded(args.q.shape(3)), value_width = padded(args.out.shape(3));
    Row rows[HOST_ROWS];
    KeyRange any{0x7fffffff, 0};
    for (int r = 0; r < count; ++r) {
      Row& row = rows[r];
      row.seen = head.seen_in(first_row + r), row.top = -INFINITY, row.total = 0;
      widen(head.line(args.q, first_row + r), row.query), clear(row.mean, value_width);
      if (row.seen.first < row.seen.end)
        any = {min(any.first, row.seen.first), max(any.end, row.seen.end)};
    }
    for (int first = any.first; first < any.end; first += step) {
      const int keys = min(step, any.end - first);
      Wide cached;
      for (int i = 0, key = first; i < step; ++i, ++key) {
        if (i < keys) fetch<false>(head, key, width, cached);
        for (int r = 0; r < count; ++r) {
          Row& row = rows[r];
          const auto product = [&] { return dot(row.query, cached, width); };
          const bool sees = key >= row.seen.first && key < row.seen.end;
          row.terms[i] = sees ? score_of(head, first_row + r, key, product) : -INFINITY;
        }
      }
      float kept[HOST_ROWS];
      for (int r = 0; r < count; ++r) kept[r] = weigh(rows[r]), clear(rows[r].added, value_width);
      for (int i = 0; i < keys; ++i) {
        fetch<true>(head, first + i, value_width, cached);
        for (int r = 0; r < count; ++r) {
          const float share = rows[r].terms[i];
          if (share != masked) blend(1, rows[r].added, share, cached, value_width);
        }
      }
      for (int r = 0; r < count; ++r) blend(kept[r], rows[r].mean, 1, rows[r].added, value_width);
    }
    for (int r = 0; r < count; ++r) {
      const Closing closing(head, first_row + r, rows[r].top + logf(rows[r].total));
      const auto out = head.line(args.out, first_row + r);
      for (int col = 0; col < out.len; ++col)
        out[col] = T(doubled(rows[r].mean[col]) * closing.factor);
      if (args.log_sum_exp) head.line(*args.log_sum_exp, first_row + r)[0] = closing.log;
    }
  }

  /// Of a key within the row's range.
  template <class Head, class Product>
  static __device__ float score_of(const Head& head, unsigned row, int key,
                                   const Product& product) {
    const auto& problem = head.problem;
    const float bias = problem.bias ? float(head.bias_line(row)[key]) : 0;
    if (bias == -INFINITY) return bias;
    if constexpr (Head::has_keeps) {
      if (!head.functor().keeps(head.query(row), key)) return -INFINITY;
    }
    const float scale_over_cap = head.args.serving.scale_over_cap;
    float score = product();
    score = (scale_over_cap != 0 ? capped<float>(score, scale_over_cap) : score) * problem.scale;
    if constexpr (Head::has_score) {
      score = head.functor().score(score, head.query(row), key);
      // As in the other kernels, which count in powers of two.
      if (!problem.bias && score * log2_e == -INFINITY) return -INFINITY;
    }
    return score + bias;
  }
};

}  // namespace tilekit::skeletons::attention
