// What real files do, and only nvcc takes with no help.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

typedef __nv_bfloat16 bf16;
using f16 = half;

static_assert(std::is_convertible_v<int, float> && !std::is_convertible<int*, float>::value);
static_assert(offsetof(float4, z) == 8 && UINT64_C(1) << 40 == 0x10000000000);

// Two lanes of a block of 32 stay, with `n` = 2.
__global__ void idioms(float* y, int n) {
  __shared__ alignas(32) float cells[2];
  __shared__ f16 halves[2];
  if (threadIdx.x >= n) return;
  const float others = __shfl_xor_sync(0xffffffff, 10.0f + threadIdx.x, 1);
  if (threadIdx.x > 0) return;

  constexpr float lowest = -INFINITY, none = std::numeric_limits<float>::quiet_NaN();
  register float x = 8.0f * n;
  const std::pair<int, float> both = std::make_pair(n, x);
  volatile f16* const shared = halves;
  shared[0] = __float2half(x);
  cells[0] = bf16(x);
  *y++ = others;
  *y++ = fmax(lowest, 0.5) + sqrt(2 * n) + pow(x, 0.5) + pow(2, n) + fmaf(x, x, 1);
  *y++ = sizeof(sqrt(n)) + sizeof(fmin(x, 1.0)) + sizeof(fmin(x, x));
  *y++ = none != none && x < std::numeric_limits<double>::infinity();
  *y++ = both.first + both.second + __half2float(halves[0]) + cells[0] + uintptr_t(cells) % 32;
}
