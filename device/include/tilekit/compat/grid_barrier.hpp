// The barrier of a cooperative launch.
#pragma once

#include "thread_place.hpp"

#ifdef TILEKIT_PLATFORM_HIP
// ROCm's device library finds the barrier that its runtime has set up.
extern "C" __device__ __attribute__((convergent)) void __ockl_grid_sync();
extern "C" __device__ __attribute__((const)) unsigned __ockl_grid_is_valid();
#endif

namespace tilekit::detail::compat {

#if defined(TILEKIT_PLATFORM_HIP)
__device__ __forceinline__ bool is_cooperative() { return __ockl_grid_is_valid(); }

__device__ __forceinline__ void sync_grid() {
  if (!is_cooperative()) __trap();
  __ockl_grid_sync();
}
#elif defined(TILEKIT_PLATFORM_CPU)
__forceinline__ bool is_cooperative() { return cpu::grid_arrivals(false) != nullptr; }

__forceinline__ void sync_grid() {
  uint64_t* const arrivals = cpu::grid_arrivals(true);
  __syncthreads();
  if (thread_rank() == 0) {
    const uint64_t blocks = uint64_t(gridDim.x) * gridDim.y * gridDim.z;
    __threadfence();
    const uint64_t due = (atomicAdd(arrivals, 1) / blocks + 1) * blocks;
    while (atomicAdd(arrivals, 0) < due) continue;
    __threadfence();
  }
  __syncthreads();
}
#else
template <bool HasHeaders = false> __device__ __forceinline__ bool is_cooperative() {
  static_assert(
      HasHeaders,
      "a grid's barrier needs the CUDA toolkit's headers in the `include` beside NVRTC's `lib`");
  return false;
}
#endif

}  // namespace tilekit::detail::compat
