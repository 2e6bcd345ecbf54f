// Stands for hip/hip_bf16.h and hip/hip_bfloat16.h.
#pragma once

#include <cuda_bf16.h>

#include "../platform/platform.hpp"

using __hip_bfloat16 = __nv_bfloat16;
using __hip_bfloat162 = __nv_bfloat162;

#define TILEKIT_WORD __device__ __forceinline__

/// HIP's older type. Unlike CUDA's it is never made implicitly, so with a float it computes as one.
struct hip_bfloat16 {
  uint16_t data;

  hip_bfloat16() = default;
  TILEKIT_WORD explicit hip_bfloat16(float value) : data(tilekit::bf16(value).bits) {}
  TILEKIT_WORD hip_bfloat16& operator=(float value) { return *this = hip_bfloat16(value); }
  TILEKIT_WORD operator float() const { return tilekit::bf16::from_bits(data); }

  static TILEKIT_WORD hip_bfloat16 round_to_bfloat16(float value) { return hip_bfloat16(value); }
};

#define TILEKIT_OPERATOR(op)                                                      \
  TILEKIT_WORD hip_bfloat16 operator op(hip_bfloat16 a, hip_bfloat16 b) {         \
    return hip_bfloat16(float(a) op float(b));                                    \
  }                                                                               \
  TILEKIT_WORD hip_bfloat16& operator op## = (hip_bfloat16 & a, hip_bfloat16 b) { \
    return a = a op b;                                                            \
  }
TILEKIT_OPERATOR(+)
TILEKIT_OPERATOR(-)
TILEKIT_OPERATOR(*)
TILEKIT_OPERATOR(/)
TILEKIT_WORD hip_bfloat16 operator-(hip_bfloat16 a) { return a.data ^= 0x8000, a; }

#undef TILEKIT_OPERATOR
#undef TILEKIT_WORD
