// The units of the weights that attention's backward pass works out again.
#pragma once

#include <tilekit/primitives.hpp>

namespace attention_gradients {

inline constexpr float log2_e = 0x1.715476p0f;

/// Weights in `f16` are 2 to this power too large, so that those of long rows keep their digits.
template <class T> inline constexpr int boost_bits = tilekit::primitives::is_same<T, f16> ? 14 : 0;
template <class T> inline constexpr float unboost = 1.0f / (1 << boost_bits<T>);

}  // namespace attention_gradients
