// A 16-bit float of CUDA's, its pair and their words. It is included once for each format, with
// macros for the name in conversions, for the two types, and for our type of the same bits.

#include "float16_rounding.hpp"

#define TILEKIT_WORD __device__ __forceinline__
#define TILEKIT_PASTE(before, name, after) before##name##after
#define TILEKIT_JOIN(...) TILEKIT_PASTE(__VA_ARGS__)
#define TILEKIT_NAMED(before, after) TILEKIT_JOIN(before, TILEKIT_NAME, after)
#define TILEKIT_RAW TILEKIT_JOIN(, TILEKIT_ONE, _raw)
#define TILEKIT_IF_NUMBER \
  class T, tilekit::detail::enable_if_t<tilekit::detail::is_arithmetic<T>, int> = 0

struct TILEKIT_RAW {
  unsigned short x;
};

struct TILEKIT_ONE {
  unsigned short __x;

  TILEKIT_ONE() = default;
  TILEKIT_WORD constexpr TILEKIT_ONE(TILEKIT_RAW raw) : __x(raw.x) {}
  TILEKIT_WORD explicit TILEKIT_ONE(TILEKIT_OURS value) : __x(value.bits) {}
  template <TILEKIT_IF_NUMBER> TILEKIT_WORD TILEKIT_ONE(T value) : __x(TILEKIT_OURS(value).bits) {}
  /// From the other format.
  template <class T, class = decltype(T::__x),
            tilekit::detail::enable_if_t<!tilekit::detail::is_same<T, TILEKIT_ONE>, int> = 0>
  TILEKIT_WORD explicit TILEKIT_ONE(T other) : TILEKIT_ONE(float(other)) {}

  // Templates, so that the type stays trivial.
  template <class = void>
  TILEKIT_WORD TILEKIT_ONE(const volatile TILEKIT_ONE& other) : __x(other.__x) {}
  template <class = void> TILEKIT_WORD void operator=(TILEKIT_ONE other) volatile {
    __x = other.__x;
  }

  TILEKIT_WORD operator float() const { return TILEKIT_OURS::from_bits(__x); }
  TILEKIT_WORD operator float() const volatile { return TILEKIT_OURS::from_bits(__x); }
  TILEKIT_WORD operator TILEKIT_RAW() const { return {__x}; }
};

struct alignas(4) TILEKIT_TWO {
  TILEKIT_ONE x, y;

  TILEKIT_TWO() = default;
  TILEKIT_WORD constexpr TILEKIT_TWO(TILEKIT_ONE x, TILEKIT_ONE y) : x(x), y(y) {}
};

// Bits, and the halves of a pair.

TILEKIT_WORD short TILEKIT_NAMED(__, _as_short)(TILEKIT_ONE a) { return a.__x; }
TILEKIT_WORD unsigned short TILEKIT_NAMED(__, _as_ushort)(TILEKIT_ONE a) { return a.__x; }
TILEKIT_WORD TILEKIT_ONE TILEKIT_NAMED(__ushort_as_, )(unsigned short bits) {
  return TILEKIT_RAW{bits};
}
TILEKIT_WORD TILEKIT_ONE TILEKIT_NAMED(__short_as_, )(short bits) {
  return TILEKIT_NAMED(__ushort_as_, )(bits);
}
TILEKIT_WORD TILEKIT_TWO TILEKIT_NAMED(make_, 2)(TILEKIT_ONE a, TILEKIT_ONE b) { return {a, b}; }
TILEKIT_WORD TILEKIT_TWO TILEKIT_NAMED(__halves2, 2)(TILEKIT_ONE a, TILEKIT_ONE b) {
  return {a, b};
}
TILEKIT_WORD TILEKIT_TWO TILEKIT_JOIN(TILEKIT_NAMED(__, 2), TILEKIT_NAME, 2)(TILEKIT_ONE a) {
  return {a, a};
}
TILEKIT_WORD TILEKIT_ONE TILEKIT_NAMED(__low2, )(TILEKIT_TWO a) { return a.x; }
TILEKIT_WORD TILEKIT_ONE TILEKIT_NAMED(__high2, )(TILEKIT_TWO a) { return a.y; }
TILEKIT_WORD TILEKIT_TWO TILEKIT_NAMED(__low2, 2)(TILEKIT_TWO a) { return {a.x, a.x}; }
TILEKIT_WORD TILEKIT_TWO TILEKIT_NAMED(__high2, 2)(TILEKIT_TWO a) { return {a.y, a.y}; }
TILEKIT_WORD TILEKIT_TWO TILEKIT_NAMED(__lows2, 2)(TILEKIT_TWO a, TILEKIT_TWO b) {
  return {a.x, b.x};
}
TILEKIT_WORD TILEKIT_TWO TILEKIT_NAMED(__highs2, 2)(TILEKIT_TWO a, TILEKIT_TWO b) {
  return {a.y, b.y};
}
TILEKIT_WORD TILEKIT_TWO __lowhigh2highlow(TILEKIT_TWO a) { return {a.y, a.x}; }

