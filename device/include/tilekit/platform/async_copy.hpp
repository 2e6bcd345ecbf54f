// Copies from global to shared memory that pass no register, where the target has them.
#pragma once

#include "platform.hpp"

namespace tilekit::detail {

/// Starts a copy of 16 aligned bytes.
__device__ __forceinline__ void copy_async(uint4* shared, const void* global) {
#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 800
  const auto to = unsigned(__cvta_generic_to_shared(shared));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(global) : "memory");
#else
  *shared = *static_cast<const uint4*>(global);
#endif
}

/// Waits for this thread's copies.
__device__ __forceinline__ void await_copies() {
#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

/// Makes a group of this thread's copies since the last one.
__device__ __forceinline__ void end_copy_group() {
#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits for all but this thread's last `Pending` groups.
template <int Pending> __device__ __forceinline__ void await_copy_groups() {
#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}

}  // namespace tilekit::detail
