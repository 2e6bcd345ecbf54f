// A word of global memory that one block writes while others poll it.
#pragma once

#include "platform.hpp"

namespace tilekit::detail {

/// The word arrives whole, and orders no other memory.
__device__ __forceinline__ void post(uint64_t* mailbox, uint64_t word) {
#if defined(TILEKIT_PLATFORM_CUDA)
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(mailbox), "l"(word) : "memory");
#else
  __atomic_store_n(mailbox, word, __ATOMIC_RELAXED);
#endif
}

/// Waits until the word is not zero.
__device__ __forceinline__ uint64_t collect(const uint64_t* mailbox) {
  for (uint64_t word;;) {
#if defined(TILEKIT_PLATFORM_CUDA)
    asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(word) : "l"(mailbox) : "memory");
#else
    word = __atomic_load_n(mailbox, __ATOMIC_RELAXED);
#endif
    if (word != 0) return word;
    __nanosleep(40);
  }
}

}  // namespace tilekit::detail
