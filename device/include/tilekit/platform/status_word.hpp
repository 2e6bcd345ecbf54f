// The status word of a look-back: global memory that one block writes while others poll it. It is a
// `uint32_t` or a `uint64_t`, arrives whole, and orders no other memory.
#pragma once

#include "platform.hpp"

namespace tilekit::detail {

template <class Word, class Value>
__device__ __forceinline__ void publish_status(Word* status, Value value) {
  const Word word = value;
#if defined(TILEKIT_PLATFORM_CUDA)
  if constexpr (sizeof(Word) == 8) {
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(status), "l"(word) : "memory");
  } else {
    asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(status), "r"(word) : "memory");
  }
#else
  __atomic_store_n(status, word, __ATOMIC_RELAXED);
#endif
}

template <class Word> __device__ __forceinline__ Word poll_status(const Word* status) {
#if defined(TILEKIT_PLATFORM_CUDA)
  Word word;
  if constexpr (sizeof(Word) == 8) {
    asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(word) : "l"(status) : "memory");
  } else {
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(word) : "l"(status) : "memory");
  }
  return word;
#else
  return __atomic_load_n(status, __ATOMIC_RELAXED);
#endif
}

/// Waits until the word is not zero.
template <class Word> __device__ __forceinline__ Word await_status(const Word* status) {
  for (;;) {
    const Word word = poll_status(status);
    if (word != 0) return word;
    __nanosleep(40);
  }
}

}  // namespace tilekit::detail
