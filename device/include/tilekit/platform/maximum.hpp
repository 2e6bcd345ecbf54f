// The greater and the lesser of two numbers, where a NaN wins. `fmax` and `fmin` would drop it.
#pragma once

#include "platform.hpp"

namespace tilekit::detail {

template <class T> __device__ __forceinline__ T maximum(T a, T b) {
#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 800
  if constexpr (is_same<T, float>) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
#elif defined(TILEKIT_PLATFORM_HIP)
  // Tests of `b` alone would all be made ahead, and their masks would overflow the registers.
  if constexpr (is_floating_point<T>) return __builtin_isunordered(a, b) ? a + b : fmax(a, b);
#endif
  // Apart, the choice that depends on the data is one instruction on a CPU, and no branch.
  const T greater = b > a ? b : a;
  return b != b ? b : greater;
}

template <class T> __device__ __forceinline__ T minimum(T a, T b) {
#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 800
  if constexpr (is_same<T, float>) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
#elif defined(TILEKIT_PLATFORM_HIP)
  if constexpr (is_floating_point<T>) return __builtin_isunordered(a, b) ? a + b : fmin(a, b);
#endif
  const T lesser = b < a ? b : a;
  return b != b ? b : lesser;
}

}  // namespace tilekit::detail
