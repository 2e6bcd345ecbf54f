// The sum of a row's exponentials, where the digits of all but the greatest matter.
#pragma once

#include <tilekit/rows.hpp>

/// A sum that holds one of its ones as a sign, so that small terms beside it keep their digits:
/// `-r` stands for `1 + r`.
struct SumBesideOne {
  static constexpr bool commutative = true;

  template <class Value> __device__ __forceinline__ Value operator()(Value a, Value b) const {
    const Value sum = fabs(a) + fabs(b) + Value(signbit(a) && signbit(b));
    return signbit(a) || signbit(b) ? -sum : sum;
  }
};

/// `Σ exp(x - peak)` less the peak's own 1, in one reduction.
template <class Row, class Value>
__device__ __forceinline__ Value sum_beside_peak(Row& row, Value peak) {
  const auto shifted = row.values() - peak;
  const auto term = [](Value shifted, Value power) { return shifted == 0 ? Value(-0.0) : power; };
  return fabs(row.reduce(each(term, shifted, exp(shifted)), SumBesideOne{}, 0));
}
