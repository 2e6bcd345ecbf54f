// Decoupled look-back, of Merrill and Garland (2016): a block learns in one pass how many items the
// blocks before it have.
#pragma once

#include "../platform/status_word.hpp"
#include "../warp/collectives.hpp"

namespace tilekit {

/// This block's place in line. No vendor promises that blocks start in order, but those with lower
/// tickets have started, so it may wait for them. All threads call it, once.
template <class Count> __device__ __forceinline__ Count take_ticket(Count* taken) {
  __shared__ Count ticket;
  if (threadIdx.x == 0) ticket = atomicAdd(taken, Count(1));
  __syncthreads();
  return ticket;
}

/// The sum of the `count` of each tile before this one, below 2⁶². All threads call it, once, in a
/// block of one thread or of whole waves. `statuses` has a word for each tile, which starts at 0.
__device__ __forceinline__ uint64_t look_back(uint64_t* statuses, size_t tile, uint64_t count) {
  // A word's lowest bits say whether the rest is the tile's own count, or includes all before it.
  constexpr uint64_t own = 1, inclusive = 2;
  __shared__ uint64_t found;
  if (threadIdx.x < wave_size) {
    const int width = min(int(blockDim.x), int(wave_size)), lane = threadIdx.x;
    if (lane == 0) detail::publish_status(statuses + tile, count << 2 | own);
    uint64_t before = 0;
    for (int64_t nearest = int64_t(tile) - 1;; nearest -= width) {
      const uint64_t word =
          nearest < lane ? inclusive : detail::await_status(statuses + nearest - lane);
      const LaneMask ends =
          width == 1 ? word & inclusive : __ballot_sync(detail::whole_wave, word & inclusive);
      const bool is_past = ends & ((LaneMask(1) << lane) - 1);
      before += wave_reduce(is_past ? 0 : word >> 2, Sum{}, width);
      if (ends != 0) break;
    }
    if (lane == 0)
      detail::publish_status(statuses + tile, (before + count) << 2 | inclusive), found = before;
  }
  __syncthreads();
  return found;
}

}  // namespace tilekit
