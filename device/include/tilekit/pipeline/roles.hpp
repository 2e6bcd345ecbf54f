// Warp specialization: the warpgroups that compute come first, and take the registers of one more,
// which loads.
#pragma once

#include "../tile/sm90/lowering.hpp"

namespace tilekit::detail::sm90 {

/// `Extra` registers move from each of two warpgroups that compute to the one that loads.
template <class Warps, int Extra = 0> __device__ __forceinline__ void become_producer() {
  constexpr int groups = Warps::count / 4;
  if constexpr (groups > 1) hopper::shrink_registers<groups == 2 ? 40 + 2 * Extra : 32>();
}

template <class Warps, int Extra = 0>
__device__ __forceinline__ void become_consumer(unsigned boxes) {
  constexpr int groups = Warps::count / 4;
  static_assert(groups <= 4, "sm_90 has registers for at most 16 warps that compute");
  if constexpr (groups > 1)
    hopper::grow_registers<groups == 2 ? 232 - Extra : groups == 3 ? 160 : 112>();
  Staging<Warps>::open(boxes);
}

}  // namespace tilekit::detail::sm90
