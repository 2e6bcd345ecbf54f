// A choice between an address and none that never becomes a branch.
#pragma once

#include "platform.hpp"

namespace tilekit {

/// `exists ? address : nullptr`. nvcc would skip the address's arithmetic by a branch, and later
/// loads would wait behind it.
template <class T> __device__ __forceinline__ T* or_null(T* address, bool exists) {
#ifdef TILEKIT_PLATFORM_CUDA
  asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; selp.b64 %0, %0, 0, p; }"
      : "+l"(address)
      : "r"(unsigned(exists)));
  return address;
#else
  return exists ? address : nullptr;
#endif
}

}  // namespace tilekit