// Conversions.

TILEKIT_WORD float TILEKIT_NAMED(__, 2float)(TILEKIT_ONE a) { return a; }
TILEKIT_WORD float2 TILEKIT_NAMED(__, 22float2)(TILEKIT_TWO a) { return make_float2(a.x, a.y); }
TILEKIT_WORD float __low2float(TILEKIT_TWO a) { return a.x; }
TILEKIT_WORD float __high2float(TILEKIT_TWO a) { return a.y; }
TILEKIT_WORD TILEKIT_ONE TILEKIT_NAMED(__float2, )(float a) { return a; }
TILEKIT_WORD TILEKIT_ONE TILEKIT_NAMED(__double2, )(double a) { return a; }
TILEKIT_WORD TILEKIT_TWO TILEKIT_NAMED(__float2, 2_rn)(float a) { return {a, a}; }
TILEKIT_WORD TILEKIT_TWO TILEKIT_NAMED(__floats2, 2_rn)(float a, float b) { return {a, b}; }
TILEKIT_WORD TILEKIT_TWO TILEKIT_NAMED(__float22, 2_rn)(float2 a) { return {a.x, a.y}; }

#define TILEKIT_TOWARDS(name, From, mode, sign)                                          \
  TILEKIT_WORD TILEKIT_ONE TILEKIT_NAMED(__##name##2, mode)(From a) {                    \
    return TILEKIT_ONE(tilekit::detail::compat::rounded_towards<TILEKIT_OURS>(sign, a)); \
  }
