// The usual maths: instructions where the compiler has them, else ROCm's device library, OCML.
#pragma once

// Only then may the standard library declare its own functions of these names.
#pragma clang system_header

#include "../traits.hpp"
#include "qualifiers.hpp"

namespace tilekit::detail::hip {

template <class Sum> using IfDoubles = enable_if_t<is_integral<Sum> || is_same<Sum, double>>;

}  // namespace tilekit::detail::hip

#define TILEKIT_WORD __device__ __forceinline__

// `sinf(float)`, `sin(float)`, `sin(double)`, and `sin` of an integer, which is a double.
#define TILEKIT_UNARY(name, for_float, for_double)                                          \
  TILEKIT_WORD float name##f(float x) { return for_float(x); }                              \
  TILEKIT_WORD float name(float x) { return for_float(x); }                                 \
  TILEKIT_WORD double name(double x) { return for_double(x); }                              \
  template <class T, class = tilekit::detail::enable_if_t<tilekit::detail::is_integral<T>>> \
  TILEKIT_WORD double name(T x) {                                                           \
    return for_double(x);                                                                   \
  }
// Operands of two types are floats only if one is a float and neither is a double.
#define TILEKIT_BINARY(name, for_float, for_double)                                         \
  TILEKIT_WORD float name##f(float x, float y) { return for_float(x, y); }                  \
  TILEKIT_WORD float name(float x, float y) { return for_float(x, y); }                     \
  TILEKIT_WORD double name(double x, double y) { return for_double(x, y); }                 \
  template <class A, class B, class = tilekit::detail::hip::IfDoubles<decltype(A() + B())>> \
  TILEKIT_WORD double name(A x, B y) {                                                      \
    return for_double(x, y);                                                                \
  }

#define TILEKIT_DECLARE_OCML(name)                                               \
  extern "C" __device__ __attribute__((const)) float __ocml_##name##_f32(float); \
  extern "C" __device__ __attribute__((const)) double __ocml_##name##_f64(double);
