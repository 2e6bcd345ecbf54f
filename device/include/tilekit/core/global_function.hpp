// Calls a plain `__global__` function, which the build has made a device function, with the fields
// of a kernel's arguments.
#pragma once

#include "signature.hpp"

// CUDA's 16-bit floats, from the toolkit or from compat/.
struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;
TILEKIT_DETAIL_KNOWN("h2", ::__half)
TILEKIT_DETAIL_KNOWN("(:h2h2)", ::__half2)
TILEKIT_DETAIL_KNOWN("B2", ::__nv_bfloat16)
TILEKIT_DETAIL_KNOWN("(:B2B2)", ::__nv_bfloat162)

namespace tilekit::detail::global {

/// What a type is made of: its form with no brackets. Nothing can be told from a `?` on.
template <class T> struct Leaves {
  char letters[2048] = {};
  size_t size = 0;
  bool is_whole = true;

  __device__ constexpr Leaves() {
    signature::Writer out{letters, sizeof(letters)};
    signature::describe<T>(out);
    for (size_t i = 0; i < out.size && is_whole; ++i) {
      is_whole = i < sizeof(letters) && letters[i] != '?';
      if (is_whole && letters[i] != '(' && letters[i] != ':' && letters[i] != ')')
        letters[size++] = letters[i];
    }
  }
};

/// With `repeats`, either may be several of the other, as a `float4` is of `float`.
template <class Given, class Taken> __device__ constexpr bool are_alike(bool repeats) {
  const Leaves<Given> given;
  const Leaves<Taken> taken;
  const bool is_whole = given.is_whole && taken.is_whole;
  const size_t least = given.size < taken.size ? given.size : taken.size,
               most = given.size + taken.size - least;
  for (size_t i = 0; i < (is_whole ? most : least); ++i) {
    const char left = given.letters[i % given.size], right = taken.letters[i % taken.size];
    // An enum or a `char` takes an integer of its size.
    if (left != right && !((right == 'e' || right == 'x') && (left == 'i' || left == 'u')))
      return false;
  }
  return repeats ? !is_whole || most % least == 0 : sizeof(Given) == sizeof(Taken);
}

template <class Taken, class Given> __device__ __forceinline__ Taken pointer(Given* given) {
  static_assert(signature::is_pointer<Taken>,
                "a slice is passed where the function takes no pointer");
  using Pointee = remove_pointer_t<Taken>;
  using Element = typename signature::Unqualified<Pointee>::Type;
  static_assert(
      is_same<Given, remove_const_t<Given>> || !is_same<Pointee, remove_const_t<Pointee>>,
      "the function may write through this pointer; pass a `SliceMut`, or make it `const`");
  if constexpr (!is_any_of<Element, void, char, unsigned char>) {
    static_assert(are_alike<Given, Element>(true),
                  "a slice has other elements than the function's pointer");
  }
  return static_cast<Taken>(static_cast<void*>(const_cast<remove_const_t<Given>*>(given)));
}

template <class Taken, class Given> __device__ __forceinline__ Taken as(const Given& given) {
  static_assert(are_alike<Given, Taken>(false),
                "a field has another type than the function's parameter");
  if constexpr (is_same<Given, Taken>) {
    return given;
  } else {
    Taken taken;
    memcpy(static_cast<void*>(&taken), &given, sizeof(taken));
    return taken;
  }
}
template <class Taken, class T> __device__ __forceinline__ Taken as(const Slice<T>& given) {
  return pointer<Taken>(given.data());
}
template <class Taken, class T> __device__ __forceinline__ Taken as(const SliceMut<T>& given) {
  return pointer<Taken>(given.data());
}
// An absent slice is zeros.
template <class Taken, class T>
__device__ __forceinline__ Taken as(const Optional<Slice<T>>& given) {
  return as<Taken>(*given);
}
template <class Taken, class T>
__device__ __forceinline__ Taken as(const Optional<SliceMut<T>>& given) {
  return as<Taken>(*given);
}

/// Converts a field for each parameter in turn. Fields after those are for the launch's policy.
template <class... Rest> struct Pending {
  template <auto function, class Passed, class... Fields>
  static __device__ __forceinline__ void with(const Passed& passed, const Fields&...) {
    passed([](auto... values) { function(values...); });
  }
};

template <class First, class... Rest> struct Pending<First, Rest...> {
  template <auto function, class Passed, class Field, class... Fields>
  static __device__ __forceinline__ void with(const Passed& passed, const Field& field,
                                              const Fields&... fields) {
    const auto more = [&](const auto& call) {
      passed([&](auto... values) { call(values..., as<First>(field)); });
    };
    Pending<Rest...>::template with<function>(more, fields...);
  }
};

template <auto function, class... Parameters, class... Fields>
__device__ __forceinline__ void call(void (*)(Parameters...), const Fields&... fields) {
  static_assert(sizeof...(Fields) >= sizeof...(Parameters),
                "the function has more parameters than the arguments have fields");
  Pending<Parameters...>::template with<function>([](const auto& with) { with(); }, fields...);
}

/// `Fields::of(args, use)` calls `use` with them.
template <class Fields, auto function> struct Functor {
  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    Fields::of(args,
               [](const auto&... fields) { call<function>(decltype(function)(), fields...); });
  }
};

}  // namespace tilekit::detail::global