#define TILEKIT_FROM(name, From)                                                 \
  TILEKIT_WORD TILEKIT_ONE TILEKIT_NAMED(__##name##2, _rn)(From a) { return a; } \
  TILEKIT_TOWARDS(name, From, _rz, 0)                                            \
  TILEKIT_TOWARDS(name, From, _ru, 1) TILEKIT_TOWARDS(name, From, _rd, -1)
TILEKIT_FROM(float, float)
TILEKIT_FROM(short, short)
TILEKIT_FROM(ushort, unsigned short)
TILEKIT_FROM(int, int)
TILEKIT_FROM(uint, unsigned)
TILEKIT_FROM(ll, long long)
TILEKIT_FROM(ull, unsigned long long)

#define TILEKIT_TO(name, mode)                                        \
  TILEKIT_WORD auto TILEKIT_NAMED(__, 2##name##mode)(TILEKIT_ONE a) { \
    return __float2##name##mode(a);                                   \
  }
#define TILEKIT_TO_SHORT(name, To, mode)                                 \
  TILEKIT_WORD To TILEKIT_NAMED(__, 2##name##mode)(TILEKIT_ONE a) {      \
    return tilekit::detail::compat::saturated<To>(__float2int##mode(a)); \
  }
#define TILEKIT_TO_INTEGERS(mode) \
  TILEKIT_TO(int, mode)           \
  TILEKIT_TO(uint, mode)          \
  TILEKIT_TO(ll, mode)            \
  TILEKIT_TO(ull, mode)           \
  TILEKIT_TO_SHORT(short, short, mode) TILEKIT_TO_SHORT(ushort, unsigned short, mode)
TILEKIT_TO_INTEGERS(_rn)
TILEKIT_TO_INTEGERS(_rz)
TILEKIT_TO_INTEGERS(_ru)
TILEKIT_TO_INTEGERS(_rd)

// Arithmetic. A float has over twice the precision, so rounding through it equals rounding once.

#define TILEKIT_UNARY(one, two, result)             \
  TILEKIT_WORD TILEKIT_ONE one(TILEKIT_ONE given) { \
    const float a = given;                          \
    return result;                                  \
  }                                                 \
  TILEKIT_WORD TILEKIT_TWO two(TILEKIT_TWO a) { return {one(a.x), one(a.y)}; }
#define TILEKIT_BINARY(name, suffix, result)                                   \
  TILEKIT_WORD TILEKIT_ONE name##suffix(TILEKIT_ONE left, TILEKIT_ONE right) { \
    const float a = left, b = right;                                           \
    return result;                                                             \
  }                                                                            \
  TILEKIT_WORD TILEKIT_TWO name##2##suffix(TILEKIT_TWO a, TILEKIT_TWO b) {     \
    return {name##suffix(a.x, b.x), name##suffix(a.y, b.y)};                   \
  }
#define TILEKIT_FUSED(suffix, result)                                                     \
  TILEKIT_WORD TILEKIT_ONE __hfma##suffix(TILEKIT_ONE a, TILEKIT_ONE b, TILEKIT_ONE c) {  \
    const float sum = tilekit::detail::compat::fused<TILEKIT_OURS>(a, b, c);              \
    return result;                                                                        \
  }                                                                                       \
  TILEKIT_WORD TILEKIT_TWO __hfma2##suffix(TILEKIT_TWO a, TILEKIT_TWO b, TILEKIT_TWO c) { \
    return {__hfma##suffix(a.x, b.x, c.x), __hfma##suffix(a.y, b.y, c.y)};                \
  }
#define TILEKIT_OPERATOR(op, name)                                                    \
  TILEKIT_BINARY(name, , a op b)                                                      \
  TILEKIT_BINARY(name, _rn, a op b)                                                   \
  TILEKIT_BINARY(name, _sat, __saturatef(a op b))                                     \
  TILEKIT_WORD TILEKIT_ONE operator op(const TILEKIT_ONE& a, const TILEKIT_ONE& b) {  \
    return name(a, b);                                                                \
  }                                                                                   \
  TILEKIT_WORD TILEKIT_TWO operator op(const TILEKIT_TWO& a, const TILEKIT_TWO& b) {  \
    return name##2(a, b);                                                             \
  }                                                                                   \
  TILEKIT_WORD TILEKIT_ONE& operator op## = (TILEKIT_ONE & a, const TILEKIT_ONE& b) { \
    return a = a op b;                                                                \
  }                                                                                   \
  TILEKIT_WORD TILEKIT_TWO& operator op## = (TILEKIT_TWO & a, const TILEKIT_TWO& b) { \
    return a = a op b;                                                                \
  }

TILEKIT_OPERATOR(+, __hadd)
TILEKIT_OPERATOR(-, __hsub)
TILEKIT_OPERATOR(*, __hmul)
TILEKIT_OPERATOR(/, __hdiv)
TILEKIT_WORD TILEKIT_TWO __h2div(TILEKIT_TWO a, TILEKIT_TWO b) { return a / b; }
TILEKIT_BINARY(__hmax, , tilekit::detail::compat::greater(a, b))
TILEKIT_BINARY(__hmin, , -tilekit::detail::compat::greater(-a, -b))
TILEKIT_BINARY(__hmax, _nan, a != a || b != b ? a + b : float(__hmax(left, right)))
TILEKIT_BINARY(__hmin, _nan, a != a || b != b ? a + b : float(__hmin(left, right)))
TILEKIT_FUSED(, sum)
TILEKIT_FUSED(_sat, __saturatef(sum))
TILEKIT_FUSED(_relu, sum <= 0 ? 0 : sum)
TILEKIT_UNARY(__hneg, __hneg2, -a)
TILEKIT_UNARY(__habs, __habs2, fabsf(a))
TILEKIT_UNARY(hrcp, h2rcp, 1 / a)
TILEKIT_UNARY(hrint, h2rint, rintf(a))
#define TILEKIT_MATHS(name) TILEKIT_UNARY(h##name, h2##name, name##f(a))
TILEKIT_MATHS(trunc)
TILEKIT_MATHS(ceil)
TILEKIT_MATHS(floor)
TILEKIT_MATHS(sqrt)
TILEKIT_MATHS(rsqrt)
TILEKIT_MATHS(exp)
TILEKIT_MATHS(exp2)
TILEKIT_MATHS(exp10)
TILEKIT_MATHS(log)
TILEKIT_MATHS(log2)
TILEKIT_MATHS(log10)
TILEKIT_MATHS(sin)
TILEKIT_MATHS(cos)
TILEKIT_MATHS(tanh)

