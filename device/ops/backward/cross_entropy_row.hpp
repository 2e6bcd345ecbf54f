// The sums of a row of logits, and its gradient but for the target's.
#include "../norm/beside_peak.hpp"
#include "cross_entropy.hpp"

template <class T, class Value> struct CrossEntropyRow {
  struct Sums {
    Value rest, spread;
  };

  template <class Row>
  __device__ void operator()(const CrossEntropyOptions<Value>& options, Row& row) const {
    const auto& settings = options.settings;
    const bool counts = row.per_row(*options.classes) >= 0;
    const Value target_weight = row.per_row(*options.target_weights);
    const auto x = row.values();
    const auto weights =
        row.by_column([&](int64_t col) { return cross_entropy::weight_of(settings.weights, col); });

    const Value peak = row.max(x);
    const Value total = row.sum(exp(x - peak));
    // A class of no weight adds nothing, even at a logit of `-inf`.
    const auto weighted = [](Value weight, Value gap) { return weight == 0 ? 0 : weight * gap; };
    // The loss of a row that one class dominates lies in the digits that `total` has dropped.
    const bool is_smoothed = settings.smoothing != 0;
    const Sums sums = row.refine(is_smoothed || total < Value(1.0625), Sums{total - 1, 0}, [&] {
      if (!is_smoothed) return Sums{sum_beside_peak(row, peak), 0};
      return Sums{total - 1, settings.weights ? row.sum(each(weighted, weights, peak - x))
                                              : row.sum(peak - x)};
    });
    row.save(options.peaks, peak), row.save(options.rests, sums.rest);
    row.save(options.spreads, sums.spread);

    const cross_entropy::Terms<Value> terms(settings, target_weight);
    const Value factor = (terms.of_target + terms.of_all) * terms.scale / total;
    const Value floor = terms.of_each * terms.scale;
    const auto gradient = [=](Value power, Value weight) {
      return counts ? tilekit::primitives::multiply_add(power, factor, -floor * weight) : 0;
    };
    if (settings.weights && is_smoothed) return row.store(each(gradient, exp(x - peak), weights));
    row.store(each(gradient, exp(x - peak), Value(1)));
  }
};
