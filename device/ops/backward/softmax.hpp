// The gradient of a softmax, or of its logarithm. The values are `dy`, and the second input is `y`.
#include <tilekit/rows.hpp>

template <class T> struct SoftmaxGradient {
  template <class Row> __device__ void operator()(bool is_log, Row& row) const {
    const auto dy = row.values();
    const auto y = row.second();
    if (is_log) return row.store(dy - exp(y) * row.sum(dy));
    row.store(y * (dy - row.sum(y * dy)));
  }
};
