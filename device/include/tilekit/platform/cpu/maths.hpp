// The usual maths, from the C library. <math.h> would take longer to compile than most kernels, so
// the functions are declared here, in forms that it may still follow or precede.
#pragma once

#include "../traits.hpp"
#include "qualifiers.hpp"

// The overloads for `float` are templates, which yield to those of <math.h>.
#define TILEKIT_FOR_FLOAT                                                                       \
  template <class T, tilekit::detail::enable_if_t<tilekit::detail::is_same<T, float>, int> = 0> \
  __forceinline__
#define TILEKIT_FOR_REAL                                                                           \
  template <class T, tilekit::detail::enable_if_t<tilekit::detail::is_floating_point<T>, int> = 0> \
  __forceinline__

#define TILEKIT_UNARY(name)                 \
  extern "C" float name##f(float) noexcept; \
  extern "C" double name(double) noexcept;  \
  TILEKIT_FOR_FLOAT float name(T x) { return name##f(x); }
#define TILEKIT_TO_INTEGER(Result, name)     \
  extern "C" Result name##f(float) noexcept; \
  extern "C" Result name(double) noexcept;
#define TILEKIT_BINARY(name)                       \
  extern "C" float name##f(float, float) noexcept; \
  extern "C" double name(double, double) noexcept; \
  TILEKIT_FOR_FLOAT float name(T x, T y) { return name##f(x, y); }
#define TILEKIT_WITH_SECOND(name, ForFloat, ForDouble) \
  extern "C" float name##f(float, ForFloat) noexcept;  \
  extern "C" double name(double, ForDouble) noexcept;  \
  TILEKIT_FOR_FLOAT float name(T x, ForFloat y) { return name##f(x, y); }

TILEKIT_UNARY(fabs)
TILEKIT_UNARY(floor)
TILEKIT_UNARY(ceil)
TILEKIT_UNARY(trunc)
TILEKIT_UNARY(round)
TILEKIT_UNARY(rint)
TILEKIT_UNARY(nearbyint)
TILEKIT_UNARY(sqrt)
TILEKIT_UNARY(cbrt)
TILEKIT_UNARY(exp)
TILEKIT_UNARY(exp2)
TILEKIT_UNARY(exp10)
TILEKIT_UNARY(expm1)
TILEKIT_UNARY(log)
TILEKIT_UNARY(log2)
TILEKIT_UNARY(log10)
TILEKIT_UNARY(log1p)
TILEKIT_UNARY(sin)
TILEKIT_UNARY(cos)
TILEKIT_UNARY(tan)
TILEKIT_UNARY(asin)
TILEKIT_UNARY(acos)
TILEKIT_UNARY(atan)
TILEKIT_UNARY(sinh)
TILEKIT_UNARY(cosh)
TILEKIT_UNARY(tanh)
TILEKIT_UNARY(asinh)
TILEKIT_UNARY(acosh)
TILEKIT_UNARY(atanh)
TILEKIT_UNARY(erf)
TILEKIT_UNARY(erfc)
TILEKIT_UNARY(tgamma)
TILEKIT_UNARY(lgamma)
TILEKIT_BINARY(fmin)
TILEKIT_BINARY(fmax)
TILEKIT_BINARY(copysign)
TILEKIT_BINARY(pow)
TILEKIT_BINARY(atan2)
TILEKIT_BINARY(hypot)
TILEKIT_BINARY(fmod)
TILEKIT_BINARY(remainder)
TILEKIT_BINARY(fdim)
TILEKIT_BINARY(nextafter)
TILEKIT_TO_INTEGER(long, lround)
TILEKIT_TO_INTEGER(long, lrint)
TILEKIT_TO_INTEGER(long long, llround)
TILEKIT_TO_INTEGER(long long, llrint)
TILEKIT_WITH_SECOND(ldexp, int, int)
TILEKIT_WITH_SECOND(scalbn, int, int)
TILEKIT_WITH_SECOND(frexp, int*, int*)
TILEKIT_WITH_SECOND(modf, float*, double*)

extern "C" {

float fmaf(float, float, float) noexcept;
double fma(double, double, double) noexcept;
void sincosf(float, float* sine, float* cosine) noexcept;
void sincos(double, double* sine, double* cosine) noexcept;
int abs(int) noexcept;
long labs(long) noexcept;
long long llabs(long long) noexcept;

// Some releases of the C library declare these names too.
__forceinline__ float rsqrtf(float x) noexcept { return 1.0f / sqrtf(x); }
__forceinline__ double rsqrt(double x) noexcept { return 1.0 / sqrt(x); }
__forceinline__ double sinpi(double x) noexcept {
  const double whole = rint(x), sine = sin((x - whole) * 3.14159265358979323846);
  return fmod(whole, 2.0) == 0 ? sine : -sine;
}
__forceinline__ double cospi(double x) noexcept { return sinpi(0.5 - fabs(remainder(x, 2.0))); }
__forceinline__ float sinpif(float x) noexcept { return float(sinpi(x)); }
__forceinline__ float cospif(float x) noexcept { return float(cospi(x)); }

// The fast forms are the accurate ones.
__forceinline__ float __expf(float x) noexcept { return expf(x); }
__forceinline__ float __exp10f(float x) noexcept { return exp10f(x); }
__forceinline__ float __logf(float x) noexcept { return logf(x); }
__forceinline__ float __log2f(float x) noexcept { return log2f(x); }
__forceinline__ float __log10f(float x) noexcept { return log10f(x); }
__forceinline__ float __powf(float x, float y) noexcept { return powf(x, y); }
__forceinline__ float __sinf(float x) noexcept { return sinf(x); }
__forceinline__ float __cosf(float x) noexcept { return cosf(x); }
__forceinline__ float __tanf(float x) noexcept { return tanf(x); }
__forceinline__ void __sincosf(float x, float* sine, float* cosine) noexcept {
  sincosf(x, sine, cosine);
}

}  // extern "C"

__forceinline__ double normcdf(double x) { return 0.5 * erfc(x * -0.70710678118654752440); }
__forceinline__ float normcdff(float x) { return float(normcdf(x)); }
__forceinline__ float __fdividef(float x, float y) { return x / y; }
__forceinline__ float __saturatef(float x) { return x > 0.0f ? (x < 1.0f ? x : 1.0f) : 0.0f; }

TILEKIT_FOR_FLOAT float fma(T a, T b, T c) { return fmaf(a, b, c); }
TILEKIT_FOR_FLOAT void sincos(T x, T* sine, T* cosine) { sincosf(x, sine, cosine); }
TILEKIT_FOR_FLOAT float rsqrt(T x) { return rsqrtf(x); }
TILEKIT_FOR_FLOAT float sinpi(T x) { return sinpif(x); }
TILEKIT_FOR_FLOAT float cospi(T x) { return cospif(x); }
TILEKIT_FOR_REAL T abs(T x) { return fabs(x); }
TILEKIT_FOR_REAL bool isnan(T x) { return __builtin_isnan(x); }
TILEKIT_FOR_REAL bool isinf(T x) { return __builtin_isinf(x); }
TILEKIT_FOR_REAL bool isfinite(T x) { return __builtin_isfinite(x); }
TILEKIT_FOR_REAL bool signbit(T x) { return __builtin_signbit(x); }

template <class T>
__forceinline__ tilekit::detail::enable_if_t<tilekit::detail::is_any_of<T, long, long long>, T> abs(
    T x) {
  return llabs(x);
}

#undef TILEKIT_WITH_SECOND
#undef TILEKIT_BINARY
#undef TILEKIT_TO_INTEGER
#undef TILEKIT_UNARY
#undef TILEKIT_FOR_REAL
#undef TILEKIT_FOR_FLOAT
