// Cross-entropy and its gradient. One kernel looks up each row's target, a row formula does all
// that the target does not change, and a third kernel finishes the loss and the target's gradient.
#pragma once

#include <tilekit/primitives.hpp>
#include <tilekit/rows.hpp>

namespace cross_entropy {

/// A row's loss is `of_target · -log p(target) + of_each · Σ weight(c) · -log p(c)`.
template <class Value> struct Terms {
  Value of_target, of_each, of_all, scale;

  /// clang 15 would choose between the addresses of the two sums, with the arguments on the stack.
  template <class Settings>
  __device__ __forceinline__ Terms(const Settings& settings, Value target_weight)
      : of_target((1 - settings.smoothing) * target_weight),
        of_each(settings.smoothing / settings.classes),
        of_all(of_each * (settings.all_weights
                              ? (*settings.all_weights)[0]
                              : tilekit::primitives::in_each_lane(settings.classes))),
        scale(settings.divisor ? settings.scale / (*settings.divisor)[0] : settings.scale) {}
};

template <class Value>
__device__ __forceinline__ Value weight_of(const tilekit::Optional<tilekit::Slice<Value>>& weights,
                                           size_t index) {
  return weights ? (*weights)[index] : 1;
}

}  // namespace cross_entropy
