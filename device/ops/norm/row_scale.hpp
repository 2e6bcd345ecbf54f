// What lets the norms take rows whose squares overflow or underflow: they are worked out again,
// times a power of two that brings them near 1.
#pragma once

#include <tilekit/rows.hpp>

namespace row_scale {

/// Whether a mean of squares, with its epsilon, has neither overflowed nor lost digits to
/// underflow.
template <class Value> __device__ __forceinline__ bool is_in_range(Value mean_square) {
  const Value least = Value(sizeof(Value) == 8 ? 0x1p-960 : 0x1p-100);
  return mean_square >= least && mean_square < tilekit::highest<Value>();
}

/// The row's greatest magnitude, in one reduction.
template <class Row> __device__ __forceinline__ auto peak_of(Row& row) {
  return row.max(each([](typename Row::Value x) { return fabs(x); }, row.values()));
}

/// The power of two for a row with this peak. It keeps the epsilon in range too.
template <class Value> __device__ __forceinline__ Value unit_for(Value peak, Value epsilon) {
  constexpr int most = sizeof(Value) == 8 ? 1022 : 126;
  int exponent = 0;
  if (isfinite(peak)) frexp(fmax(peak, sqrt(epsilon)), &exponent);
  return ldexp(Value(1), -max(-most, min(exponent, most)));
}

}  // namespace row_scale
