// Atomics with CUDA's meaning: relaxed, and indivisible across the whole device.
#pragma once

#include "qualifiers.hpp"

#define TILEKIT_ATOMIC(name, builtin, T)                                        \
  __device__ __forceinline__ T name(T* address, T value) {                      \
    return builtin(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); \
  }
#define TILEKIT_INTEGER_ATOMICS(T)                                                    \
  TILEKIT_ATOMIC(atomicAdd, __hip_atomic_fetch_add, T)                                \
  TILEKIT_ATOMIC(atomicMin, __hip_atomic_fetch_min, T)                                \
  TILEKIT_ATOMIC(atomicMax, __hip_atomic_fetch_max, T)                                \
  TILEKIT_ATOMIC(atomicAnd, __hip_atomic_fetch_and, T)                                \
  TILEKIT_ATOMIC(atomicOr, __hip_atomic_fetch_or, T)                                  \
  TILEKIT_ATOMIC(atomicXor, __hip_atomic_fetch_xor, T)                                \
  TILEKIT_ATOMIC(atomicExch, __hip_atomic_exchange, T)                                \
  __device__ __forceinline__ T atomicSub(T* address, T value) {                       \
    return atomicAdd(address, static_cast<T>(0ull - value));                          \
  }                                                                                   \
  __device__ __forceinline__ T atomicCAS(T* address, T expected, T value) {           \
    __hip_atomic_compare_exchange_strong(address, &expected, value, __ATOMIC_RELAXED, \
                                         __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); \
    return expected;                                                                  \
  }

TILEKIT_INTEGER_ATOMICS(int)
TILEKIT_INTEGER_ATOMICS(unsigned)
TILEKIT_INTEGER_ATOMICS(long)
TILEKIT_INTEGER_ATOMICS(unsigned long)
TILEKIT_INTEGER_ATOMICS(long long)
TILEKIT_INTEGER_ATOMICS(unsigned long long)
TILEKIT_ATOMIC(atomicAdd, __hip_atomic_fetch_add, float)
TILEKIT_ATOMIC(atomicAdd, __hip_atomic_fetch_add, double)
TILEKIT_ATOMIC(atomicExch, __hip_atomic_exchange, float)

__device__ __forceinline__ unsigned short atomicCAS(unsigned short* address,
                                                    unsigned short expected, unsigned short value) {
  __hip_atomic_compare_exchange_strong(address, &expected, value, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  return expected;
}

#undef TILEKIT_INTEGER_ATOMICS
#undef TILEKIT_ATOMIC

__device__ __forceinline__ unsigned atomicInc(unsigned* address, unsigned limit) {
  return __builtin_amdgcn_atomic_inc32(address, limit, __ATOMIC_RELAXED, "agent");
}
__device__ __forceinline__ unsigned atomicDec(unsigned* address, unsigned limit) {
  return __builtin_amdgcn_atomic_dec32(address, limit, __ATOMIC_RELAXED, "agent");
}
