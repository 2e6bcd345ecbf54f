// The status word of a look-back: global memory that one block writes while others poll it.
#pragma once

#include "platform.hpp"

namespace tilekit::detail {

/// The word arrives whole, and orders no other memory.
__device__ __forceinline__ void publish_status(uint64_t* status, uint64_t word) {
#if defined(TILEKIT_PLATFORM_CUDA)
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(status), "l"(word) : "memory");
#else
  __atomic_store_n(status, word, __ATOMIC_RELAXED);
#endif
}

/// Waits until the word is not zero.
__device__ __forceinline__ uint64_t await_status(const uint64_t* status) {
  for (uint64_t word;;) {
#if defined(TILEKIT_PLATFORM_CUDA)
    asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(word) : "l"(status) : "memory");
#else
    word = __atomic_load_n(status, __ATOMIC_RELAXED);
#endif
    if (word != 0) return word;
    __nanosleep(40);
  }
}

}  // namespace tilekit::detail
