#include <tilekit/rows.hpp>

template <class T, class Statistic> struct RmsNorm {
  template <class Row>
  __device__ void operator()(const RmsNormOptions<T, Statistic>& options, Row& row) const {
    const auto x = row.values();
    const auto weight = row.per_column(options.weight, 1);
    const auto scale = rsqrt(row.mean(square(x)) + options.epsilon);
    row.save(options.inverse_rms, scale);
    row.store(x * scale * weight);
  }
};
