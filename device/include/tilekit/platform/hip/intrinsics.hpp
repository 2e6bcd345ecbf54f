// Bit counts, reinterpreting casts, `min` and `max`.
#pragma once

// Only then may the standard library declare its own functions of these names.
#pragma clang system_header

#include "../integers.hpp"
#include "../traits.hpp"
#include "qualifiers.hpp"

#define TILEKIT_WORD __device__ __forceinline__

TILEKIT_WORD int __popc(unsigned x) { return __builtin_popcount(x); }
TILEKIT_WORD int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
TILEKIT_WORD int __ffs(int x) { return __builtin_ffs(x); }
TILEKIT_WORD int __ffsll(long long x) { return __builtin_ffsll(x); }
TILEKIT_WORD int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
TILEKIT_WORD int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
TILEKIT_WORD unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
TILEKIT_WORD unsigned long long __brevll(unsigned long long x) { return __builtin_bitreverse64(x); }
TILEKIT_WORD int __mulhi(int a, int b) { return int64_t(a) * b >> 32; }
TILEKIT_WORD unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }
TILEKIT_WORD unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned __int128>(a) * b >> 64;
}

TILEKIT_WORD int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
TILEKIT_WORD unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
TILEKIT_WORD float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
TILEKIT_WORD float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
TILEKIT_WORD long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
TILEKIT_WORD double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

TILEKIT_WORD int abs(int x) { return __builtin_abs(x); }
TILEKIT_WORD long abs(long x) { return __builtin_labs(x); }
TILEKIT_WORD long long abs(long long x) { return __builtin_llabs(x); }
TILEKIT_WORD long labs(long x) { return __builtin_labs(x); }
TILEKIT_WORD long long llabs(long long x) { return __builtin_llabs(x); }

TILEKIT_WORD void* memcpy(void* to, const void* from, size_t bytes) {
  return __builtin_memcpy(to, from, bytes);
}
TILEKIT_WORD void* memset(void* to, int value, size_t bytes) {
  return __builtin_memset(to, value, bytes);
}

// Operands of two types meet in their common one, and a NaN loses to a number, as in CUDA.
#define TILEKIT_EXTREME(name, beats)                                                 \
  template <class A, class B, class T = decltype(+A() + +B()),                       \
            class = tilekit::detail::enable_if_t<tilekit::detail::is_arithmetic<T>>> \
  TILEKIT_WORD T name(A a, B b) {                                                    \
    if constexpr (tilekit::detail::is_same<T, float>) {                              \
      return __builtin_f##name##f(a, b);                                             \
    } else if constexpr (tilekit::detail::is_same<T, double>) {                      \
      return __builtin_f##name(a, b);                                                \
    } else {                                                                         \
      return T(a) beats T(b) ? T(a) : T(b);                                          \
    }                                                                                \
  }
TILEKIT_EXTREME(min, <)
TILEKIT_EXTREME(max, >)

#undef TILEKIT_EXTREME
#undef TILEKIT_WORD
