// Arithmetic that leaves the compiler no choice of what to fuse. It may choose differently in two
// kernels that must give the same bits.
#pragma once

#include "platform.hpp"

namespace tilekit::detail {

template <class T> __device__ __forceinline__ T add_unfused(T a, T b) {
#if defined(TILEKIT_PLATFORM_CUDA)
  if constexpr (is_same<T, float>) {
    return __fadd_rn(a, b);
  } else {
    return __dadd_rn(a, b);
  }
#else
#ifdef __clang__
#pragma clang fp contract(off)
#endif
  return a + b;
#endif
}

/// `a * b + c`, fused if the target has an instruction for that.
template <class T> __device__ __forceinline__ T multiply_add(T a, T b, T c) {
#if defined(TILEKIT_PLATFORM_CPU) && !defined(__FMA__) && !defined(__ARM_FEATURE_FMA)
  return a * b + c;
#else
  return fma(a, b, c);
#endif
}

}  // namespace tilekit::detail
