// The macros of <math.h>, <float.h> and <limits.h> that kernels use, on compilers without them.
#pragma once

#ifdef __CUDACC_RTC__
#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#endif
#elif !defined(INFINITY)
#define INFINITY (__builtin_inff())
#define NAN (__builtin_nanf(""))
#endif

#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif

#if defined(__CUDACC_RTC__) || defined(__HIPCC_RTC__) || !__has_include(<float.h>)
#ifndef FLT_MAX
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define FLT_EPSILON 0x1p-23f
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_MIN 0x1p-1022
#define DBL_EPSILON 0x1p-52
#endif
#ifndef INT_MAX
#define INT_MAX 0x7fffffff
#endif
#ifndef INT_MIN
#define INT_MIN (-INT_MAX - 1)
#endif
#ifndef UINT_MAX
#define UINT_MAX 0xffffffffu
#endif
#else
#include <float.h>
#include <limits.h>
#endif
