// A hint that global memory will soon be read.
#pragma once

#include "platform.hpp"

namespace tilekit {

/// Starts to fetch the cache line at an address inside an argument. It changes no result.
__device__ __forceinline__ void prefetch([[maybe_unused]] const void* address) {
#ifdef TILEKIT_PLATFORM_CUDA
  asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
#endif
}

/// The same for a range, into L2. It does nothing before sm_90.
__device__ __forceinline__ void prefetch([[maybe_unused]] const void* address,
                                         [[maybe_unused]] unsigned bytes) {
#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 900
  // The instruction takes whole packs, so those that the range only touches are left out.
  const unsigned before = -reinterpret_cast<size_t>(address) % 16;
  if (bytes < before + 16) return;
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(
                   static_cast<const char*>(address) + before),
               "r"((bytes - before) / 16 * 16));
#endif
}

}  // namespace tilekit
