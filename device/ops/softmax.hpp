#include <tilekit/rows.hpp>

template <class T, class Statistic> struct Softmax {
  template <class Row>
  __device__ void operator()(const SoftmaxOptions<Statistic>& options, Row& row) const {
    const auto x = row.values();
    const auto peak = row.max(x);
    const auto total = row.sum(exp(x - peak));
    // With no finite peak the total is NaN, and the peak is the answer.
    row.save(options.log_sum_exp, isinf(peak) ? peak : peak + log(total));
    if (options.log) {
      row.store(x - peak - log(total));
    } else {
      row.store(exp(x - peak) * (1 / total));
    }
  }
};
