// CUDA's loads and stores with a cache hint, and its scoped atomics, on the platforms that lack
// them. Each is the plain form, which promises at least as much.
#pragma once

#include "traits.hpp"

#define TILEKIT_LOAD(name) \
  template <class T> __device__ __forceinline__ T name(const T* address) { return *address; }
#define TILEKIT_STORE(name)                                                                       \
  template <class T>                                                                              \
  __device__ __forceinline__ void name(T* address, tilekit::detail::enable_if_t<true, T> value) { \
    *address = value;                                                                             \
  }
#define TILEKIT_SCOPE(name, scope)                                            \
  template <class T, class... Values>                                         \
  __device__ __forceinline__ T name##_##scope(T* address, Values... values) { \
    return name(address, values...);                                          \
  }

TILEKIT_LOAD(__ldca)
TILEKIT_LOAD(__ldcg)
TILEKIT_LOAD(__ldcs)
TILEKIT_LOAD(__ldlu)
TILEKIT_STORE(__stwb)
TILEKIT_STORE(__stcg)
TILEKIT_STORE(__stcs)
TILEKIT_STORE(__stwt)

/// Fetches it again each time.
template <class T> __device__ __forceinline__ T __ldcv(const T* address) {
#ifdef TILEKIT_PLATFORM_CPU
  tilekit::detail::cpu::observe(address, T{},
                                false);  // It may be polling for a thread that has yet to run.
#endif
  using Unit = tilekit::detail::conditional_t<alignof(T) % 4 == 0, uint32_t, uint8_t>;
  if constexpr (tilekit::detail::is_arithmetic<T>) {
    return *const_cast<const volatile T*>(address);
  } else {
    struct {
      Unit units[sizeof(T) / sizeof(Unit)];
    } copy;
    const volatile Unit* from = reinterpret_cast<const Unit*>(address);
    for (Unit& unit : copy.units) unit = *from++;
    return __builtin_bit_cast(T, copy);
  }
}

TILEKIT_SCOPE(atomicAdd, block)
TILEKIT_SCOPE(atomicSub, block)
TILEKIT_SCOPE(atomicMin, block)
TILEKIT_SCOPE(atomicMax, block)
TILEKIT_SCOPE(atomicAnd, block)
TILEKIT_SCOPE(atomicOr, block)
TILEKIT_SCOPE(atomicXor, block)
TILEKIT_SCOPE(atomicInc, block)
TILEKIT_SCOPE(atomicDec, block)
TILEKIT_SCOPE(atomicExch, block)
TILEKIT_SCOPE(atomicCAS, block)

#undef TILEKIT_SCOPE
#undef TILEKIT_STORE
#undef TILEKIT_LOAD
