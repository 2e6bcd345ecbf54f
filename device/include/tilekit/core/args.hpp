// The C++ twins of the types that a kernel's arguments are made of.
#pragma once

#include "../platform/sm90/tensor_map.hpp"

#define TILEKIT_ACCESSOR __host__ __device__ __forceinline__ constexpr

namespace tilekit {

/// The most axes that a view has.
inline constexpr int max_rank = 8;

namespace detail {

template <class T> class Span {
 public:
  using Element = remove_const_t<T>;

  Span() = default;
  TILEKIT_ACCESSOR Span(T* data, size_t size) : data_(data), size_(size) {}

  TILEKIT_ACCESSOR T* data() const { return data_; }
  TILEKIT_ACCESSOR size_t size() const { return size_; }
  TILEKIT_ACCESSOR bool empty() const { return size_ == 0; }
  TILEKIT_ACCESSOR T& operator[](size_t index) const { return data_[index]; }
  TILEKIT_ACCESSOR T* begin() const { return data_; }
  TILEKIT_ACCESSOR T* end() const { return data_ + size_; }

 private:
  T* data_;
  size_t size_;
};

template <class T> class Strided {
 public:
  using Element = remove_const_t<T>;

  /// The element at index zero. With a negative stride, others lie below it.
  TILEKIT_ACCESSOR T* data() const { return data_; }
  /// The product of the shape.
  TILEKIT_ACCESSOR size_t size() const { return size_; }
  TILEKIT_ACCESSOR bool empty() const { return size_ == 0; }
  TILEKIT_ACCESSOR int rank() const { return int(rank_); }
  /// From the rank up to `max_rank`, an axis has length 1 and stride 0.
  TILEKIT_ACCESSOR size_t shape(int axis) const { return axes_[axis].len; }
  /// In elements.
  TILEKIT_ACCESSOR int64_t stride(int axis) const { return axes_[axis].stride; }

  /// The element at these indices, one for each leading axis; the others are zero.
  template <class... Index> TILEKIT_ACCESSOR T& operator()(Index... indices) const {
    static_assert(sizeof...(Index) <= max_rank, "a view has at most 8 axes");
    int64_t offset = 0;
    [[maybe_unused]] int axis = 0;
    ((offset += int64_t(indices) * axes_[axis++].stride), ...);
    return data_[offset];
  }

 private:
  T* data_;
  size_t size_;
  size_t rank_;
  /// Side by side, as each cache line of its arguments costs a short kernel 1% of its time.
  struct {
    size_t len;
    int64_t stride;
  } axes_[max_rank];
};

}  // namespace detail

/// Elements in a row, to read.
template <class T> struct Slice : detail::Span<const T> {
  using detail::Span<const T>::Span;
};

/// Elements in a row, to read and write.
template <class T> struct SliceMut : detail::Span<T> {
  using detail::Span<T>::Span;
  TILEKIT_ACCESSOR operator Slice<T>() const { return {this->data(), this->size()}; }
};

/// Elements with a shape and strides, to read.
template <class T> struct View : detail::Strided<const T> {};

/// Elements with a shape and strides, to read and write.
template <class T> struct ViewMut : detail::Strided<T> {};

/// Rust's `Option`. The value of an empty one is all zeros, so an absent slice is an empty slice.
template <class T> class Optional {
 public:
  TILEKIT_ACCESSOR bool has_value() const { return has_value_; }
  TILEKIT_ACCESSOR explicit operator bool() const { return has_value_; }
  TILEKIT_ACCESSOR const T& value() const { return value_; }
  TILEKIT_ACCESSOR const T& operator*() const { return value_; }
  TILEKIT_ACCESSOR const T* operator->() const { return &value_; }
  TILEKIT_ACCESSOR T value_or(const T& fallback) const { return has_value_ ? value_ : fallback; }

 private:
  T value_;
  bool has_value_;
};

/// Rust's `[T; N]`.
template <class T, size_t N> struct Array {
  T elements[N];

  TILEKIT_ACCESSOR static size_t size() { return N; }
  TILEKIT_ACCESSOR T* data() { return elements; }
  TILEKIT_ACCESSOR const T* data() const { return elements; }
  TILEKIT_ACCESSOR T& operator[](size_t index) { return elements[index]; }
  TILEKIT_ACCESSOR const T& operator[](size_t index) const { return elements[index]; }
  TILEKIT_ACCESSOR T* begin() { return elements; }
  TILEKIT_ACCESSOR const T* begin() const { return elements; }
  TILEKIT_ACCESSOR T* end() { return elements + N; }
  TILEKIT_ACCESSOR const T* end() const { return elements + N; }
};

/// Rust's tuples. Take one apart with `get<I>` or a structured binding.
template <class... T> struct Tuple;

// Each is a flat struct, which nesting would pad differently.
// clang-format off
template <> struct Tuple<> {};
template <class A> struct Tuple<A> { A _0; };
template <class A, class B> struct Tuple<A, B> { A _0; B _1; };
template <class A, class B, class C> struct Tuple<A, B, C> { A _0; B _1; C _2; };
template <class A, class B, class C, class D> struct Tuple<A, B, C, D> { A _0; B _1; C _2; D _3; };
template <class A, class B, class C, class D, class E>
struct Tuple<A, B, C, D, E> { A _0; B _1; C _2; D _3; E _4; };
template <class A, class B, class C, class D, class E, class F>
struct Tuple<A, B, C, D, E, F> { A _0; B _1; C _2; D _3; E _4; F _5; };

/// The `I`th member.
template <size_t I, class... T> TILEKIT_ACCESSOR const auto& get(const Tuple<T...>& tuple) {
  static_assert(I < sizeof...(T), "the tuple has no such member");
  if constexpr (I == 0) return tuple._0;
  else if constexpr (I == 1) return tuple._1;
  else if constexpr (I == 2) return tuple._2;
  else if constexpr (I == 3) return tuple._3;
  else if constexpr (I == 4) return tuple._4;
  else return tuple._5;
}
// clang-format on

namespace detail {

/// Calls `function` with the members of `tuple`.
template <class Function, class... T, class... Taken>
TILEKIT_ACCESSOR auto apply(const Function& function, const Tuple<T...>& tuple,
                            const Taken&... taken) {
  if constexpr (sizeof...(Taken) == sizeof...(T)) {
    return function(taken...);
  } else {
    return apply(function, tuple, taken..., get<sizeof...(Taken)>(tuple));
  }
}

}  // namespace detail
}  // namespace tilekit

#undef TILEKIT_ACCESSOR

// The generated twins hold themselves to Rust's layout with these. The type comes last, as it may
// have commas.
#define TILEKIT_DETAIL_ASSERT_LAYOUT(size, alignment, ...)                        \
  static_assert(sizeof(__VA_ARGS__) == size && alignof(__VA_ARGS__) == alignment, \
                "the size or alignment of " #__VA_ARGS__ " differs from Rust's")
#define TILEKIT_DETAIL_ASSERT_OFFSET(offset, field, ...)                \
  static_assert(TILEKIT_DETAIL_OFFSET_OF(field, __VA_ARGS__) == offset, \
                "the offset of " #field " in " #__VA_ARGS__ " differs from Rust's")