TILEKIT_WORD TILEKIT_ONE operator+(const TILEKIT_ONE& a) { return a; }
TILEKIT_WORD TILEKIT_TWO operator+(const TILEKIT_TWO& a) { return a; }
TILEKIT_WORD TILEKIT_ONE& operator++(TILEKIT_ONE& a) { return a += 1; }
TILEKIT_WORD TILEKIT_ONE& operator--(TILEKIT_ONE& a) { return a -= 1; }
TILEKIT_WORD TILEKIT_ONE operator++(TILEKIT_ONE& a, int) {
  const TILEKIT_ONE old = a;
  return ++a, old;
}
TILEKIT_WORD TILEKIT_ONE operator--(TILEKIT_ONE& a, int) {
  const TILEKIT_ONE old = a;
  return --a, old;
}
TILEKIT_WORD TILEKIT_ONE operator-(const TILEKIT_ONE& a) { return __hneg(a); }
TILEKIT_WORD TILEKIT_TWO operator-(const TILEKIT_TWO& a) { return __hneg2(a); }

// Comparisons. Those that end in `u` also hold for a NaN.

#define TILEKIT_TEST(name, holds)                                       \
  TILEKIT_WORD bool __h##name(TILEKIT_ONE left, TILEKIT_ONE right) {    \
    const float a = left, b = right;                                    \
    return holds;                                                       \
  }                                                                     \
  TILEKIT_WORD TILEKIT_TWO __h##name##2(TILEKIT_TWO a, TILEKIT_TWO b) { \
    return {float(__h##name(a.x, b.x)), float(__h##name(a.y, b.y))};    \
  }                                                                     \
  TILEKIT_WORD bool __hb##name##2(TILEKIT_TWO a, TILEKIT_TWO b) {       \
    return __h##name(a.x, b.x) && __h##name(a.y, b.y);                  \
  }
