#include <tilekit/primitives.hpp>

#include "row_scale.hpp"

template <class T, class Statistic> struct LayerNorm {
  using Value = tilekit::Wide<T>;

  /// The normalized row is `(x * unit - centre) * scale - shift`. The others are only saved.
  struct Moments {
    Value unit, centre, scale, shift, mean, inverse_deviation;
  };

  /// Of some columns. The squares are those of their distances from their own mean.
  struct Spread {
    Value count, sum, squares;
  };

  struct OfPack {
    template <int Len>
    __device__ __forceinline__ Spread operator()(const tilekit::Pack<Value, Len>& x) const {
      const Value sum = fold(x, tilekit::Sum{}), mean = sum / Len;
      return {Len, sum,
              fold(map([=](Value x) { return (x - mean) * (x - mean); }, x), tilekit::Sum{})};
    }
  };

  static __device__ __forceinline__ Value divided(Value a, Value b) {
    if constexpr (sizeof(Value) == 4) {
      return __fdividef(a, b);
    } else {
      return a / b;
    }
  }

  /// Chan's formula.
  struct Merge {
    __device__ __forceinline__ Spread operator()(Spread a, Spread b) const {
      const Value count = a.count + b.count, pairs = a.count * b.count;
      const Value gap = fma(a.sum, b.count, -b.sum * a.count);
      return {count, a.sum + b.sum,
              a.squares + b.squares + (pairs > 0 ? divided(gap, pairs * count) * gap : 0)};
    }
  };

  template <class Row>
  __device__ void operator()(const LayerNormOptions<T, Statistic>& options, Row& row) const {
    const auto weight = row.per_column(options.weight, 1), bias = row.per_column(options.bias, 0);
    const auto x = row.values();
    Value mean, variance;
    if constexpr (Row::rereads) {
      const Spread all = row.summarize(x, OfPack{}, Merge{}, Spread{});
      mean = all.sum / Value(row.cols()), variance = all.squares / Value(row.cols());
    } else {
      mean = row.mean(x), variance = row.mean(square(x - mean));
    }
    const Value scale = rsqrt(variance + options.epsilon);

    // The mean's rounding shows in the result once the mean is many deviations from zero.
    constexpr Value deviations = sizeof(T) == 2 ? 256 : 16;
    const bool is_offset = mean != 0 && mean * mean >= deviations * deviations * variance;
    const bool is_hard = is_offset || !row_scale::is_in_range(variance + options.epsilon);
    const Moments by = row.refine(is_hard, Moments{1, mean, scale, 0, mean, scale},
                                  [&] { return exact_moments(row, mean, options.epsilon); });

    row.save(options.mean, by.mean);
    row.save(options.inverse_deviation, by.inverse_deviation);
    const auto normalize = [=](Value x, Value weight, Value bias) {
      using tilekit::primitives::multiply_add;
      const Value centred = multiply_add(x, by.unit, -by.centre);
      return multiply_add(multiply_add(centred, by.scale, -by.shift), weight, bias);
    };
    row.store(each(normalize, x, weight, bias));
  }

  template <class Row>
  static __device__ __forceinline__ Moments exact_moments(Row& row, Value rough_mean,
                                                          Value epsilon) {
    const Value peak = row_scale::peak_of(row), unit = row_scale::unit_for(peak, epsilon);
    const auto x = row.values() * unit;
    // The mean is `centre + rest`. The second round brings `centre` to the nearest number, and from
    // there the third sums exact differences, which in a constant row are all 0.
    Value centre = 0, rest = 0;
#pragma unroll 1
    for (int round = 0; round < 3; ++round) {
      centre += rest;
      rest = row.mean(x - centre);
    }
    const Value variance = row.mean(square(x - centre - rest));
    const Value total = variance + epsilon * unit * unit;
    // In a huge constant row the epsilon is all there is, and `unit` may have made it underflow.
    const bool is_constant = variance == 0 && !row_scale::is_in_range(total);
    const Value scale = rsqrt(is_constant ? epsilon : total);
    return {unit,
            centre,
            scale,
            rest * scale,
            isfinite(peak) ? (centre + rest) / unit : rough_mean,
            is_constant ? scale : scale * unit};
  }
};
