// Each target's instruction for a product of 16-bit matrices.
#pragma once

#include "fragment_layouts.hpp"
#include "words.hpp"

#ifdef TILEKIT_PLATFORM_CPU
#include "cpu/tensor_cores.hpp"
#endif

namespace tilekit::detail {

#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 800
#define TILEKIT_HAS_MMA_SYNC
using Float16Layout = layouts::MmaSync;
// AMD's targets go by name, as a family may change its layout: gfx1170 has gfx12's, and gfx1250 yet
// another. One that is not named gets plain arithmetic.
#elif defined(__gfx90a__) || defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__) || \
    defined(__gfx950__) || defined(__gfx9_4_generic__)
#define TILEKIT_HAS_MFMA
using Float16Layout = layouts::Mfma;
#elif defined(__gfx1100__) || defined(__gfx1101__) || defined(__gfx1102__) || \
    defined(__gfx1103__) || defined(__gfx1150__) || defined(__gfx1151__) ||   \
    defined(__gfx1152__) || defined(__gfx1153__) || defined(__gfx1154__) ||   \
    defined(__gfx11_generic__)
#define TILEKIT_HAS_WMMA_GFX11
using Float16Layout = layouts::WmmaGfx11;
#elif defined(__gfx1170__) || defined(__gfx1171__) || defined(__gfx1172__) ||       \
    defined(__gfx11_7_generic__) || defined(__gfx1200__) || defined(__gfx1201__) || \
    defined(__gfx12_generic__)
#define TILEKIT_HAS_WMMA_GFX12
using Float16Layout = layouts::WmmaGfx12;
#elif defined(TILEKIT_DETAIL_CPU_CHECKED)
using Float16Layout = conditional_t<wave_size == 64, layouts::Mfma, layouts::MmaSync>;
#else
using Float16Layout = layouts::Plain;
#endif

/// `sum += a · b`, by all lanes of the wave.
template <class T, class Layout, class Sum, class Operand>
__device__ __forceinline__ void multiply_fragments(Sum& sum, const Operand& a, const Operand& b) {
#if defined(TILEKIT_PLATFORM_CPU)
  struct alignas(Operand) Elements {
    T values[Layout::operand_len];
  };
  cpu::emulate_multiply<Layout>(sum.values, bit_cast<Elements>(a).values,
                                bit_cast<Elements>(b).values);
#else
  static_assert(is_same<Layout, Float16Layout>, "this target has no instruction of that layout");
#endif

#if defined(TILEKIT_HAS_MMA_SYNC)
#define TILEKIT_MMA_SYNC(type)                                                             \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                               \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"               \
      : "+f"(sum[4 * i]), "+f"(sum[4 * i + 1]), "+f"(sum[4 * i + 2]), "+f"(sum[4 * i + 3]) \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[2 * i]), "r"(b[2 * i + 1]))
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    if constexpr (is_same<T, f16>) TILEKIT_MMA_SYNC("f16");
    if constexpr (is_same<T, bf16>) TILEKIT_MMA_SYNC("bf16");
  }
#undef TILEKIT_MMA_SYNC
#elif defined(TILEKIT_PLATFORM_HIP)
  using Element = conditional_t<is_same<T, f16>, _Float16, short>;
  typedef Element Elements __attribute__((ext_vector_type(Layout::operand_len)));
  typedef float Sums __attribute__((ext_vector_type(Layout::sum_len)));
  [[maybe_unused]] const auto x = bit_cast<Elements>(a), y = bit_cast<Elements>(b);
  auto z = bit_cast<Sums>(sum);
#if defined(TILEKIT_HAS_WMMA_GFX11)
  if constexpr (is_same<T, f16>) z = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(x, y, z);
  if constexpr (is_same<T, bf16>) z = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(x, y, z);
#elif defined(TILEKIT_HAS_WMMA_GFX12)
  if constexpr (is_same<T, f16>) z = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(x, y, z);
  if constexpr (is_same<T, bf16>) z = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(x, y, z);
#elif defined(TILEKIT_HAS_MFMA)
  if constexpr (is_same<T, f16>) z = __builtin_amdgcn_mfma_f32_16x16x16f16(x, y, z, 0, 0, 0);
  if constexpr (is_same<T, bf16>) z = __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(x, y, z, 0, 0, 0);
#endif
  sum = bit_cast<Sum>(z);
#endif
}

}  // namespace tilekit::detail

#undef TILEKIT_HAS_WMMA_GFX12
#undef TILEKIT_HAS_WMMA_GFX11
#undef TILEKIT_HAS_MFMA
#undef TILEKIT_HAS_MMA_SYNC
