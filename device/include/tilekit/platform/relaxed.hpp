// Words of 32 bits in global memory that one block writes while others poll them. Each arrives
// whole, and orders no other memory.
#pragma once

#include "platform.hpp"

namespace tilekit {

__device__ __forceinline__ void store_relaxed(uint32_t* to, uint32_t word) {
#if defined(TILEKIT_PLATFORM_CUDA)
  asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(to), "r"(word) : "memory");
#else
  __atomic_store_n(to, word, __ATOMIC_RELAXED);
#endif
}

__device__ __forceinline__ uint32_t load_relaxed(const uint32_t* from) {
#if defined(TILEKIT_PLATFORM_CUDA)
  uint32_t word;
  asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(word) : "l"(from) : "memory");
  return word;
#else
  return __atomic_load_n(from, __ATOMIC_RELAXED);
#endif
}

}  // namespace tilekit
