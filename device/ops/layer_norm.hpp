#include <tilekit/rows.hpp>

template <class T, class Statistic> struct LayerNorm {
  template <class Row>
  __device__ void operator()(const LayerNormOptions<T, Statistic>& options, Row& row) const {
    const auto weight = row.per_column(options.weight, 1), bias = row.per_column(options.bias, 0);
    const auto mean = row.mean(row.values());
    const auto centred = row.values() - mean;
    const auto scale = rsqrt(row.mean(square(centred)) + options.epsilon);
    row.save(options.mean, mean);
    row.save(options.inverse_deviation, scale);
    row.store(centred * scale * weight + bias);
  }
};
