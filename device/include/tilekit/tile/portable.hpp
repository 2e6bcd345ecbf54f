// What tiles' calls become on every target but sm_90's own.
#pragma once

#include "global.hpp"
#include "warp_mma.hpp"
#include "wide_store.hpp"

namespace tilekit {

/// Rounds a tile to a matrix's type, and writes it from a row and a column that lie inside.
template <class T, class From, class Shape>
__device__ __forceinline__ void store(const Matrix<T>& to, const Tile<From, Shape>& tile,
                                      size_t row, size_t col) {
  if constexpr (detail::widens<T, Shape>) {
    window<detail::Widened<Shape>>(to, row, col).store(detail::widened(cast<T>(tile)));
  } else {
    window<Shape>(to, row, col).store(cast<T>(tile));
  }
}

namespace detail {

template <class Layout> struct Lowering<PortableOn<Layout>> {
  template <class Warps> static __device__ __forceinline__ void sync() { __syncthreads(); }
  static __device__ __forceinline__ void publish_writes() {}

  template <bool Adds, class Value, class Shape, class A, class B>
  static __device__ __forceinline__ void mma(Tile<Value, Shape>& c, const A& a, const B& b) {
    if constexpr (!Adds) c = filled<Shape>(Value(0));
    warp_mma(c, a, b);
  }

  template <class Shape, class A, class B, class Scales>
  static __device__ __forceinline__ void scaled_mma(Tile<float, Shape>& c, const A& a, const B& b,
                                                    const Scales& scales) {
    using T = typename A::Element;
    static_assert(16 * Shape::across <= scaled_cols, "each warp may have up to 128 columns");
    auto product = filled<Shape>(SumOf<T>(0));
    warp_mma(product, a, b);
    auto own = scales(Shape::warp_corner().col / scaled_cols * scaled_cols);
#pragma unroll
    for (auto& pack : own.packs) pack[0] *= Layout::depth == 1 ? 1 : byte_factor<T>;
#pragma unroll
    for (int i = 0; i < Shape::packs_per_thread; ++i) {
      const float scale = own.packs[Shape::own(i).row][0];
      c.packs[i] = map([=](float sum, SumOf<T> term) { return sum + float(term) * scale; },
                       c.packs[i], product.packs[i]);
    }
  }

  template <class Sums> static __device__ __forceinline__ void hold(Sums&) {}
  template <int Later, class Sums> static __device__ __forceinline__ void await_products(Sums&) {}

  template <class T, class Shape>
  static __device__ __forceinline__ void store(const TiledMut<T>& to, const Tile<T, Shape>& tile,
                                               Coord at, Place extent) {
    Matrix<T> matrix = to.matrix(at);
    if (!holds(matrix, at) || extent.row <= 0 || extent.col <= 0) return;
    if (extent.row < Shape::rows) matrix.rows = min(int(matrix.rows), at.row + extent.row);
    if (extent.col < Shape::cols) matrix.cols = min(int(matrix.cols), at.col + extent.col);
    tilekit::store(matrix, tile, at.row, at.col);
  }

  template <class Warps> static __device__ __forceinline__ void take_turn() {}
  template <class Warps> static __device__ __forceinline__ void pass_turn() {}
};

}  // namespace detail
}  // namespace tilekit
