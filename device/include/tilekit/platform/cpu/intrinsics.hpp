// Bit counts, reinterpreting casts, `min`, `max`, `__ldg` and a little of the C library.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "../traits.hpp"
#include "qualifiers.hpp"

// Declared as the C library declares them, so that a kernel may include its headers too.
extern "C" {
int printf(const char* __restrict format, ...);
void* memcpy(void* __restrict to, const void* __restrict from, size_t bytes) noexcept;
void* memset(void* to, int value, size_t bytes) noexcept;
}

__forceinline__ int __popc(unsigned x) { return __builtin_popcount(x); }
__forceinline__ int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
__forceinline__ int __ffs(int x) { return __builtin_ffs(x); }
__forceinline__ int __ffsll(long long x) { return __builtin_ffsll(x); }
__forceinline__ int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
__forceinline__ int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }

__forceinline__ unsigned long long __brevll(unsigned long long x) {
  x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
  x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
  x = (x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f);
  return __builtin_bswap64(x);
}
__forceinline__ unsigned __brev(unsigned x) { return __brevll(x) >> 32; }

__forceinline__ int __mulhi(int a, int b) { return int64_t(a) * b >> 32; }
__forceinline__ unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }
__forceinline__ long long __mul64hi(long long a, long long b) { return __int128_t(a) * b >> 64; }
__forceinline__ unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return __uint128_t(a) * b >> 64;
}

__forceinline__ int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
__forceinline__ unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
__forceinline__ float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
__forceinline__ float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
__forceinline__ long long __double_as_longlong(double x) {
  return __builtin_bit_cast(long long, x);
}
__forceinline__ double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

template <class T> __forceinline__ T __ldg(const T* address) { return *address; }

// Operands of two types meet in their common one, and a NaN loses to a number, as in CUDA.
#define TILEKIT_EXTREME(name, beats)                                                  \
  template <class A, class B, class T = decltype(+A() + +B()),                        \
            class = tilekit::detail::enable_if_t<tilekit::detail::is_arithmetic<A> && \
                                                 tilekit::detail::is_arithmetic<B>>>  \
  __forceinline__ T name(A a, B b) {                                                  \
    return T(a) beats T(b) || b != b ? T(a) : T(b);                                   \
  }
TILEKIT_EXTREME(min, <)
TILEKIT_EXTREME(max, >)
#undef TILEKIT_EXTREME