#define TILEKIT_COMPARISON(op, name, of_operator, holds)                      \
  TILEKIT_TEST(name, holds)                                                   \
  TILEKIT_TEST(name##u, a != a || b != b || holds)                            \
  TILEKIT_WORD bool operator op(const TILEKIT_ONE& a, const TILEKIT_ONE& b) { \
    return __h##of_operator(a, b);                                            \
  }                                                                           \
  TILEKIT_WORD bool operator op(const TILEKIT_TWO& a, const TILEKIT_TWO& b) { \
    return __hb##of_operator##2(a, b);                                        \
  }
TILEKIT_COMPARISON(==, eq, eq, a == b)
TILEKIT_COMPARISON(!=, ne, neu, a<b || a> b)
TILEKIT_COMPARISON(<, lt, lt, a < b)
TILEKIT_COMPARISON(<=, le, le, a <= b)
TILEKIT_COMPARISON(>, gt, gt, a > b)
TILEKIT_COMPARISON(>=, ge, ge, a >= b)
TILEKIT_WORD bool __hisnan(TILEKIT_ONE a) { return a != a; }
TILEKIT_WORD TILEKIT_TWO __hisnan2(TILEKIT_TWO a) { return __hneu2(a, a); }
TILEKIT_WORD int __hisinf(TILEKIT_ONE a) {
  return (float(a) == INFINITY) - (float(a) == -INFINITY);
}

// Atomics.

TILEKIT_WORD TILEKIT_ONE atomicAdd(TILEKIT_ONE* address, TILEKIT_ONE value) {
  const auto add = [=](unsigned short bits) { return __hadd(TILEKIT_RAW{bits}, value).__x; };
  return TILEKIT_RAW{tilekit::detail::compat::update<unsigned short>(address, add)};
}

TILEKIT_WORD TILEKIT_TWO atomicAdd(TILEKIT_TWO* address, TILEKIT_TWO value) {
  const auto pair_of = [](unsigned bits) {
    return TILEKIT_TWO(TILEKIT_RAW{ushort(bits)}, TILEKIT_RAW{ushort(bits >> 16)});
  };
  return pair_of(tilekit::detail::compat::update<unsigned>(address, [=](unsigned bits) {
    const TILEKIT_TWO sum = pair_of(bits) + value;
    return sum.x.__x | unsigned(sum.y.__x) << 16;
  }));
}

#ifdef TILEKIT_PLATFORM_CUDA
// Elsewhere these are templates.
#define TILEKIT_SHUFFLE(name)                                                    \
  TILEKIT_WORD TILEKIT_ONE name(unsigned mask, TILEKIT_ONE value, int lane,      \
                                int width = warpSize) {                          \
    return TILEKIT_RAW{ushort(name(mask, unsigned(value.__x), lane, width))};    \
  }                                                                              \
  TILEKIT_WORD TILEKIT_TWO name(unsigned mask, TILEKIT_TWO value, int lane,      \
                                int width = warpSize) {                          \
    return {name(mask, value.x, lane, width), name(mask, value.y, lane, width)}; \
  }
#define TILEKIT_LOAD(name)                                                                         \
  TILEKIT_WORD TILEKIT_ONE name(const TILEKIT_ONE* from) { return TILEKIT_RAW{name(&from->__x)}; } \
  TILEKIT_WORD TILEKIT_TWO name(const TILEKIT_TWO* from) {                                         \
    return {name(&from->x), name(&from->y)};                                                       \
  }
#define TILEKIT_STORE(name)                                                                 \
  TILEKIT_WORD void name(TILEKIT_ONE* to, TILEKIT_ONE value) { name(&to->__x, value.__x); } \
  TILEKIT_WORD void name(TILEKIT_TWO* to, TILEKIT_TWO value) {                              \
    name(&to->x, value.x), name(&to->y, value.y);                                           \
  }
TILEKIT_SHUFFLE(__shfl_sync)
TILEKIT_SHUFFLE(__shfl_up_sync)
TILEKIT_SHUFFLE(__shfl_down_sync)
TILEKIT_SHUFFLE(__shfl_xor_sync)
TILEKIT_LOAD(__ldg)
TILEKIT_LOAD(__ldca)
TILEKIT_LOAD(__ldcg)
TILEKIT_LOAD(__ldcs)
TILEKIT_STORE(__stcg)
TILEKIT_STORE(__stcs)
#endif

#undef TILEKIT_BINARY
#undef TILEKIT_COMPARISON
#undef TILEKIT_FROM
#undef TILEKIT_FUSED
#undef TILEKIT_IF_NUMBER
#undef TILEKIT_JOIN
#undef TILEKIT_LOAD
#undef TILEKIT_MATHS
#undef TILEKIT_NAMED
#undef TILEKIT_OPERATOR
#undef TILEKIT_PASTE
#undef TILEKIT_RAW
#undef TILEKIT_SHUFFLE
#undef TILEKIT_STORE
#undef TILEKIT_TEST
#undef TILEKIT_TO
#undef TILEKIT_TOWARDS
#undef TILEKIT_TO_INTEGERS
#undef TILEKIT_TO_SHORT
#undef TILEKIT_UNARY
#undef TILEKIT_WORD
#undef TILEKIT_NAME
#undef TILEKIT_ONE
#undef TILEKIT_TWO
#undef TILEKIT_OURS
