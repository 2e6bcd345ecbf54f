#include <tilekit/rows.hpp>

template <class T, class Statistic> struct Softmax {
  using Value = tilekit::Wide<T>;

  /// A sum that holds one of its ones as a sign, so that small terms beside it keep their digits:
  /// `-r` stands for `1 + r`.
  struct SumBesideOne {
    static constexpr bool commutative = true;

    __device__ __forceinline__ Value operator()(Value a, Value b) const {
      const Value sum = fabs(a) + fabs(b) + Value(signbit(a) && signbit(b));
      return signbit(a) || signbit(b) ? -sum : sum;
    }
  };

  template <class Row>
  __device__ void operator()(const SoftmaxOptions<Statistic>& options, Row& row) const {
    const auto x = row.values();
    const Value peak = row.max(x);
    Value total;
    if (options.log || options.log_sum_exp) {
      const auto term = [](Value shifted, Value power) {
        return shifted == 0 ? Value(-0.0) : power;
      };
      const Value rest = fabs(row.reduce(each(term, x - peak, exp(x - peak)), SumBesideOne{}, 0));
      const Value log_total = log1p(rest);
      // With no finite peak the total is NaN, and the peak is the answer.
      row.save(options.log_sum_exp, isinf(peak) ? peak : peak + log_total);
      if (options.log) return row.store(x - peak - log_total);
      total = 1 + rest;
    } else {
      total = row.sum(exp(x - peak));
    }
    row.store(exp(x - peak) * (1 / total));
  }
};
