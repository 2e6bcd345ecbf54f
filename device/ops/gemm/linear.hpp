#pragma once

#include "activate.hpp"

/// The products that never get a `before_activation` leave out its code.
template <class T, class O, class Value, bool Saves = sizeof(T) == 2> struct Linear {
  template <class Piece>
  __device__ auto operator()(const LinearOptions<O, Value>& options, const Piece& piece) const {
    using namespace tilekit;
    if (options.is_plain) return piece.values;
    auto y = map([&](Value product) { return options.alpha * product; }, piece.values);
    if (options.beta != 0) {
      y = map([&](Value sum, Value old) { return sum + options.beta * old; }, y, piece.output());
    }
    if (options.bias) y = map(Sum{}, y, piece.per_column(*options.bias));
    if constexpr (Saves) {
      if (options.before_activation) piece.store(*options.before_activation, y);
    }
    if (options.activation) y = activate<O>(*options.activation, y);
    if (options.residual) y = map(Sum{}, y, piece.of(*options.residual));
    return y;
  }

  static __device__ __forceinline__ bool is_identity(const LinearOptions<O, Value>& options) {
    return options.is_plain;
  }

  static __device__ __forceinline__ void warm(const LinearOptions<O, Value>& options,
                                              unsigned col) {
    if (col < options.bias->size()) tilekit::prefetch(options.bias->data() + col);
  }
};
