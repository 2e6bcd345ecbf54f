// Shuffles and `__ldg` of `f16` and `bf16`. On the other platforms these words are templates.
#pragma once

#include "../float16.hpp"

#define TILEKIT_FLOAT16_SHUFFLE(name, T, Lane)                                                 \
  __device__ __forceinline__ T name(unsigned mask, T value, Lane lane, int width = warpSize) { \
    return T::from_bits(name(mask, unsigned(value.bits), lane, width));                        \
  }
#define TILEKIT_FLOAT16_OVERLOADS(T)                     \
  TILEKIT_FLOAT16_SHUFFLE(__shfl_sync, T, int)           \
  TILEKIT_FLOAT16_SHUFFLE(__shfl_up_sync, T, unsigned)   \
  TILEKIT_FLOAT16_SHUFFLE(__shfl_down_sync, T, unsigned) \
  TILEKIT_FLOAT16_SHUFFLE(__shfl_xor_sync, T, int)       \
  __device__ __forceinline__ T __ldg(const T* address) { \
    return T::from_bits(__ldg(&address->bits));          \
  }

TILEKIT_FLOAT16_OVERLOADS(tilekit::f16)
TILEKIT_FLOAT16_OVERLOADS(tilekit::bf16)

#undef TILEKIT_FLOAT16_OVERLOADS
#undef TILEKIT_FLOAT16_SHUFFLE
