#pragma once

#include <tilekit/primitives.hpp>

/// `map` with one copy of a long function. The packs rotate, as an index would put them in memory.
template <class Function, int N, class T, class... Rest>
__device__ __forceinline__ tilekit::Pack<T, N> map_in_turn(const Function& function,
                                                           tilekit::Pack<T, N> first,
                                                           tilekit::Pack<Rest, N>... rest) {
  const auto shift = [](auto& pack) {
#pragma unroll
    for (int i = 1; i < N; ++i) pack[i - 1] = pack[i];
  };
#pragma unroll 1
  for (int turn = 0; turn < N; ++turn) {
    const T result = function(first[0], rest[0]...);
    shift(first), (shift(rest), ...);
    first[N - 1] = result;
  }
  return first;
}
