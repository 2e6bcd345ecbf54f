// Teams: a block of `blockDim.y` groups, each of `blockDim.x` threads with one piece of work.
//
// A team is a power of two up to a wave, or whole waves. Unless it is one thread, the block is
// whole waves, and every thread makes each call.
#pragma once

#include "collectives.hpp"

namespace tilekit {

/// This team's index among those of a grid that is a line.
__device__ __forceinline__ size_t team_index() {
  return size_t(blockIdx.x) * blockDim.y + threadIdx.y;
}

/// The team's values combined in the order of their threads. Every thread gets it.
template <class T, class Op>
__device__ __forceinline__ T team_reduce(T value, const Op& op, T identity) {
  if (blockDim.x < wave_size) return wave_reduce(value, op, blockDim.x);
  value = wave_reduce(value, op);
  return blockDim.x == wave_size ? value : wave_reduce(detail::gather_waves(value, identity), op);
}

/// `team_reduce` for an operator that knows its identity.
template <class T, class Op> __device__ __forceinline__ T team_reduce(T value, const Op& op) {
  return team_reduce(value, op, Op::template identity<T>());
}

}  // namespace tilekit
