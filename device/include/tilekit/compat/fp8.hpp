// Stands for cuda_fp8.h: its two 8-bit floats, and their conversions.
#pragma once

#include "bf16.hpp"
#include "fp16.hpp"

using __nv_fp8_storage_t = unsigned char;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

#define TILEKIT_WORD __device__ __forceinline__

TILEKIT_WORD __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t bits,
                                                __nv_fp8_interpretation_t format) {
  if (format == __NV_E5M2) return {ushort(bits << 8)};
  if ((bits & 0x7f) == 0x7f) return {0x7fff};
  // As a half, these bits have an exponent that is 8 too low.
  const __half low = __ushort_as_half((bits & 0x80) << 8 | (bits & 0x7f) << 7);
  return __half_raw(__half(float(low) * 256));
}

/// To nearest, ties to even.
TILEKIT_WORD __nv_fp8_storage_t __nv_cvt_double_to_fp8(double value, __nv_saturation_t saturation,
                                                       __nv_fp8_interpretation_t format) {
  if (value != value) return 0x7f;
  const bool is_wide = format == __NV_E5M2;
  const int fraction_bits = is_wide ? 2 : 3, least = is_wide ? -14 : -6,
            greatest = is_wide ? 0x7b : 0x7e;
  const double size = fmin(fabs(value), 0x1p17);
  const int exponent = max(int(__double_as_longlong(size) >> 52) - 1023, least);
  const int bits =
      ((exponent - least) << fraction_bits) + int(rint(ldexp(size, fraction_bits - exponent)));
  return (signbit(value) ? 0x80 : 0) | min(bits, greatest + (saturation == __NV_NOSAT));
}

TILEKIT_WORD __nv_fp8_storage_t __nv_cvt_float_to_fp8(float value, __nv_saturation_t saturation,
                                                      __nv_fp8_interpretation_t format) {
  return __nv_cvt_double_to_fp8(value, saturation, format);
}

#define TILEKIT_FP8(Type, format)                                                                  \
  struct Type {                                                                                    \
    __nv_fp8_storage_t __x;                                                                        \
    Type() = default;                                                                              \
    template <class T, class = decltype(double(T()))>                                              \
    TILEKIT_WORD explicit Type(T value)                                                            \
        : __x(__nv_cvt_double_to_fp8(double(value), __NV_SATFINITE, format)) {}                    \
    TILEKIT_WORD explicit operator __half() const { return __nv_cvt_fp8_to_halfraw(__x, format); } \
    TILEKIT_WORD explicit operator __nv_bfloat16() const { return float(*this); }                  \
    template <class T, tilekit::detail::enable_if_t<tilekit::detail::is_arithmetic<T>, int> = 0>   \
    TILEKIT_WORD explicit operator T() const {                                                     \
      return T(float(operator __half()));                                                          \
    }                                                                                              \
  };
TILEKIT_FP8(__nv_fp8_e4m3, __NV_E4M3)
TILEKIT_FP8(__nv_fp8_e5m2, __NV_E5M2)

#undef TILEKIT_FP8
#undef TILEKIT_WORD
