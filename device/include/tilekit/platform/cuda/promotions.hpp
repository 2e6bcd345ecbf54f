// Maths on integers, or on a float and a double, is in doubles. nvcc has these overloads from the
// C++ library, which NVRTC lacks.
#pragma once

#include "../traits.hpp"

namespace tilekit::detail {

template <class... T>
using Promoted = enable_if_t<(is_arithmetic<T> && ...) && !(is_same<T, double> && ...) &&
                                 ((is_same<T, double> || ...) || (is_integral<T> && ...)),
                             double>;

}  // namespace tilekit::detail

#define TILEKIT_PROMOTED(name)                                                                    \
  template <class... T> __device__ __forceinline__ tilekit::detail::Promoted<T...> name(T... x) { \
    return name(double(x)...);                                                                    \
  }

TILEKIT_PROMOTED(fabs)
TILEKIT_PROMOTED(floor)
TILEKIT_PROMOTED(ceil)
TILEKIT_PROMOTED(trunc)
TILEKIT_PROMOTED(round)
TILEKIT_PROMOTED(rint)
TILEKIT_PROMOTED(nearbyint)
TILEKIT_PROMOTED(sqrt)
TILEKIT_PROMOTED(rsqrt)
TILEKIT_PROMOTED(cbrt)
TILEKIT_PROMOTED(exp)
TILEKIT_PROMOTED(exp2)
TILEKIT_PROMOTED(exp10)
TILEKIT_PROMOTED(expm1)
TILEKIT_PROMOTED(log)
TILEKIT_PROMOTED(log2)
TILEKIT_PROMOTED(log10)
TILEKIT_PROMOTED(log1p)
TILEKIT_PROMOTED(sin)
TILEKIT_PROMOTED(cos)
TILEKIT_PROMOTED(tan)
TILEKIT_PROMOTED(asin)
TILEKIT_PROMOTED(acos)
TILEKIT_PROMOTED(atan)
TILEKIT_PROMOTED(sinh)
TILEKIT_PROMOTED(cosh)
TILEKIT_PROMOTED(tanh)
TILEKIT_PROMOTED(asinh)
TILEKIT_PROMOTED(acosh)
TILEKIT_PROMOTED(atanh)
TILEKIT_PROMOTED(erf)
TILEKIT_PROMOTED(erfc)
TILEKIT_PROMOTED(tgamma)
TILEKIT_PROMOTED(lgamma)
TILEKIT_PROMOTED(fmin)
TILEKIT_PROMOTED(fmax)
TILEKIT_PROMOTED(copysign)
TILEKIT_PROMOTED(pow)
TILEKIT_PROMOTED(atan2)
TILEKIT_PROMOTED(hypot)
TILEKIT_PROMOTED(fmod)
TILEKIT_PROMOTED(remainder)
TILEKIT_PROMOTED(fdim)
TILEKIT_PROMOTED(fma)

#undef TILEKIT_PROMOTED
