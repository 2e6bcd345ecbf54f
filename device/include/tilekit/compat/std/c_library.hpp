// Stands for the C library's headers, by both their names, where a compiler has none.
#pragma once

#include "../../platform/platform.hpp"

#ifndef INT32_MAX
#define INT8_MIN (-128)
#define INT8_MAX 127
#define UINT8_MAX 255
#define INT16_MIN (-32768)
#define INT16_MAX 32767
#define UINT16_MAX 65535
#define INT32_MIN INT_MIN
#define INT32_MAX INT_MAX
#define UINT32_MAX UINT_MAX
#define INT64_MIN (-INT64_MAX - 1)
#define INT64_MAX 0x7fffffffffffffffll
#define UINT64_MAX 0xffffffffffffffffull
#define SIZE_MAX 0xfffffffffffffffful
#endif

#ifndef UINT64_C
#define INT32_C(digits) digits
#define UINT32_C(digits) digits##u
#define INT64_C(digits) digits##ll
#define UINT64_C(digits) digits##ull
#endif

#ifndef offsetof
#define offsetof(Type, field) TILEKIT_DETAIL_OFFSET_OF(field, Type)
#endif

#ifndef CHAR_BIT
#define CHAR_BIT 8
#define UCHAR_MAX 255
#define SHRT_MIN (-32768)
#define SHRT_MAX 32767
#define USHRT_MAX 65535
#define LLONG_MIN (-LLONG_MAX - 1)
#define LLONG_MAX 0x7fffffffffffffffll
#define ULLONG_MAX 0xffffffffffffffffull
#endif

#ifndef HUGE_VALF
#define HUGE_VALF INFINITY
#define HUGE_VAL double(INFINITY)
#endif

namespace std {

using nullptr_t = decltype(nullptr);
using ::abs, ::copysign, ::fabs, ::fdim, ::fma, ::fmax, ::fmin, ::fmod, ::remainder;
using ::acos, ::asin, ::atan, ::atan2, ::cos, ::sin, ::tan;
using ::acosh, ::asinh, ::atanh, ::cosh, ::sinh, ::tanh;
using ::cbrt, ::hypot, ::pow, ::sqrt;
using ::ceil, ::floor, ::lrint, ::lround, ::nearbyint, ::rint, ::round, ::trunc;
using ::erf, ::erfc, ::lgamma, ::tgamma;
using ::exp, ::exp2, ::expm1, ::log, ::log10, ::log1p, ::log2;
using ::frexp, ::ldexp, ::modf, ::nextafter, ::scalbn;
using ::int16_t, ::int32_t, ::int64_t, ::int8_t, ::intptr_t, ::ptrdiff_t;
using ::isfinite, ::isinf, ::isnan, ::signbit;
using ::memcpy, ::memset, ::printf;
using ::size_t, ::uint16_t, ::uint32_t, ::uint64_t, ::uint8_t, ::uintptr_t;

}  // namespace std
