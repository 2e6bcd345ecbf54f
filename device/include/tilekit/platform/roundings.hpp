// CUDA's conversions and arithmetic with a stated rounding, on the platforms that lack them.
#pragma once

#include "traits.hpp"

namespace tilekit::detail::rounding {

/// To nearest, to zero, up and down.
enum Mode { rn, rz, ru, rd };

/// It saturates, as a GPU does. A NaN gives 0 from a float into 32 bits, and else the sign bit.
template <class Integer, Mode Way, class Real>
__device__ __forceinline__ Integer to_integer(Real x) {
  constexpr Integer least = is_signed<Integer> ? Integer(1ull << (8 * sizeof(Integer) - 1)) : 0;
  constexpr Integer most = Integer(~least), sign = Integer(1ull << (8 * sizeof(Integer) - 1));
  if (x != x) return sizeof(Integer) == 8 || sizeof(Real) == 8 ? sign : 0;
  x = Way == rn ? ::rint(x) : Way == rz ? ::trunc(x) : Way == ru ? ::ceil(x) : ::floor(x);
  return x <= Real(least) ? least : x >= Real(most) ? most : Integer(x);
}

/// What to add to the bits of the nearest float, which is above the exact value if `excess` is 1
/// and below it if that is -1.
template <Mode Way> __device__ __forceinline__ int step(bool is_negative, int excess) {
  const bool goes_up = Way == ru || (Way == rz && is_negative);
  if (Way == rn || excess != (goes_up ? -1 : 1)) return 0;
  return goes_up == is_negative ? -1 : 1;
}

template <class Real, Mode Way, class Exact> __device__ __forceinline__ Real to_real(Exact x) {
  const Real nearest = Real(x);
  int excess = 1;
  // Only rounding up can leave an integer's range.
  constexpr Real end = Real(1ull << (8 * sizeof(Exact) - 1)) * (is_signed<Exact> ? 1 : 2);
  if (!is_integral<Exact> || nearest < end) excess = (Exact(nearest) > x) - (Exact(nearest) < x);
  using Bits = conditional_t<sizeof(Real) == 8, int64_t, int32_t>;
  const Bits bits = __builtin_bit_cast(Bits, nearest);
  return __builtin_bit_cast(Real, Bits(bits + step<Way>(bits < 0, excess)));
}

/// No compiler fuses the operation that made it with the next.
template <class Real> __device__ __forceinline__ Real rounded(Real x) {
#if defined(TILEKIT_PLATFORM_HIP)
  asm("" : "+v"(x));
#elif defined(__FMA__)
  asm("" : "+x"(x));
#elif defined(__aarch64__)
  asm("" : "+w"(x));
#endif
  return x;
}

}  // namespace tilekit::detail::rounding

// These are templates, as a function that no kernel calls then costs its build next to nothing.
#define TILEKIT_WORD template <class = void> __device__ __forceinline__
#define TILEKIT_CONVERSION(name, mode, To, From, convert)                                  \
  template <class Result = To> __device__ __forceinline__ Result name##_##mode(From x) {   \
    return tilekit::detail::rounding::convert<Result, tilekit::detail::rounding::mode>(x); \
  }
#define TILEKIT_CONVERSIONS(name, ...)      \
  TILEKIT_CONVERSION(name, rn, __VA_ARGS__) \
  TILEKIT_CONVERSION(name, rz, __VA_ARGS__) \
  TILEKIT_CONVERSION(name, ru, __VA_ARGS__) TILEKIT_CONVERSION(name, rd, __VA_ARGS__)
#define TILEKIT_WITH_INTEGER(Real, name, Integer)                   \
  TILEKIT_CONVERSIONS(__##Real##2##name, Integer, Real, to_integer) \
  TILEKIT_CONVERSIONS(__##name##2##Real, Real, Integer, to_real)
#define TILEKIT_ROUNDED(Real, letter, fma_name)                                              \
  TILEKIT_WITH_INTEGER(Real, int, int)                                                       \
  TILEKIT_WITH_INTEGER(Real, uint, unsigned)                                                 \
  TILEKIT_WITH_INTEGER(Real, ll, long long)                                                  \
  TILEKIT_WITH_INTEGER(Real, ull, unsigned long long)                                        \
  TILEKIT_WORD Real __##letter##add_rn(Real a, Real b) {                                     \
    return tilekit::detail::rounding::rounded(a) + tilekit::detail::rounding::rounded(b);    \
  }                                                                                          \
  TILEKIT_WORD Real __##letter##sub_rn(Real a, Real b) { return __##letter##add_rn(a, -b); } \
  TILEKIT_WORD Real __##letter##mul_rn(Real a, Real b) {                                     \
    return tilekit::detail::rounding::rounded(a * b);                                        \
  }                                                                                          \
  TILEKIT_WORD Real __##letter##div_rn(Real a, Real b) { return a / b; }                     \
  TILEKIT_WORD Real __##letter##rcp_rn(Real x) { return 1 / x; }                             \
  TILEKIT_WORD Real __##letter##sqrt_rn(Real x) { return sqrt(x); }                          \
  TILEKIT_WORD Real fma_name(Real a, Real b, Real c) { return fma(a, b, c); }

TILEKIT_ROUNDED(float, f, __fmaf_rn)
TILEKIT_ROUNDED(double, d, __fma_rn)
TILEKIT_CONVERSIONS(__double2float, float, double, to_real)
TILEKIT_WORD float __frsqrt_rn(float x) { return float(1 / sqrt(double(x))); }

#undef TILEKIT_ROUNDED
#undef TILEKIT_WITH_INTEGER
#undef TILEKIT_CONVERSIONS
#undef TILEKIT_CONVERSION
#undef TILEKIT_WORD
