// Writes the types of a run-time function's parameters into its image, for launches to check.
//
// The text has two lines for each parameter: its form, and a phrase that holds its name in C++.
//
//   i4 u4 f4 h2 B2 b1   signed, unsigned, IEEE float, f16, bf16 and bool, with their bytes
//   q1 Q1               e4m3 and e5m2
//   e4                  an enum that is no twin
//   p8                  a pointer within a struct that is no twin
//   x1 v0 ?0            a `char`, `void`, and a type that cannot be looked into
//   &T *T               a pointer to read, and one to write; `<` `>` a view; `[` `]` a tensor map;
//                       `{` `}` a tiled operand
//   (:TT) (hash:)        a struct and its members, and a twin
#pragma once

#include "../platform/kept.hpp"
#include "args.hpp"

#ifdef __clang__
// The probes leave out braces on purpose, and a user's flags may make that warning an error.
#pragma clang system_header
#endif

namespace tilekit {
template <class T> struct Tiled;
template <class T> struct TiledMut;
}  // namespace tilekit

namespace tilekit::detail::signature {

/// With no room, it only counts.
struct Writer {
  char* text;
  size_t room;
  size_t size = 0;

  __device__ constexpr void put(char letter) {
    if (size < room) text[size] = letter;
    ++size;
  }
  __device__ constexpr void put(const char* letters) {
    while (*letters) put(*letters++);
  }
};

/// The form of a type that says its own. The run-time compiler adds one for each twin.
template <class T> struct Known;

/// More members or elements than this are not listed.
inline constexpr size_t max_members = 64;

template <class T> __device__ constexpr void describe(Writer& out);

#define TILEKIT_DETAIL_KNOWN(form, ...)                                                    \
  template <> struct tilekit::detail::signature::Known<__VA_ARGS__> {                      \
    static __device__ constexpr void describe(::tilekit::detail::signature::Writer& out) { \
      out.put(form);                                                                       \
    }                                                                                      \
  };

template <char Sign, class T> struct Address {
  static __device__ constexpr void describe(Writer& out) {
    out.put(Sign);
    signature::describe<T>(out);
  }
};

template <class... T> struct Members {
  static __device__ constexpr void describe(Writer& out) {
    out.put("(:");
    (signature::describe<T>(out), ...);
    out.put(')');
  }
};

template <class T> struct Known<T*> : Address<'*', T> {};
template <class T> struct Known<const T*> : Address<'&', T> {};
template <class T> struct Known<View<T>> : Address<'<', T> {};
template <class T> struct Known<ViewMut<T>> : Address<'>', T> {};
template <class T> struct Known<TensorMap<T>> : Address<'[', T> {};
template <class T> struct Known<TensorMapMut<T>> : Address<']', T> {};
template <class T> struct Known<Tiled<T>> : Address<'{', T> {};
template <class T> struct Known<TiledMut<T>> : Address<'}', T> {};
template <class T> struct Known<Slice<T>> : Members<const T*, size_t> {};
template <class T> struct Known<SliceMut<T>> : Members<T*, size_t> {};
template <class T> struct Known<Optional<T>> : Members<T, bool> {};
template <class... T> struct Known<Tuple<T...>> : Members<T...> {};
template <class T, size_t N> struct Known<T[N]> {
  static __device__ constexpr void describe(Writer& out) {
    out.put("(:");
    for (size_t i = 0; i < N && i < max_members; ++i) signature::describe<T>(out);
    out.put(N > max_members ? "?0)" : ")");
  }
};
template <class T, size_t N> struct Known<Array<T, N>> : Known<T[N]> {};

template <class T> inline constexpr bool is_pointer = false;
template <class T> inline constexpr bool is_pointer<T*> = true;

template <class T, class = void> inline constexpr bool is_complete = false;
template <class T> inline constexpr bool is_complete<T, decltype(void(sizeof(T)))> = true;

template <class T, class = void> inline constexpr bool is_known = false;
template <class T> inline constexpr bool is_known<T, decltype(void(sizeof(Known<T>)))> = true;

template <class T> __device__ constexpr bool is_plain_struct() {
  if constexpr (is_known<T> || !is_complete<T>) {
    return false;
  } else {
    return __is_aggregate(T) && !__is_union(T) && __is_trivial(T);
  }
}

/// Initializes one member of a plain struct, and so learns its type. It does not convert to a
/// struct within, which therefore takes one for each of its own members.
struct Probe {
  Writer* out;
  size_t* bytes;

