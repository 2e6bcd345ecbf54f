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

}  // namespace tilekit
