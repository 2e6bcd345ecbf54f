// Where a thread is in its block, whatever the block's shape.
#pragma once

#include "../platform/platform.hpp"

namespace tilekit::detail::compat {

__device__ __forceinline__ unsigned block_threads() { return blockDim.x * blockDim.y * blockDim.z; }

__device__ __forceinline__ unsigned thread_rank() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

/// This thread's run of `width` lanes, or fewer where the wave or the block ends first.
__device__ __forceinline__ LaneSet own_run(int width) {
  const int lane = lane_id(), first = lane - lane % width;
  const int existing = min(int(block_threads() - thread_rank()) + lane, int(wave_size));
  return LaneSet::run(first, min(width, existing - first));
}

}  // namespace tilekit::detail::compat
