// The skeleton for elementwise functors over slices.
#pragma once

#include "../primitives.hpp"

namespace tilekit::skeletons {

using namespace primitives;

/// Passes the position on only to a functor that takes it; `int` makes this overload the better.
template <class Functor, class... Values>
__device__ __forceinline__ auto call_at(int, Position position, const Values&... values)
    -> decltype(Functor{}(values..., position)) {
  return Functor{}(values..., position);
}

template <class Functor, class... Values>
__device__ __forceinline__ auto call_at(long, Position, const Values&... values) {
  return Functor{}(values...);
}

/// The kernel around a functor that implements `ElementwiseFn`.
template <class Functor> struct MapKernel {
  template <class Args> __device__ void operator()(const Args& args) const {
    const auto function = [&](Position position, auto... elements) {
      if constexpr (is_same<decltype(args.functor), Tuple<>>) {
        return call_at<Functor>(0, position, elements...);
      } else {
        return call_at<Functor>(0, position, args.functor, elements...);
      }
    };
    apply([&](const auto&... inputs) { map(args.output, function, inputs...); }, args.inputs);
  }
};

}  // namespace tilekit::skeletons
