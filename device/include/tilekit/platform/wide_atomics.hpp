// Atomics on `int64_t` and `uint64_t`. The vendors declare most for `unsigned long long` alone,
// which is not the type that a slice of 64-bit integers holds.
#pragma once

#include "traits.hpp"

namespace tilekit::detail {

// Templates, so that an overload of the vendor's wins wherever there is one.
template <class T> using WideInteger = enable_if_t<is_any_of<T, long, unsigned long, long long>, T>;

}  // namespace tilekit::detail

#define TILEKIT_WIDE_ATOMIC(name, Native)                                                \
  template <class T>                                                                     \
  __device__ __forceinline__ T name(T* address, tilekit::detail::WideInteger<T> value) { \
    return T(name(reinterpret_cast<Native*>(address), static_cast<Native>(value)));      \
  }
#define TILEKIT_SAME_SIGN \
  tilekit::detail::conditional_t<tilekit::detail::is_signed<T>, long long, unsigned long long>

TILEKIT_WIDE_ATOMIC(atomicAdd, unsigned long long)
TILEKIT_WIDE_ATOMIC(atomicExch, unsigned long long)
TILEKIT_WIDE_ATOMIC(atomicAnd, unsigned long long)
TILEKIT_WIDE_ATOMIC(atomicOr, unsigned long long)
TILEKIT_WIDE_ATOMIC(atomicXor, unsigned long long)
TILEKIT_WIDE_ATOMIC(atomicMin, TILEKIT_SAME_SIGN)
TILEKIT_WIDE_ATOMIC(atomicMax, TILEKIT_SAME_SIGN)

#undef TILEKIT_SAME_SIGN
#undef TILEKIT_WIDE_ATOMIC

template <class T>
__device__ __forceinline__ T atomicSub(
    T* address,
    tilekit::detail::enable_if_t<sizeof(T) == 8 && tilekit::detail::is_integral<T>, T> value) {
  return T(atomicAdd(reinterpret_cast<unsigned long long*>(address), 0ull - value));
}

template <class T>
__device__ __forceinline__ T atomicCAS(T* address, tilekit::detail::WideInteger<T> expected,
                                       tilekit::detail::WideInteger<T> value) {
  using Native = unsigned long long;
  return T(atomicCAS(reinterpret_cast<Native*>(address), Native(expected), Native(value)));
}
