// The few type traits that device code needs, as it has no standard library.
#pragma once

namespace tilekit::detail {

template <class A, class B> inline constexpr bool is_same = false;
template <class T> inline constexpr bool is_same<T, T> = true;

template <class T, class... Choices> inline constexpr bool is_any_of = (is_same<T, Choices> || ...);

template <bool Condition, class T> struct EnableIf {};
template <class T> struct EnableIf<true, T> {
  using Type = T;
};
template <bool Condition, class T = void> using enable_if_t = typename EnableIf<Condition, T>::Type;

template <bool Condition, class Then, class Else> struct Conditional {
  using Type = Then;
};
template <class Then, class Else> struct Conditional<false, Then, Else> {
  using Type = Else;
};
template <bool Condition, class Then, class Else>
using conditional_t = typename Conditional<Condition, Then, Else>::Type;

template <class T> struct RemoveConst {
  using Type = T;
};
template <class T> struct RemoveConst<const T> {
  using Type = T;
};
template <class T> using remove_const_t = typename RemoveConst<T>::Type;

template <class T> struct RemovePointer;
template <class T> struct RemovePointer<T*> {
  using Type = T;
};
template <class T> using remove_pointer_t = typename RemovePointer<T>::Type;

template <class T>
inline constexpr bool is_integral =
    is_any_of<remove_const_t<T>, bool, char, signed char, unsigned char, short, unsigned short, int,
              unsigned, long, unsigned long, long long, unsigned long long>;

template <class T>
inline constexpr bool is_floating_point = is_any_of<remove_const_t<T>, float, double>;

template <class T> inline constexpr bool is_arithmetic = is_integral<T> || is_floating_point<T>;

template <class T, bool = is_arithmetic<T>> inline constexpr bool is_signed = false;
template <class T> inline constexpr bool is_signed<T, true> = double(T(-1)) < 0;

/// CUDA's mask of all 32 lanes means the whole wave. One of 64 bits means what it says.
template <class Mask, class Integer> constexpr Mask widened(Integer lanes) {
  return sizeof(Integer) == 4 && unsigned(lanes) == ~0u ? ~Mask(0) : Mask(lanes);
}

}  // namespace tilekit::detail
