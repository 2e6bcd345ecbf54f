// A thread's place in a grid that is a line along x.
#pragma once

#include "../platform/platform.hpp"

namespace tilekit {

/// This thread's index among all threads along x.
__device__ __forceinline__ size_t thread_index() {
  return size_t(blockIdx.x) * blockDim.x + threadIdx.x;
}

/// The number of threads along x.
__device__ __forceinline__ size_t thread_count() { return size_t(gridDim.x) * blockDim.x; }

namespace detail {

/// Its own iterator and its own end.
struct GridStride {
  size_t index, step, count;

  __device__ GridStride begin() const { return *this; }
  __device__ GridStride end() const { return *this; }
  __device__ bool operator!=(const GridStride&) const { return index < count; }
  __device__ void operator++() { index += step; }
  __device__ size_t operator*() const { return index; }
};

}  // namespace detail

/// This thread's share of the indices below `count`, for a range `for`. It is right at any grid.
__device__ __forceinline__ detail::GridStride grid_stride(size_t count) {
  return {thread_index(), thread_count(), count};
}

}  // namespace tilekit
