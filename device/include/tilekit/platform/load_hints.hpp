// What a load may say about its data. No hint changes a result.
#pragma once

#include "platform.hpp"

namespace tilekit {

/// A target that has no use for a hint takes it as this.
struct LoadHint {};

/// If it `is_on`, L2 evicts the lines first, so that what is read once displaces little else.
struct Streaming : LoadHint {
  bool is_on;

  __device__ __forceinline__ explicit Streaming(bool is_on) : is_on(is_on) {}

#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 800
  /// The operand of `.L2::cache_hint`.
  __device__ __forceinline__ uint64_t policy() const {
    uint64_t first, normal;
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(first));
    asm("createpolicy.fractional.L2::evict_normal.b64 %0, 1.0;" : "=l"(normal));
    return is_on ? first : normal;
  }
#else
  __device__ __forceinline__ uint64_t policy() const { return 0; }
#endif
};

}  // namespace tilekit
