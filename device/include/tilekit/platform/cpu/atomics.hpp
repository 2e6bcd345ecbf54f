// Atomics, which are relaxed as on a GPU.
#pragma once

#include "../traits.hpp"
#include "block.hpp"

namespace tilekit::detail::cpu {

/// An atomic that changes nothing may be a spin on a thread that has yet to run. With hooks, they
/// keep this count.
template <class T> __forceinline__ T observe(const T* address, T old, bool changed) {
#ifndef TILEKIT_DETAIL_CPU_HOOKED
  if (changed) {
    tilekit_cpu_current.changed_memory = true;
  } else if (++tilekit_cpu_current.idle_polls % polls_per_turn == 0) {
    pause(address);
  }
#endif
  return old;
}

/// Replaces the value with `next(value)`, and gives the old one.
template <class T, class Next> __forceinline__ T update(T* address, Next next) {
  using Bits = conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  static_assert(sizeof(T) == sizeof(Bits));
  Bits* const word = reinterpret_cast<Bits*>(address);
  Bits old = __atomic_load_n(word, __ATOMIC_RELAXED), wanted;
  do {
    wanted = __builtin_bit_cast(Bits, T(next(__builtin_bit_cast(T, old))));
  } while (
      !__atomic_compare_exchange_n(word, &old, wanted, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  return __builtin_bit_cast(T, observe(word, old, wanted != old));
}

// The type comes from the address alone, and the operand converts to it.
template <class T> using AtomicInteger = enable_if_t<is_integral<T> && sizeof(T) >= 4, T>;
template <class T> using AtomicFloat = enable_if_t<is_floating_point<T>, T>;

}  // namespace tilekit::detail::cpu

#define TILEKIT_NATIVE_ATOMIC(name, builtin, changes)                                \
  template <class T>                                                                 \
  __forceinline__ T name(T* address, tilekit::detail::cpu::AtomicInteger<T> value) { \
    const T old = builtin(address, value, __ATOMIC_RELAXED);                         \
    return tilekit::detail::cpu::observe(address, old, changes);                     \
  }
#define TILEKIT_LOOPED_ATOMIC(name, Operand, next)                                                \
  template <class T> __forceinline__ T name(T* address, tilekit::detail::cpu::Operand<T> value) { \
    return tilekit::detail::cpu::update(address, [=](T old) { return next; });                    \
  }

TILEKIT_NATIVE_ATOMIC(atomicAdd, __atomic_fetch_add, value != 0)
TILEKIT_NATIVE_ATOMIC(atomicSub, __atomic_fetch_sub, value != 0)
TILEKIT_NATIVE_ATOMIC(atomicAnd, __atomic_fetch_and, (old & value) != old)
TILEKIT_NATIVE_ATOMIC(atomicOr, __atomic_fetch_or, (old | value) != old)
TILEKIT_NATIVE_ATOMIC(atomicXor, __atomic_fetch_xor, value != 0)
TILEKIT_NATIVE_ATOMIC(atomicExch, __atomic_exchange_n, value != old)
TILEKIT_LOOPED_ATOMIC(atomicAdd, AtomicFloat, old + value)
TILEKIT_LOOPED_ATOMIC(atomicMin, AtomicInteger, value < old ? value : old)
TILEKIT_LOOPED_ATOMIC(atomicMax, AtomicInteger, value > old ? value : old)
TILEKIT_LOOPED_ATOMIC(atomicInc, AtomicInteger, old >= value ? 0 : old + 1)
TILEKIT_LOOPED_ATOMIC(atomicDec, AtomicInteger, old == 0 || old > value ? value : old - 1)

#undef TILEKIT_LOOPED_ATOMIC
#undef TILEKIT_NATIVE_ATOMIC

__forceinline__ float atomicExch(float* address, float value) {
  const uint32_t bits = __builtin_bit_cast(uint32_t, value);
  return __builtin_bit_cast(float, atomicExch(reinterpret_cast<uint32_t*>(address), bits));
}

template <class T>
__forceinline__ T atomicCAS(T* address,
                            tilekit::detail::enable_if_t<tilekit::detail::is_integral<T>, T> old,
                            tilekit::detail::enable_if_t<true, T> value) {
  const bool swapped =
      __atomic_compare_exchange_n(address, &old, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return tilekit::detail::cpu::observe(address, old, swapped && value != old);
}