#define TILEKIT_OCML_UNARY(name) \
  TILEKIT_DECLARE_OCML(name) TILEKIT_UNARY(name, __ocml_##name##_f32, __ocml_##name##_f64)
// For a function that is odd at zero, where OCML drops the sign.
#define TILEKIT_OCML_KEEPING_ZERO(name)                                                    \
  TILEKIT_DECLARE_OCML(name)                                                               \
  namespace tilekit::detail::hip {                                                         \
  TILEKIT_WORD float name##_f32(float x) { return x == 0 ? x : __ocml_##name##_f32(x); }   \
  TILEKIT_WORD double name##_f64(double x) { return x == 0 ? x : __ocml_##name##_f64(x); } \
  }                                                                                        \
  TILEKIT_UNARY(name, tilekit::detail::hip::name##_f32, tilekit::detail::hip::name##_f64)
#define TILEKIT_OCML_BINARY(name)                                                          \
  extern "C" __device__ __attribute__((const)) float __ocml_##name##_f32(float, float);    \
  extern "C" __device__ __attribute__((const)) double __ocml_##name##_f64(double, double); \
  TILEKIT_BINARY(name, __ocml_##name##_f32, __ocml_##name##_f64)
#define TILEKIT_EXACT_UNARY(name) TILEKIT_UNARY(name, __builtin_##name##f, __builtin_##name)
#define TILEKIT_EXACT_BINARY(name) TILEKIT_BINARY(name, __builtin_##name##f, __builtin_##name)

TILEKIT_EXACT_UNARY(fabs)
TILEKIT_EXACT_UNARY(floor)
TILEKIT_EXACT_UNARY(ceil)
TILEKIT_EXACT_UNARY(trunc)
TILEKIT_EXACT_UNARY(round)
TILEKIT_EXACT_UNARY(rint)
TILEKIT_EXACT_UNARY(nearbyint)
TILEKIT_EXACT_BINARY(fmin)
TILEKIT_EXACT_BINARY(fmax)
TILEKIT_EXACT_BINARY(copysign)

// From clang 18 these expand to accurate code; before, to the bare approximate instruction.
#if __clang_major__ >= 18
#define TILEKIT_EXPANDED(name) \
  TILEKIT_DECLARE_OCML(name) TILEKIT_UNARY(name, __builtin_##name##f, __ocml_##name##_f64)
TILEKIT_EXACT_UNARY(sqrt)
#else
#define TILEKIT_EXPANDED(name) TILEKIT_OCML_UNARY(name)
TILEKIT_OCML_UNARY(sqrt)
#endif
TILEKIT_EXPANDED(exp)
TILEKIT_EXPANDED(exp2)
TILEKIT_EXPANDED(log)
TILEKIT_EXPANDED(log2)
TILEKIT_EXPANDED(log10)

TILEKIT_OCML_UNARY(exp10)
TILEKIT_OCML_KEEPING_ZERO(expm1)
TILEKIT_OCML_KEEPING_ZERO(log1p)
TILEKIT_OCML_UNARY(cbrt)
TILEKIT_OCML_UNARY(sin)
TILEKIT_OCML_UNARY(cos)
TILEKIT_OCML_UNARY(tan)
TILEKIT_OCML_UNARY(sinpi)
TILEKIT_OCML_UNARY(cospi)
TILEKIT_OCML_UNARY(asin)
TILEKIT_OCML_UNARY(acos)
TILEKIT_OCML_UNARY(atan)
TILEKIT_OCML_UNARY(sinh)
TILEKIT_OCML_UNARY(cosh)
TILEKIT_OCML_UNARY(tanh)
TILEKIT_OCML_UNARY(asinh)
TILEKIT_OCML_UNARY(acosh)
TILEKIT_OCML_UNARY(atanh)
TILEKIT_OCML_UNARY(erf)
#if __clang_major__ >= 18
TILEKIT_OCML_UNARY(erfc)
#else
TILEKIT_DECLARE_OCML(erfc)
namespace tilekit::detail::hip {
/// Inline, its many constants would be hoisted out of a caller's loop, and spill.
__device__ inline __attribute__((noinline)) double erfc_f64(double x) { return __ocml_erfc_f64(x); }
}  // namespace tilekit::detail::hip
TILEKIT_UNARY(erfc, __ocml_erfc_f32, tilekit::detail::hip::erfc_f64)
#endif
TILEKIT_OCML_UNARY(tgamma)
TILEKIT_OCML_UNARY(lgamma)
TILEKIT_OCML_BINARY(pow)
TILEKIT_OCML_BINARY(atan2)
TILEKIT_OCML_BINARY(hypot)
TILEKIT_OCML_BINARY(fmod)
TILEKIT_OCML_BINARY(remainder)
TILEKIT_OCML_BINARY(fdim)
TILEKIT_OCML_BINARY(nextafter)

namespace tilekit::detail::hip {

TILEKIT_WORD float inverse_root(float x) {
  // The instruction takes a subnormal for zero.
  const bool tiny = x < 0x1p-126f;
  return __builtin_amdgcn_rsqf(tiny ? x * 0x1p24f : x) * (tiny ? 0x1p12f : 1.0f);
}
TILEKIT_WORD double inverse_root(double x) { return 1.0 / ::sqrt(x); }

}  // namespace tilekit::detail::hip

TILEKIT_WORD float rsqrtf(float x) { return tilekit::detail::hip::inverse_root(x); }

// The functions whose shapes are their own. `suffix` is `f` or nothing.
#define TILEKIT_IRREGULAR(T, suffix, builtin_suffix)                                              \
  TILEKIT_WORD T fma##suffix(T a, T b, T c) { return __builtin_fma##builtin_suffix(a, b, c); }    \
  TILEKIT_WORD T ldexp##suffix(T x, int power) {                                                  \
    return __builtin_amdgcn_ldexp##builtin_suffix(x, power);                                      \
  }                                                                                               \
  TILEKIT_WORD T scalbn##suffix(T x, int power) { return ldexp##suffix(x, power); }               \
  TILEKIT_WORD T frexp##suffix(T x, int* power) {                                                 \
    *power = __builtin_amdgcn_frexp_exp##builtin_suffix(x);                                       \
    return __builtin_amdgcn_frexp_mant##builtin_suffix(x);                                        \
  }                                                                                               \
  TILEKIT_WORD T modf##suffix(T x, T* whole) {                                                    \
    *whole = trunc(x);                                                                            \
    return copysign(__builtin_isinf(x) ? T(0) : x - *whole, x);                                   \
  }                                                                                               \
  TILEKIT_WORD void sincos##suffix(T x, T* sine, T* cosine) { *sine = sin(x), *cosine = cos(x); } \
  TILEKIT_WORD long lround##suffix(T x) { return long(round(x)); }                                \
  TILEKIT_WORD long lrint##suffix(T x) { return long(rint(x)); }
TILEKIT_IRREGULAR(float, f, f)
TILEKIT_IRREGULAR(float, , f)
TILEKIT_IRREGULAR(double, , )

#define TILEKIT_OVERLOADED_ONLY(T)                                            \
  TILEKIT_WORD T abs(T x) { return fabs(x); }                                 \
  TILEKIT_WORD T rsqrt(T x) { return tilekit::detail::hip::inverse_root(x); } \
  TILEKIT_WORD bool isnan(T x) { return __builtin_isnan(x); }                 \
  TILEKIT_WORD bool isinf(T x) { return __builtin_isinf(x); }                 \
  TILEKIT_WORD bool isfinite(T x) { return __builtin_isfinite(x); }           \
  TILEKIT_WORD bool signbit(T x) { return __builtin_signbit(x); }
TILEKIT_OVERLOADED_ONLY(float)
TILEKIT_OVERLOADED_ONLY(double)

// The fast forms: one approximate instruction each.
#if __has_builtin(__builtin_amdgcn_exp2f)
TILEKIT_WORD float __expf(float x) { return __builtin_amdgcn_exp2f(x * 0x1.715476p0f); }
TILEKIT_WORD float __log2f(float x) { return __builtin_amdgcn_logf(x); }
#else
TILEKIT_WORD float __expf(float x) { return __builtin_exp2f(x * 0x1.715476p0f); }
TILEKIT_WORD float __log2f(float x) { return __builtin_log2f(x); }
#endif
TILEKIT_WORD float __exp10f(float x) { return __expf(x * 0x1.26bb1cp1f); }
TILEKIT_WORD float __logf(float x) { return __log2f(x) * 0x1.62e43p-1f; }
TILEKIT_WORD float __log10f(float x) { return __log2f(x) * 0x1.344136p-2f; }
TILEKIT_WORD float __powf(float x, float y) { return __builtin_exp2f(y * __log2f(x)); }
// The instructions take turns, not radians.
TILEKIT_WORD float __sinf(float x) { return __builtin_amdgcn_sinf(x * 0x1.45f306p-3f); }
TILEKIT_WORD float __cosf(float x) { return __builtin_amdgcn_cosf(x * 0x1.45f306p-3f); }
TILEKIT_WORD float __fdividef(float x, float y) { return x * __builtin_amdgcn_rcpf(y); }
TILEKIT_WORD float __tanf(float x) { return __fdividef(__sinf(x), __cosf(x)); }
TILEKIT_WORD void __sincosf(float x, float* sine, float* cosine) {
  *sine = __sinf(x), *cosine = __cosf(x);
}
TILEKIT_WORD float __saturatef(float x) { return fminf(fmaxf(x, 0.0f), 1.0f); }

TILEKIT_WORD double normcdf(double x) { return 0.5 * erfc(x * -0.70710678118654752440); }
TILEKIT_WORD float normcdff(float x) { return 0.5f * erfcf(x * -0.70710678f); }

#undef TILEKIT_OVERLOADED_ONLY
#undef TILEKIT_IRREGULAR
#undef TILEKIT_EXPANDED
#undef TILEKIT_EXACT_BINARY
#undef TILEKIT_EXACT_UNARY
#undef TILEKIT_OCML_BINARY
#undef TILEKIT_OCML_KEEPING_ZERO
#undef TILEKIT_OCML_UNARY
#undef TILEKIT_DECLARE_OCML
#undef TILEKIT_BINARY
#undef TILEKIT_UNARY
#undef TILEKIT_WORD