  template <class T, enable_if_t<!is_plain_struct<T>() && __is_trivial(T), int> = 0>
  __device__ constexpr operator T() const {
    *bytes += sizeof(T);
    // A struct may point to itself.
    if constexpr (is_pointer<T>) {
      out->put("p8");
    } else {
      describe<T>(*out);
    }
    return T{};
  }
};

struct Anything {
  template <class T> __device__ operator T() const;
};

template <class Void, class T, class... P> inline constexpr bool takes = false;
template <class T, class... P>
inline constexpr bool takes<decltype(void(T{P{}...})), T, P...> = true;

template <class T, class... P> __device__ constexpr void describe_members(Writer& out) {
  if constexpr (sizeof...(P) > max_members) {
    out.put("?0");
  } else if constexpr (takes<void, T, P..., Probe>) {
    describe_members<T, P..., Probe>(out);
  } else if constexpr (sizeof...(P) == 0 || takes<void, T, P..., Anything>) {
    out.put("?0");
  } else {
    Writer counter{nullptr, 0};
    size_t bytes = 0;
    void(T{P{&counter, &bytes}...});
    // Bit-fields add up to more than their struct.
    if (bytes > sizeof(T)) return out.put("?0");
    out.put("(:");
    void(T{P{&out, &bytes}...});
    out.put(')');
  }
}

template <class T> struct Unqualified {
  using Type = remove_const_t<T>;
};
template <class T> struct Unqualified<volatile T> : Unqualified<T> {};

template <class Qualified> __device__ constexpr void describe(Writer& out) {
  using T = typename Unqualified<Qualified>::Type;
  if constexpr (is_known<T>) {
    Known<T>::describe(out);
  } else if constexpr (is_arithmetic<T>) {
    out.put(is_floating_point<T> ? 'f' : is_signed<T> ? 'i' : 'u');
    out.put(char('0' + sizeof(T)));
  } else if constexpr (is_plain_struct<T>()) {
    describe_members<T>(out);
  } else if constexpr (__is_enum(T)) {
    out.put('e');
    out.put(char('0' + sizeof(T)));
  } else {
    out.put("?0");
  }
}

template <class T> __device__ constexpr void parameter(Writer& out) {
  describe<T>(out);
  out.put('\n');
  out.put(__PRETTY_FUNCTION__);
  out.put('\n');
}

template <class... T> __device__ constexpr size_t write(char* text, size_t room) {
  Writer out{text, room};
  (parameter<T>(out), ...);
  return out.size;
}

template <class... T> struct Text {
  char letters[write<T...>(nullptr, 0) + 1] = {};

  __device__ constexpr Text() { write<T...>(letters, sizeof(letters)); }
};

}  // namespace tilekit::detail::signature

TILEKIT_DETAIL_KNOWN("v0", void)
TILEKIT_DETAIL_KNOWN("b1", bool)
TILEKIT_DETAIL_KNOWN("x1", char)
TILEKIT_DETAIL_KNOWN("h2", ::tilekit::f16)
TILEKIT_DETAIL_KNOWN("B2", ::tilekit::bf16)
TILEKIT_DETAIL_KNOWN("q1", ::tilekit::e4m3)
TILEKIT_DETAIL_KNOWN("Q1", ::tilekit::e5m2)

// These follow the user's text, whose macros may have taken any plain word.
template <class... T>
__device__ ::tilekit::detail::signature::Text<T...> tilekit_detail_text_of(void (*)(T...));

/// A variable is described as a pointer to it, or to its first element.
template <class T> __device__ void (*tilekit_detail_pointer_to(T&))(T*);
template <class T, size_t N> __device__ void (*tilekit_detail_pointer_to(T (&)[N]))(T*);

#define TILEKIT_DETAIL_SIGNATURE(symbol, ...) \
  extern "C" TILEKIT_DETAIL_KEPT constexpr decltype(tilekit_detail_text_of(__VA_ARGS__)) symbol{};

// A function with a C++ name. The GPUs' compilers read this line too, and tell its symbol.
#ifdef TILEKIT_DETAIL_CPU_GLOBAL
#define TILEKIT_DETAIL_NAMED TILEKIT_DETAIL_CPU_GLOBAL
#else
#define TILEKIT_DETAIL_NAMED(...)
#endif
