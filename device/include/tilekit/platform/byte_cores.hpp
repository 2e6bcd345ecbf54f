// Each target's instruction for a product of 8-bit matrices. A lane's words are those that it would
// hold of 16-bit ones, with two elements in place of each. That may number k otherwise than the
// hardware does, but alike for A and B.
#pragma once

#include "pairs.hpp"
#include "tensor_cores.hpp"

#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 890 && \
    __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204
#define TILEKIT_HAS_OCP
#elif defined(__gfx950__) || defined(__gfx1200__) || defined(__gfx1201__) || \
    defined(__gfx12_generic__)
#define TILEKIT_HAS_OCP
#elif defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__) || \
    (defined(TILEKIT_DETAIL_CPU_CHECKED) && TILEKIT_DETAIL_CPU_WAVE_SIZE == 64)
#define TILEKIT_HAS_FNUZ
#endif

namespace tilekit::detail {

/// How a target multiplies a type: as it is, in gfx942's encoding, or as 16-bit floats.
enum class ByteWay { native, fnuz, widened };

/// FNUZ has no infinity, so it cannot stand for `e5m2`.
template <class T>
inline constexpr ByteWay byte_way =
#if defined(TILEKIT_HAS_OCP)
    ByteWay::native;
#elif defined(TILEKIT_HAS_FNUZ)
    is_same<T, e4m3>   ? ByteWay::fnuz
    : is_same<T, e5m2> ? ByteWay::widened
                       : ByteWay::native;
#else
    is_float8<T> ? ByteWay::widened : ByteWay::native;
#endif

/// What the sums of `multiply_bytes` lack: FNUZ reads each value as half of OCP's.
template <class T> inline constexpr int byte_factor = byte_way<T> == ByteWay::fnuz ? 4 : 1;

/// A lane's share of 16 × 32 elements, as the instruction takes it.
template <class T, class Layout> struct ByteFragment {
  static constexpr int len = Layout::operand_len / 2;
  static constexpr bool is_widened = byte_way<T> == ByteWay::widened;
  /// gfx90a's MFMA drops subnormal halves, which some `e5m2` are.
  using Half = conditional_t<is_same<T, e5m2> && is_same<Layout, layouts::Mfma>, bf16, f16>;

  struct alignas(len < 4 ? 8 : 16) Words {
    uint32_t values[len];

    __device__ __forceinline__ uint32_t operator[](int i) const { return values[i]; }
  } words[is_widened ? 2 : 1];

  ByteFragment() = default;

  __device__ __forceinline__ explicit ByteFragment(const uint32_t (&given)[len]) {
#pragma unroll
    for (int i = 0; i < len; ++i) {
      if constexpr (is_widened) {
        words[0].values[i] = widen_pair<Half, T>(given[i], false);
        words[1].values[i] = widen_pair<Half, T>(given[i], true);
      } else {
        words[0].values[i] = byte_way<T> == ByteWay::fnuz ? as_fnuz(given[i]) : given[i];
      }
    }
  }

 private:
  /// There 0x80 is the only NaN, and no zero has a sign.
  static __device__ __forceinline__ uint32_t as_fnuz(uint32_t word) {
    const uint32_t size = word & 0x7f7f7f7f, nan = (size + 0x01010101) & 0x80808080;
    const uint32_t sign = word & (size + 0x7f7f7f7f) & 0x80808080;
    return (size & ~(nan - (nan >> 7))) | sign | nan;
  }
};

#ifdef TILEKIT_PLATFORM_CPU
namespace cpu {

/// What gfx942's instruction takes a byte for, as its manual has it.
__forceinline__ float read_as_fnuz(uint8_t bits) {
  const int exponent = bits >> 3 & 15, fraction = bits & 7;
  const float size = exponent == 0 ? ldexpf(fraction, -10) : ldexpf(8 + fraction, exponent - 11);
  return bits == 0x80 ? NAN : bits & 0x80 ? -size : size;
}

}  // namespace cpu
#endif

/// `sum += a · b / byte_factor`, by all lanes of the wave. Integers are summed in `int`.
template <class T, class Layout, class Sum>
__device__ __forceinline__ void multiply_bytes(Sum& sum, const ByteFragment<T, Layout>& left,
                                               const ByteFragment<T, Layout>& right) {
  using Fragment = ByteFragment<T, Layout>;
  [[maybe_unused]] const auto &a = left.words[0], &b = right.words[0];
  if constexpr (Fragment::is_widened) {
    multiply_fragments<typename Fragment::Half, Layout>(sum, a, b);
    multiply_fragments<typename Fragment::Half, Layout>(sum, left.words[1], right.words[1]);
  } else {
#if defined(TILEKIT_PLATFORM_CPU)
    using Value = conditional_t<is_float8<T>, float, int>;
    for (int odd = 0; odd < 2; ++odd) {
      Value values[2][Layout::operand_len];
      for (int i = 0; i < 2 * Layout::operand_len; ++i) {
        const uint8_t byte = (i % 2 ? b : a)[i / 4] >> (i / 2 % 2 * 16 + odd * 8);
        values[i % 2][i / 2] = is_float8<T> ? Value(cpu::read_as_fnuz(byte)) : Value(int8_t(byte));
      }
      cpu::emulate_multiply<Layout>(sum.values, values[0], values[1]);
    }
#elif defined(TILEKIT_PLATFORM_CUDA)
#define TILEKIT_MMA_SYNC(types, kind)                                                      \
  asm("mma.sync.aligned.m16n8k32.row.col." types                                           \
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                   \
      : kind(sum[4 * i]), kind(sum[4 * i + 1]), kind(sum[4 * i + 2]), kind(sum[4 * i + 3]) \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[2 * i]), "r"(b[2 * i + 1]))
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      if constexpr (is_same<T, int8_t>) TILEKIT_MMA_SYNC("s32.s8.s8.s32", "+r");
      if constexpr (is_same<T, e4m3>) TILEKIT_MMA_SYNC("f32.e4m3.e4m3.f32", "+f");
      if constexpr (is_same<T, e5m2>) TILEKIT_MMA_SYNC("f32.e5m2.e5m2.f32", "+f");
    }
#undef TILEKIT_MMA_SYNC
#else
    using Value = conditional_t<is_float8<T>, float, int>;
    typedef Value Sums __attribute__((ext_vector_type(Layout::sum_len)));
    // But on CDNA 3 and later, an instruction takes half of the words.
    typedef int Half __attribute__((ext_vector_type(Fragment::len / 2)));
    struct Halves {
      Half of[2];
    };
    auto z = bit_cast<Sums>(sum);
#if defined(__GFX9__) && !defined(__gfx90a__)
    const long x = bit_cast<long>(a), y = bit_cast<long>(b);
    if constexpr (is_same<T, int8_t>) z = __builtin_amdgcn_mfma_i32_16x16x32_i8(x, y, z, 0, 0, 0);
    if constexpr (is_same<T, e4m3>)
      z = __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(x, y, z, 0, 0, 0);
    if constexpr (is_same<T, e5m2>)
      z = __builtin_amdgcn_mfma_f32_16x16x32_bf8_bf8(x, y, z, 0, 0, 0);
#else
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      [[maybe_unused]] const Half x = bit_cast<Halves>(a).of[i], y = bit_cast<Halves>(b).of[i];
#if defined(__gfx90a__)
      z = __builtin_amdgcn_mfma_i32_16x16x16i8(x[0], y[0], z, 0, 0, 0);
#elif !defined(__GFX10__) && !defined(__GFX9__)
      if constexpr (is_same<Layout, layouts::WmmaGfx11>) {
        z = __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(true, x, true, y, z, false);
      } else if constexpr (is_same<T, int8_t>) {
        z = __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(true, x, true, y, z, false);
      } else if constexpr (is_same<T, e4m3>) {
        z = __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12(x, y, z);
      } else {
        z = __builtin_amdgcn_wmma_f32_16x16x16_bf8_bf8_w32_gfx12(x, y, z);
      }
#endif
    }
#endif
    sum = bit_cast<Sum>(z);
#endif
  }
}

}  // namespace tilekit::detail

#undef TILEKIT_HAS_FNUZ
#undef TILEKIT_HAS_OCP
