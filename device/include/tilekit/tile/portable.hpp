// What tiles' calls become on every target but sm_90's own.
#pragma once

#include "global.hpp"
#include "warp_mma.hpp"
#include "wide_store.hpp"

namespace tilekit::detail {

template <class Layout> struct Lowering<PortableOn<Layout>> {
  template <class Warps> static __device__ __forceinline__ void sync() { __syncthreads(); }
  static __device__ __forceinline__ void publish_writes() {}

  template <bool Adds, class Value, class Shape, class A, class B>
  static __device__ __forceinline__ void mma(Tile<Value, Shape>& c, const A& a, const B& b) {
    if constexpr (!Adds) c = filled<Shape>(Value(0));
    warp_mma(c, a, b);
  }

  template <class Sums> static __device__ __forceinline__ void hold(Sums&) {}
  template <int Later, class Sums> static __device__ __forceinline__ void await_products(Sums&) {}

  template <class T, class Shape>
  static __device__ __forceinline__ void store(const TiledMut<T>& to, const Tile<T, Shape>& tile,
                                               Coord at) {
    if constexpr (widens<T, Shape>) {
      store_from_registers(to, widened(tile), at);
    } else {
      store_from_registers(to, tile, at);
    }
  }

  template <class Warps> static __device__ __forceinline__ void take_turn() {}
  template <class Warps> static __device__ __forceinline__ void pass_turn() {}
};

}  // namespace tilekit::detail
