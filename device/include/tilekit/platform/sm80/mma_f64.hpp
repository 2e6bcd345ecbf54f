// The tensor cores' product of doubles, from sm_80 on.
#pragma once

#include "../tensor_cores.hpp"

namespace tilekit::detail {

/// Whether it is faster than plain arithmetic in floats. sm_80's image also serves cards that have
/// a 64th of that rate.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL) || \
    (defined(TILEKIT_DETAIL_CPU_CHECKED) && TILEKIT_DETAIL_CPU_WAVE_SIZE == 32)
inline constexpr bool has_fast_doubles = true;
#else
inline constexpr bool has_fast_doubles = false;
#endif

/// Puts a value from a pack into a register of its own, once. Else ptxas gathers an operand's
/// values from their packs again before each instruction.
__device__ __forceinline__ void gather_once([[maybe_unused]] double& value) {
#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 900
  asm volatile("add.rn.f64 %0, %0, 0d8000000000000000;" : "+d"(value));
#endif
}

/// `sum += a · b` in `layouts::MmaSyncF64`, by all lanes of the warp.
template <class Sum, class Operand>
__device__ __forceinline__ void multiply_doubles([[maybe_unused]] Sum& sum,
                                                 [[maybe_unused]] const Operand& a,
                                                 [[maybe_unused]] const Operand& b) {
#if defined(TILEKIT_PLATFORM_CPU)
  cpu::emulate_multiply<layouts::MmaSyncF64>(sum.values, a.values, b.values);
#elif defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 900
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7},"
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+d"(sum[4 * i]), "+d"(sum[4 * i + 1]), "+d"(sum[4 * i + 2]), "+d"(sum[4 * i + 3])
        : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[2 * i]), "d"(b[2 * i + 1]));
  }
#elif defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 800
#pragma unroll
  for (int turn = 0; turn < 8; ++turn) {
    const int k = turn / 4, i = turn % 4;
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(sum[2 * i]), "+d"(sum[2 * i + 1])
        : "d"(a[2 * k + i % 2]), "d"(b[i / 2 * 2 + k]));
  }
#endif
}

}  // namespace tilekit::detail
