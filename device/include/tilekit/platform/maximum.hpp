// The greater and the lesser of two numbers as IEEE 754-2019 has them: a NaN wins, and -0 is below
// 0. `fmax` and `fmin` would drop the NaN, and may give either zero.
#pragma once

#include "words.hpp"

namespace tilekit::detail {

/// A comparison that decides nothing picks each operand once. The union of their bits is then a NaN
/// if either is one, and -0 if either is that. It needs no branch, so a CPU vectorizes it.
template <bool IsMax, class T> __device__ __forceinline__ T extreme_of_floats(T a, T b) {
  using Bits = Word<sizeof(T)>;
  const T one = (IsMax ? b > a : b < a) ? b : a, other = (IsMax ? a > b : a < b) ? a : b;
  const Bits p = bit_cast<Bits>(one), q = bit_cast<Bits>(other);
  constexpr Bits sign = Bits(1) << (8 * sizeof(T) - 1);
  return bit_cast<T>(Bits(IsMax ? (p | q) ^ ((p ^ q) & sign) : p | q));
}

template <class T> __device__ __forceinline__ T maximum(T a, T b) {
#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 800
  if constexpr (is_same<T, float>) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
#elif defined(TILEKIT_PLATFORM_HIP)
  // Tests of `b` alone would all be made ahead, and their masks would overflow the registers.
  // `v_max` itself orders the zeros.
  if constexpr (is_floating_point<T>) return __builtin_isunordered(a, b) ? a + b : fmax(a, b);
#endif
  if constexpr (is_floating_point<T> || is_float16<T>) {
    return extreme_of_floats<true>(a, b);
  } else {
    return b > a || b != b ? b : a;
  }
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
  if constexpr (is_floating_point<T> || is_float16<T>) {
    return extreme_of_floats<false>(a, b);
  } else {
    return b < a || b != b ? b : a;
  }
}

}  // namespace tilekit::detail
