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

  /// The online softmax. The total is counted from the whole number at or above the peak, so that
  /// it is seldom rescaled, and roundings do not pile up along a rising row.
  struct Running {
    Value peak, total;
  };

  /// `exp(x)` in the units of a total with that peak.
  static __device__ __forceinline__ Value power(Value x, Value peak) {
    const Value shifted = x - (peak == -INFINITY ? 0 : ceil(peak));
    return sizeof(T) == 2 ? tilekit::fast_exp(shifted) : exp(shifted);
  }

  struct OfPack {
    template <class Pack> __device__ __forceinline__ Running operator()(const Pack& x) const {
      const Value peak = fold(x, tilekit::Max{});
      return {peak, fold(map([=](Value x) { return power(x, peak); }, x), tilekit::Sum{})};
    }
  };

  struct Merge {
    __device__ __forceinline__ Running operator()(Running a, Running b) const {
      const Running high = a.peak < b.peak ? b : a, low = a.peak < b.peak ? a : b;
      return {tilekit::Max{}(a.peak, b.peak),
              high.total + low.total * power(ceil(low.peak), high.peak)};
    }
  };

  template <class Row>
  __device__ void operator()(const SoftmaxOptions<Statistic>& options, Row& row) const {
    const auto x = row.values();
    if constexpr (Row::rereads) {
      if (!options.log && !options.log_sum_exp) {
        const Running all = row.summarize(x, OfPack{}, Merge{}, Running{-INFINITY, 0});
        return row.store(exp(x - all.peak) * (power(all.peak, all.peak) / all.total));
      }
    }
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
