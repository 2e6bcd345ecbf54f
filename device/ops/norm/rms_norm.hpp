#include "row_scale.hpp"

template <class T, class Statistic> struct RmsNorm {
  using Value = tilekit::Wide<T>;

  /// `scale` is the inverse RMS of `x * unit`.
  struct Scaling {
    Value unit, scale;
  };

  template <class Row>
  __device__ void operator()(const RmsNormOptions<T, Statistic>& options, Row& row) const {
    const auto x = row.values();
    const auto weight = row.per_column(options.weight, 1);
    const Value mean_square = row.mean(square(x)) + options.epsilon;
    const Scaling by =
        row.refine(!row_scale::is_in_range(mean_square), Scaling{1, rsqrt(mean_square)}, [&] {
          const Value unit = row_scale::unit_for(row_scale::peak_of(row), options.epsilon);
          return Scaling{unit, rsqrt(row.mean(square(x * unit)) + options.epsilon * unit * unit)};
        });
    row.save(options.inverse_rms, by.unit * by.scale);
    row.store(x * by.unit * by.scale * weight);
  }
};
