// Stands for the usual parts of <type_traits> and <utility>, where a compiler has none.
#pragma once

#include "c_library.hpp"

#define TILEKIT_TRAIT(name, ...)   \
  template <class T> struct name { \
    using type = __VA_ARGS__;      \
  };                               \
  template <class T> using name##_t = typename name<T>::type;
#define TILEKIT_TEST(name, ...)                                     \
  template <class T> struct name : bool_constant<(__VA_ARGS__)> {}; \
  template <class T> inline constexpr bool name##_v = name<T>::value;

namespace std {

template <class T, T Value> struct integral_constant {
  using value_type = T;
  using type = integral_constant;
  static constexpr T value = Value;
  __device__ constexpr operator T() const { return Value; }
  __device__ constexpr T operator()() const { return Value; }
};
template <bool Value> using bool_constant = integral_constant<bool, Value>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

template <class...> using void_t = void;
template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> {
  using type = T;
};
template <bool Holds, class T = void> using enable_if_t = typename enable_if<Holds, T>::type;
template <bool Holds, class A, class B> struct conditional {
  using type = tilekit::detail::conditional_t<Holds, A, B>;
};
template <bool Holds, class A, class B>
using conditional_t = typename conditional<Holds, A, B>::type;
template <class A, class B> struct is_same : bool_constant<tilekit::detail::is_same<A, B>> {};
template <class A, class B> inline constexpr bool is_same_v = is_same<A, B>::value;

TILEKIT_TRAIT(remove_const, tilekit::detail::remove_const_t<T>)
TILEKIT_TRAIT(remove_volatile, T)
template <class T> struct remove_volatile<volatile T> {
  using type = T;
};
TILEKIT_TRAIT(remove_cv, remove_const_t<remove_volatile_t<T>>)
TILEKIT_TRAIT(remove_reference, T)
template <class T> struct remove_reference<T&> {
  using type = T;
};
template <class T> struct remove_reference<T&&> {
  using type = T;
};
TILEKIT_TRAIT(remove_pointer, T)
template <class T> struct remove_pointer<T*> {
  using type = T;
};
template <class T> struct remove_pointer<T* const> {
  using type = T;
};

template <class T> __device__ T&& declval();
template <class T> __device__ T __by_value(T);
TILEKIT_TRAIT(decay, decltype(__by_value(declval<T>())))
template <class A, class B>
struct common_type : decay<decltype(true ? declval<A>() : declval<B>())> {};
template <class A, class B> using common_type_t = typename common_type<A, B>::type;

template <size_t Bytes, class A, class B, class C, class D>
using __of_size =
    conditional_t<Bytes == 1, A, conditional_t<Bytes == 2, B, conditional_t<Bytes == 4, C, D>>>;
TILEKIT_TRAIT(
    make_signed,
    __of_size<sizeof(T), int8_t, int16_t, int32_t,
              conditional_t<tilekit::detail::is_any_of<T, long, unsigned long>, long, long long>>)
TILEKIT_TRAIT(make_unsigned,
              __of_size<sizeof(T), uint8_t, uint16_t, uint32_t,
                        conditional_t<tilekit::detail::is_any_of<T, long, unsigned long>,
                                      unsigned long, unsigned long long>>)

TILEKIT_TEST(is_void, is_same_v<remove_cv_t<T>, void>)
TILEKIT_TEST(is_const, !is_same_v<remove_const_t<T>, T>)
TILEKIT_TEST(is_pointer, !is_same_v<remove_pointer_t<T>, T>)
TILEKIT_TEST(is_integral, tilekit::detail::is_integral<remove_cv_t<T>>)
TILEKIT_TEST(is_floating_point, tilekit::detail::is_floating_point<remove_cv_t<T>>)
TILEKIT_TEST(is_arithmetic, is_integral_v<T> || is_floating_point_v<T>)
TILEKIT_TEST(is_signed, tilekit::detail::is_signed<remove_cv_t<T>>)
TILEKIT_TEST(is_unsigned, is_arithmetic_v<T> && !is_signed_v<T>)
TILEKIT_TEST(is_trivially_copyable, __is_trivially_copyable(T))

template <class From, class To>
struct is_convertible : bool_constant<__is_convertible_to(From, To)> {};
template <class From, class To>
inline constexpr bool is_convertible_v = is_convertible<From, To>::value;

template <class A, class B> struct pair {
  A first;
  B second;

  __device__ constexpr pair(const A& first = {}, const B& second = {})
      : first(first), second(second) {}
};
template <class A, class B> __device__ constexpr pair<A, B> make_pair(A first, B second) {
  return {first, second};
}

// NVRTC has these built in.
#ifndef __CUDACC_RTC__
template <class T> __device__ constexpr remove_reference_t<T>&& move(T&& value) noexcept {
  return static_cast<remove_reference_t<T>&&>(value);
}
template <class T> __device__ constexpr T&& forward(remove_reference_t<T>& value) noexcept {
  return static_cast<T&&>(value);
}
#endif

}  // namespace std

#undef TILEKIT_TEST
#undef TILEKIT_TRAIT
