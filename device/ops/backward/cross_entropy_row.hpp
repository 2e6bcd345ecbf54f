// The sums of a row of logits, and its gradient but for the target's.
#include "../norm/beside_peak.hpp"
#include "cross_entropy.hpp"

template <class T, class Value> struct CrossEntropyRow {
  template <class Row>
  __device__ void operator()(const CrossEntropyOptions<Value>& options, Row& row) const {
    const auto& settings = options.settings;
    const bool counts = row.per_row(*options.classes) >= 0;
    const Value target_weight = row.per_row(*options.target_weights);
    const auto x = row.values();
    const auto weights =
        row.by_column([&](int64_t col) { return cross_entropy::weight_of(settings.weights, col); });

    const Value peak = row.max(x);
    const Value rest = sum_beside_peak(row, peak);
    // A class of no weight adds nothing, even at a logit of `-inf`.
    const auto weighted = [](Value weight, Value gap) { return weight == 0 ? 0 : weight * gap; };
    const Value spread = row.refine(settings.smoothing != 0, Value(0), [&] {
      return settings.weights ? row.sum(each(weighted, weights, peak - x)) : row.sum(peak - x);
    });
    row.save(options.peaks, peak), row.save(options.rests, rest);
    row.save(options.spreads, spread);

    const cross_entropy::Terms<Value> terms(settings, target_weight);
    const Value factor = (terms.of_target + terms.of_all) * terms.scale / (1 + rest);
    const Value floor = terms.of_each * terms.scale;
    const auto gradient = [=](Value power, Value weight) {
      return counts ? power * factor - floor * weight : 0;
    };
    if (settings.weights && settings.smoothing != 0)
      return row.store(each(gradient, exp(x - peak), weights));
    row.store(each(gradient, exp(x - peak), Value(1)));
  }
};
