// The arithmetic of HIP's vector types. These are templates, which yield to a kernel's own.
#pragma once

#include "../platform/platform.hpp"

#if !defined(TILEKIT_PLATFORM_HIP) || !defined(TILEKIT_DETAIL_HAS_VENDOR_WORDS)
#define TILEKIT_WORD __device__ __forceinline__

namespace tilekit::detail::compat {

#define TILEKIT_EACH_LEN(name) name##1, name##2, name##3, name##4
template <class V>
using IfVector = enable_if_t<
    is_any_of<V, TILEKIT_EACH_LEN(char), TILEKIT_EACH_LEN(uchar), TILEKIT_EACH_LEN(short),
              TILEKIT_EACH_LEN(ushort), TILEKIT_EACH_LEN(int), TILEKIT_EACH_LEN(uint),
              TILEKIT_EACH_LEN(long), TILEKIT_EACH_LEN(ulong), TILEKIT_EACH_LEN(longlong),
              TILEKIT_EACH_LEN(ulonglong), TILEKIT_EACH_LEN(float), TILEKIT_EACH_LEN(double)>,
    V>;
#undef TILEKIT_EACH_LEN

template <class V, class Op> TILEKIT_WORD V each_component(V a, V b, Op op) {
  constexpr int len = sizeof(V) / sizeof(a.x);
  a.x = op(a.x, b.x);
  if constexpr (len > 1) a.y = op(a.y, b.y);
  if constexpr (len > 2) a.z = op(a.z, b.z);
  if constexpr (len > 3) a.w = op(a.w, b.w);
  return a;
}

template <class V> TILEKIT_WORD V splat(decltype(V::x) value) {
  return each_component(V{}, V{}, [=](auto, auto) { return value; });
}

}  // namespace tilekit::detail::compat

#define TILEKIT_VECTOR tilekit::detail::compat::IfVector<V>
#define TILEKIT_OPERATOR(op)                                                                     \
  template <class V> TILEKIT_WORD TILEKIT_VECTOR operator op(V a, V b) {                         \
    return tilekit::detail::compat::each_component(a, b, [](auto a, auto b) { return a op b; }); \
  }                                                                                              \
  template <class V> TILEKIT_WORD TILEKIT_VECTOR operator op(V a, decltype(V::x) b) {            \
    return a op tilekit::detail::compat::splat<V>(b);                                            \
  }                                                                                              \
  template <class V> TILEKIT_WORD TILEKIT_VECTOR operator op(decltype(V::x) a, V b) {            \
    return tilekit::detail::compat::splat<V>(a) op b;                                            \
  }                                                                                              \
  template <class V, class B> TILEKIT_WORD TILEKIT_VECTOR& operator op## = (V & a, B b) {        \
    return a = a op b;                                                                           \
  }
TILEKIT_OPERATOR(+)
TILEKIT_OPERATOR(-)
TILEKIT_OPERATOR(*)
TILEKIT_OPERATOR(/)
template <class V> TILEKIT_WORD TILEKIT_VECTOR operator-(V a) { return a * -1; }

#undef TILEKIT_OPERATOR
#undef TILEKIT_VECTOR
#undef TILEKIT_WORD
#endif
