#include <tilekit/primitives.hpp>
#include <tilekit/rows.hpp>

#include "beside_peak.hpp"

template <class T, class Statistic> struct Softmax {
  using Value = tilekit::Wide<T>;

  /// The online softmax. A total is counted from `base`, an element at or near the peak.
  struct Running {
    Value base, total;
  };

  /// The shortcut's error grows only as its term shrinks, so a total does not feel it.
  static __device__ __forceinline__ Value power(Value x, Value base) {
    return tilekit::fast_exp(x - (base == -INFINITY ? 0 : base));
  }

  struct OfPack {
    template <class Pack> __device__ __forceinline__ Running operator()(const Pack& x) const {
      const Value peak = fold(x, tilekit::Max{});
      return {peak, fold(map([=](Value x) { return power(x, peak); }, x), tilekit::Sum{})};
    }
  };

  /// The base moves only by large steps, or roundings would pile up along a rising row.
  struct Merge {
    __device__ __forceinline__ Running operator()(Running a, Running b) const {
      const bool moves = b.base > a.base + 1;
      const Running kept = moves ? b : a, other = moves ? a : b;
      return {kept.base, kept.total + other.total * power(other.base, kept.base)};
    }
  };

  /// A NaN reaches the total by itself, so a CPU may take its one instruction that can drop one.
  template <class Row> static __device__ __forceinline__ Value peak_of(Row& row, bool is_saved) {
    if constexpr (tilekit::primitives::loads_at_any_address) {
      const auto greater = [](Value a, Value b) { return a > b ? a : b; };
      if (!is_saved) return row.reduce(row.values(), greater, -INFINITY);
    }
    return row.max(row.values());
  }

  template <class Row>
  __device__ void operator()(const SoftmaxOptions<Statistic>& options, Row& row) const {
    const auto x = row.values();
    if constexpr (Row::rereads) {
      if (!options.log && !options.log_sum_exp) {
        const Running all = row.summarize(x, OfPack{}, Merge{}, Running{-INFINITY, 0});
        return row.store(exp(x - all.base) * (1 / all.total));
      }
    }
    const Value peak = peak_of(row, options.log || options.log_sum_exp);
    Value total;
    if (options.log || options.log_sum_exp) {
      const Value rest = sum_beside_peak(row, peak);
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
