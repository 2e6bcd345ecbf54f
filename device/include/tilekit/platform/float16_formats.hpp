// Conversions between float and the two 16-bit formats. Narrowing rounds to nearest, ties to even.
#pragma once

// A namespace of its own, so that argument-dependent lookup finds nothing else of ours.
namespace tilekit::detail::float16 {

/// IEEE 754 binary16: 5 bits of exponent and 10 of fraction.
struct Binary16 {
  static __device__ __forceinline__ float widen(uint16_t bits) {
#if defined(TILEKIT_PLATFORM_CUDA)
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#elif defined(TILEKIT_PLATFORM_HIP)
    return __builtin_bit_cast(_Float16, bits);
#else
    const uint32_t exponent = bits & 0x7c00u;
    const uint32_t rebiased = ((bits & 0x7fffu) << 13) + (112u << 23);
    const uint32_t normal = rebiased + (all_if(exponent == 0x7c00u) & (112u << 23));
    // Lending a subnormal the hidden bit and subtracting it again makes the FPU normalize.
    const uint32_t subnormal = __float_as_uint(__uint_as_float(rebiased + (1u << 23)) - 0x1p-14f);
    return __uint_as_float((bits & 0x8000u) << 16 | select(exponent == 0, subnormal, normal));
#endif
  }

  static __device__ __forceinline__ uint16_t narrow(float value) {
#if defined(TILEKIT_PLATFORM_CUDA)
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
#elif defined(TILEKIT_PLATFORM_HIP)
    // If it sees where the value came from, clang redoes the arithmetic in f16: it then fuses
    // across this rounding, and its older versions divide inexactly.
    if (!__builtin_constant_p(value)) asm("" : "+v"(value));
    return __builtin_bit_cast(uint16_t, static_cast<_Float16>(value));
#else
    const uint32_t bits = __float_as_uint(value);
    const int32_t magnitude = bits & 0x7fffffffu;
    const uint32_t normal = (magnitude - (112u << 23) + 0xfffu + (magnitude >> 13 & 1)) >> 13;
    // The last place of 0.5 is that of a subnormal half, so the FPU does the rounding.
    const uint32_t subnormal = __float_as_uint(__uint_as_float(magnitude) + 0.5f) - (126u << 23);
    const uint32_t finite = select(magnitude < (113 << 23), subnormal, normal);
    const uint32_t nan = all_if(magnitude > 0x7f800000) & (0x200u | (magnitude >> 13 & 0x3ffu));
    return (bits >> 16 & 0x8000u) | select(magnitude < (143 << 23), finite, 0x7c00u | nan);
#endif
  }

 private:
  // Masks, not branches, so that host compilers vectorize loops of conversions.
  static __device__ __forceinline__ uint32_t all_if(bool condition) { return 0u - condition; }
  static __device__ __forceinline__ uint32_t select(bool condition, uint32_t yes, uint32_t no) {
    return no ^ ((yes ^ no) & all_if(condition));
  }
};

/// bfloat16: the upper half of a float.
struct Brain16 {
  static __device__ __forceinline__ float widen(uint16_t bits) {
    return __uint_as_float(uint32_t(bits) << 16);
  }

  static __device__ __forceinline__ uint16_t narrow(float value) {
#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 800
    uint16_t bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
#elif defined(__gfx950__)
    return __builtin_bit_cast(uint16_t, static_cast<__bf16>(value));
#else
    const uint32_t bits = __float_as_uint(value);
    const bool is_nan = int32_t(bits & 0x7fffffffu) > 0x7f800000;
    return (is_nan ? bits | 0x400000u : bits + 0x7fffu + (bits >> 16 & 1)) >> 16;
#endif
  }
};

/// `value` as a float whose last bit is set if any was lost. Rounding that to a narrower format
/// gives what rounding `value` itself would, where two roundings to nearest might not.
template <class T> __device__ __forceinline__ float round_to_odd(T value) {
  if constexpr (is_same<T, double>) {
    const float nearest = float(value);
    const double back = nearest;
    const bool overshot = value < 0 ? back < value : back > value;
    return __uint_as_float((__float_as_uint(nearest) - overshot) | (back != value));
  } else if constexpr (is_integral<T> && sizeof(T) > 2) {
    using Unsigned = conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    const bool negative = is_signed<T> && int64_t(value) < 0;
    const Unsigned magnitude = negative ? Unsigned(0) - Unsigned(value) : Unsigned(value);
    const int excess_bits = 40 - __clzll(static_cast<long long>(magnitude | 1u << 23));
    const Unsigned excess = (Unsigned(1) << excess_bits) - 1;
    const float odd = float((magnitude | ((magnitude & excess) + excess)) & ~excess);
    return negative ? -odd : odd;
  } else {
    return float(value);
  }
}

}  // namespace tilekit::detail::float16
