// A product with a few rows, on the CPU. Its time is that of reading the wide operand, so that is
// read where it lies. The inner loops have fixed lengths, so that the host's compiler vectorizes
// them.
#pragma once

#include <tilekit/tilekit.hpp>

/// A thread takes `STRIP` rows of `wide`. Both inputs have k last, and `thin` has it contiguous.
template <class T, class Value> struct GemmThin {
  static constexpr bool vectorizes = true;
  static constexpr int lanes = 64 / sizeof(Value), thin_rows = MAX_THIN_ROWS;
  /// Terms are added in runs of so many steps, or a long sum would lose its digits.
  static constexpr size_t run = 256;

  using Thin = tilekit::Matrix<const Value>;
  using Wide = tilekit::Matrix<const T>;
  using Sums = Value[thin_rows][STRIP];

  __device__ void operator()(const GemmThinArgs<T, Value>& args) const {
    const size_t strips = (tilekit::matrix(args.wide).rows + STRIP - 1) / STRIP;
    for (const size_t task : tilekit::grid_stride(args.tasks)) {
      const size_t batch = task / strips, first = task % strips * STRIP;
      const Thin thin = tilekit::matrix(args.thin, batch);
      const Wide wide = tilekit::matrix(args.wide, batch).rows_from(first, STRIP);
      Sums sums = {};
      wide.col_stride == 1 ? by_rows(thin, wide, sums) : by_columns(thin, wide, sums);
      Value* const to = reinterpret_cast<Value*>(args.sums.data()) + batch * args.steps[0];
      for (size_t i = 0; i < thin.rows; ++i) {
        for (size_t j = 0; j < wide.rows; ++j)
          to[i * args.steps[1] + (first + j) * args.steps[2]] = sums[i][j];
      }
    }
  }

 private:
  /// The elements as `Value`s, in `room` unless they are that already.
  static __device__ const Value* widened(const T* from, size_t len, Value* __restrict__ room) {
    if constexpr (sizeof(T) == sizeof(Value)) {
      return from;
    } else {
      size_t i = 0;
      for (; i + lanes <= len; i += lanes) {
        for (int lane = 0; lane < lanes; ++lane) room[i + lane] = Value(from[i + lane]);
      }
      for (; i < len; ++i) room[i] = Value(from[i]);
      return room;
    }
  }

  static __device__ void by_rows(const Thin& thin, const Wide& wide, Sums& sums) {
    Value room[run * lanes];
    for (size_t j = 0; j < wide.rows; ++j) {
      for (size_t k = 0; k < wide.cols; k += run * lanes) {
        const size_t len = min(run * lanes, wide.cols - k);
        const Value* const y = widened(&wide(j, k), len, room);
        for (size_t i = 0; i < thin.rows; ++i) sums[i][j] += dot(&thin(i, k), y, len);
      }
    }
  }

  static __device__ Value dot(const Value* x, const Value* y, size_t len) {
    // As an array, g++ would keep the sums in memory.
    typedef Value Vector __attribute__((vector_size(16)));
    constexpr int each = lanes / 4;
    const auto products = [&](size_t k) {
      Vector left, right;
      memcpy(&left, x + k, sizeof left), memcpy(&right, y + k, sizeof right);
      return left * right;
    };
    Vector a{}, b{}, c{}, d{};
    size_t k = 0;
    for (; k + lanes <= len; k += lanes) {
      a += products(k), b += products(k + each);
      c += products(k + 2 * each), d += products(k + 3 * each);
    }
    a = (a + b) + (c + d);
    Value total = 0;
    for (int i = 0; i < each; ++i) total += a[i];
    for (; k < len; ++k) total += x[k] * y[k];
    return total;
  }

  /// The rows of `wide` are neighbours in memory.
  static __device__ void by_columns(const Thin& thin, const Wide& wide, Sums& sums) {
    for (size_t k = 0; k < wide.cols;) {
      Sums own;
      for (size_t i = 0; i < thin.rows; ++i) memset(own[i], 0, wide.rows * sizeof(Value));
      const size_t end = min(k + run, wide.cols);
      for (; k + 4 <= end; k += 4) add_columns<0, 1, 2, 3>(thin, wide, k, own);
      for (; k < end; ++k) add_columns<0>(thin, wide, k, own);
      for (size_t i = 0; i < thin.rows; ++i) {
        for (size_t j = 0; j < wide.rows; ++j) sums[i][j] += own[i][j];
      }
    }
  }

  /// Several at a time, which spares loads and stores of the sums.
  template <int... Step>
  static __device__ __forceinline__ void add_columns(const Thin& thin, const Wide& wide, size_t k,
                                                     Sums& sums) {
    Value room[sizeof...(Step)][STRIP];
    const size_t len = wide.rows;
    const Value* const y[] = {widened(&wide(0, k + Step), len, room[Step])...};
    for (size_t i = 0; i < thin.rows; ++i) {
      const Value x[] = {thin(i, k + Step)...};
      size_t j = 0;
      for (; j + lanes <= len; j += lanes) {
        for (int lane = 0; lane < lanes; ++lane)
          sums[i][j + lane] += (... + (x[Step] * y[Step][j + lane]));
      }
      for (; j < len; ++j) sums[i][j] += (... + (x[Step] * y[Step][j]));
    }
  }
};
