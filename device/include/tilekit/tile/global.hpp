// Copies between global memory and register tiles. What lies past an edge is zero, or is dropped.
#pragma once

#include "fragments.hpp"
#include "tiled.hpp"
#include "window.hpp"

#if TILEKIT_DETAIL_PTX_ARCH >= 900
#include "../platform/sm90/tma.hpp"
#endif

namespace tilekit {
namespace detail {

template <class T> __device__ __forceinline__ bool holds(const Matrix<T>& matrix, Coord at) {
  return unsigned(at.row) < unsigned(matrix.rows) && unsigned(at.col) < unsigned(matrix.cols);
}

}  // namespace detail

/// On sm_90, starts to fetch an operand's tensor map, which its first copy would else wait for.
template <class T, class Map>
__device__ __forceinline__ void prefetch(
    [[maybe_unused]] const detail::TiledView<T, Map>& operand) {
#if TILEKIT_DETAIL_PTX_ARCH >= 900
  if (operand.has_map()) hopper::prefetch(operand.map());
#endif
}

/// The tile from `at`, which is not negative.
template <class Shape, class T, class Map>
__device__ __forceinline__ auto load(const detail::TiledView<T, Map>& from, Coord at) {
  const Matrix<T> matrix = from.matrix(at);
  if (!detail::holds(matrix, at)) return filled<Shape>(detail::remove_const_t<T>(0));
  return window<Shape>(matrix, at.row, at.col).load();
}

/// A vector of the shape `EachRow` or `EachColumn`, from the element `first` of a slice.
template <class Shape, class T>
__device__ __forceinline__ Tile<T, Shape> load(const Slice<T>& from, size_t first) {
  const size_t own = first + Shape::index(0);
  const int left = own < from.size() ? min(from.size() - own, size_t(Shape::len)) : 0;
  Tile<T, Shape> vector;
#pragma unroll
  for (int i = 0; i < Shape::packs_per_thread; ++i) {
    const int offset = Shape::offset(i);
    detail::load_or(vector.packs[i][0], from.data() + own + offset, offset < left, T(0));
  }
  return vector;
}

/// Rounds a tile to the output's type, and writes it from `at`, which is not negative. On sm_90 the
/// write may last until the kernel ends.
template <class T, class From, int Rows, int Cols, class Warps>
__device__ __forceinline__ void store(const TiledMut<T>& to,
                                      const Tile<From, Fragments<Rows, Cols, Warps>>& tile,
                                      Coord at) {
  detail::Lowering<typename Warps::Target>::store(to, cast<T>(tile), at, {Rows, Cols});
}

/// The same, of what lies within the launch's tile.
template <class T, class From, int Rows, int Cols, class Warps>
__device__ __forceinline__ void store(const TiledMut<T>& to,
                                      const Tile<From, Fragments<Rows, Cols, Warps>>& tile,
                                      FittedWork work) {
  detail::Lowering<typename Warps::Target>::store(to, cast<T>(tile), work.corner,
                                                  {min(work.rows, Rows), min(work.cols, Cols)});
}

/// Writes a vector down a column, or along a row.
template <class T, class From, class Shape, int = Shape::len>
__device__ __forceinline__ void store(const TiledMut<T>& to, const Tile<From, Shape>& vector,
                                      Coord at) {
  constexpr bool of_rows = detail::is_same<Shape, EachRow<Shape::len, typename Shape::Warps>>;
  const Matrix<T> matrix = to.matrix(at);
#pragma unroll
  for (int i = 0; i < Shape::packs_per_thread; ++i) {
    const int index = Shape::index(i);
    const Coord own = of_rows ? at.at(at.row + index, at.col) : at.at(at.row, at.col + index);
    if (Shape::leads() && detail::holds(matrix, own))
      matrix(own.row, own.col) = T(vector.packs[i][0]);
  }
}

}  // namespace tilekit
