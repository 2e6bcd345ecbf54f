// What a load may say about its data. No hint changes a result.
#pragma once

#include "platform.hpp"

namespace tilekit {

/// A target that has no use for a hint takes it as this.
struct LoadHint {};

/// L2 evicts the lines first, so that what is read once displaces little else.
struct Streaming : LoadHint {
  /// The operand of `.L2::cache_hint`.
  static __device__ __forceinline__ uint64_t policy() {
    uint64_t policy = 0;
#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 800
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
#endif
    return policy;
  }
};

/// Calls `loop(Streaming{})` or `loop()`. A policy that is chosen at run time would not do: with
/// `evict_normal`, a product that shares its tiles through L2 takes up to half as long again.
template <class Loop> __device__ __forceinline__ void streaming_if(bool streams, const Loop& loop) {
  streams ? loop(Streaming{}) : loop();
}

}  // namespace tilekit
