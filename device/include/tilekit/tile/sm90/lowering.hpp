// What tiles' calls become on sm_90a.
#pragma once

#include "../../platform/sm90/warpgroups.hpp"
#include "../warp_mma.hpp"
#include "stores.hpp"
#include "tma.hpp"
#include "wgmma.hpp"

namespace tilekit::detail {

template <> struct Lowering<Sm90> {
  /// The lower named barriers are for ping-pong.
  template <class Warps> static __device__ __forceinline__ void sync() {
    hopper::sync_named<Warps::threads>(15);
  }

  static __device__ __forceinline__ void publish_writes() { hopper::publish_writes(); }

  template <bool Adds, class Value, class Shape, class A, class B>
  static __device__ __forceinline__ void mma(Tile<Value, Shape>& c, const A& a, const B& b) {
    // Only a policy that allows TF32 has floats in such stages.
    if constexpr (sizeof(typename A::Element) <= 2 || B::Shared::is_capacity) {
      sm90::start_product<Adds>(c, a, b);
    } else {
      if constexpr (!Adds) c = filled<Shape>(Value(0));
      mma_in_arithmetic(c, a, b);
      // A later wait may count this product as the one that stays in flight.
      hopper::await_product_groups<0>();
    }
  }

  template <class Shape, class A, class B, class Scales>
  static __device__ __forceinline__ void scaled_mma(Tile<float, Shape>& c, const A& a, const B& b,
                                                    const Scales& scales) {
    sm90::add_scaled(c, a, b, scales);
  }

  /// Zeros that the compiler knew of would be written again on each path, among the products.
  template <class Value, class Shape>
  static __device__ __forceinline__ void hold(Tile<Value, Shape>& sums) {
    if constexpr (!is_same<Value, double>) sm90::pin(sums);
  }

  template <int Later, class Sums>
  static __device__ __forceinline__ void await_products(Sums& sums) {
    hopper::await_product_groups<Later>();
    hold(sums);
  }

  template <class T, class Shape>
  static __device__ __forceinline__ void store(const TiledMut<T>& to, const Tile<T, Shape>& tile,
                                               Coord at, Place extent) {
    sm90::store(to, tile, at, extent);
  }

  template <class T, class Shape>
  static __device__ __forceinline__ void store_paired_transpose(const TiledMut<T>& to,
                                                                const Tile<T, Shape>& tile,
                                                                Coord at) {
    sm90::store_paired_transpose(to, tile, at);
  }

  template <class Warps> static __device__ __forceinline__ void take_turn() {
    hopper::sync_named<256>(1 + Warps::index() / 4);
  }

  template <class Warps> static __device__ __forceinline__ void pass_turn() {
    const int next = Warps::index() / 4 + 1;
    hopper::arrive_named<256>(1 + (next == Warps::count / 4 ? 0 : next));
  }
};

}  // namespace tilekit::detail
