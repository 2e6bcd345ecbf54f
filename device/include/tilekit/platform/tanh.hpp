// The hyperbolic tangent at the speed that attention's inner step needs.
#pragma once

#include "platform.hpp"

namespace tilekit {

/// `tanh(x)`, for a result that is rounded to 16 bits. On NVIDIA's cards it is one instruction.
__device__ __forceinline__ float fast_tanh(float x) {
#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 750
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return tanhf(x);
#endif
}

}  // namespace tilekit
