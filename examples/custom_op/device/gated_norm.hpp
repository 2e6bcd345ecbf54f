#include <tilekit/rows.hpp>

template <class T> struct GatedNorm {
  template <class Row>
  __device__ void operator()(const GatedNormOptions<T>& options, Row& row) const {
    const auto x = row.values();
    const auto weight = row.per_column(options.weight);
    const auto gate =
        each([](float z) { return __fdividef(z, 1 + tilekit::fast_exp(-z)); }, row.second());
    const auto scale = rsqrt(row.mean(square(x)) + options.epsilon);
    row.store(x * scale * weight * gate);
  }
};
