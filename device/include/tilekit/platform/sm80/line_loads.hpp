// Loads that bring their whole cache line, for a warp that asks for each half of one in turn.
#pragma once

#include "../load_hints.hpp"
#include "../words.hpp"

namespace tilekit::detail {

/// An aligned word of global memory.
template <class Word> __device__ __forceinline__ Word load_with_line(const Word* from) {
#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 800
  if constexpr (is_same<Word, uint4>) {
    uint4 word;
    asm volatile("ld.global.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(word.x), "=r"(word.y), "=r"(word.z), "=r"(word.w)
                 : "l"(from));
    return word;
  }
#endif
  return *TILEKIT_TEST_ALIGNMENT(from);
}

__device__ __forceinline__ uint4 load_with_line(const uint4* from, Streaming) {
#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 800
  uint4 word;
  asm volatile("ld.global.L2::cache_hint.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
               : "=r"(word.x), "=r"(word.y), "=r"(word.z), "=r"(word.w)
               : "l"(from), "l"(Streaming::policy()));
  return word;
#else
  return load_with_line(from);
#endif
}

}  // namespace tilekit::detail
