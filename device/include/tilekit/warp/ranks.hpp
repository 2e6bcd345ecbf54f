// Counting the lanes of a ballot, which is how a wave ranks its items.
#pragma once

#include "../platform/ranking.hpp"

namespace tilekit {

__device__ __forceinline__ int count_lanes(LaneMask lanes) {
  return wave_size == 64 ? __popcll(lanes) : __popc(unsigned(lanes));
}

/// Those below this one.
__device__ __forceinline__ int count_below(LaneMask lanes) {
  return count_lanes(lanes & ((LaneMask(1) << lane_id()) - 1));
}

/// The lanes whose value has this one's lowest `Bits` bits. A ballot for each bit is faster than
/// `__match_any_sync` where there are many values. Every lane calls it.
template <int Bits> __device__ __forceinline__ LaneMask match_bits(unsigned value) {
  LaneMask same = Bits % 2 ? match_bit(value, 1) : ~LaneMask(0);
#pragma unroll
  for (int bit = Bits % 2; bit < Bits; bit += 2) {
    const LaneMask lower = match_bit(value, 1u << bit);
    same = common_lanes(same, lower, match_bit(value, 2u << bit));
  }
  return same;
}

}  // namespace tilekit
