// A pointer to global memory, from a number.
#pragma once

#include "platform.hpp"

namespace tilekit::detail {

/// Not knowing the address space, clang would use flat loads, which also wait for shared memory.
template <class T> __device__ __forceinline__ const T* global_pointer(size_t address) {
#ifdef TILEKIT_PLATFORM_HIP
  return (const T*)(const __attribute__((address_space(1))) T*)address;
#else
  return reinterpret_cast<const T*>(address);
#endif
}

}  // namespace tilekit::detail
