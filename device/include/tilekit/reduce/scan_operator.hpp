// A functor that implements `ScanFn`, as the scan's kernels use it.
#pragma once

#include "../primitives.hpp"

namespace tilekit::skeletons::scan {

using namespace primitives;

template <class Functor, class Otherwise, class = void> struct CarryOf {
  using Type = Otherwise;
};
template <class Functor, class Otherwise>
struct CarryOf<Functor, Otherwise, enable_if_t<sizeof(typename Functor::Carry) != 0>> {
  using Type = typename Functor::Carry;
};

/// What the results of whole runs are combined in, along a line of `T`.
template <class Functor, class T> using Carry = typename CarryOf<Functor, Wide<T>>::Type;

template <class Functor, class = void> inline constexpr bool commutes = false;
template <class Functor>
inline constexpr bool commutes<Functor, enable_if_t<Functor::commutative>> = true;

template <class Functor, class Options>
__device__ __forceinline__ Functor with_options(const Options& options) {
  if constexpr (is_same<Options, Tuple<>>) {
    return Functor{};
  } else {
    return Functor{options};
  }
}

}  // namespace tilekit::skeletons::scan
