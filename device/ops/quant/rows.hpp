// Row formulas that end in 8-bit codes.
#pragma once

#include <tilekit/activations.hpp>

#include "../norm/row_scale.hpp"
#include "codes.hpp"

/// Stores the codes of a formula whose greatest magnitude is `peak`.
template <bool MayBeGiven, class Row, class Formula>
__device__ __forceinline__ void store_codes(const RowCodes& to, Row& row, const Formula& formula,
                                            float peak) {
  const float scale = MayBeGiven && to.scale ? (*to.scale)[0] : codes::scale_for(to.code, peak);
  const codes::Quantizer<MayBeGiven> quantizer{to.code, codes::Divider<MayBeGiven>(scale)};
  row.save(to.scales, scale);
  row.store(row.values(), row.output(to.q, formula, quantizer));
}

template <class T> struct QuantizeRow {
  template <class Row>
  __device__ void operator()(const QuantizeRowOptions<T>& options, Row& row) const {
    const auto quantize = [&](const auto& x) __attribute__((always_inline)) {
      store_codes<false>(options.to, row, x, row.max(each(codes::Magnitude{}, x)));
    };
    // The arithmetic is near its limit, so a row with no factors does without ones.
    if (!options.weight) return quantize(row.values());
    quantize(row.values() * row.per_column(*options.weight));
  }
};

template <class T> struct RmsNormQuantizeRow {
  /// `scale` is the inverse RMS of `x * unit`, and `peak` is that of `x * unit * weight`.
  struct Scaling {
    float unit, scale, peak;
  };

  template <class Row>
  __device__ void operator()(const QuantizeRowOptions<T>& options, Row& row) const {
    const auto x = row.values();
    const auto weight = row.per_column(options.weight, 1);
    const float mean_square = row.mean(square(x)) + options.epsilon;
    const Scaling usual{1, rsqrt(mean_square), row.max(each(codes::Magnitude{}, x * weight))};
    const Scaling by = row.refine(!row_scale::is_in_range(mean_square), usual, [&] {
      const float unit = row_scale::unit_for(row_scale::peak_of(row), options.epsilon);
      return Scaling{unit, rsqrt(row.mean(square(x * unit)) + options.epsilon * unit * unit),
                     row.max(each(codes::Magnitude{}, x * unit * weight))};
    });
    // An empty row has no mean.
    const float peak = by.peak > 0 ? by.peak * by.scale : by.peak;
    store_codes<true>(options.to, row, x * by.unit * weight * by.scale, peak);
  }
};

template <class T> struct SiluMulQuantizeRow {
  struct Gated {
    __device__ __forceinline__ float operator()(float gate, float up) const {
      return tilekit::silu<T>(gate) * up;
    }
  };

  template <class Row>
  __device__ void operator()(const QuantizeRowOptions<T>& options, Row& row) const {
    const auto y = each(Gated{}, row.values(), row.second()) * row.per_column(options.weight, 1);
    store_codes<true>(options.to, row, y, row.max(each(codes::Magnitude{}, y)));
  }
};
