// The twins of the arguments that tiles are cut from.
#pragma once

#include "matrix.hpp"

namespace tilekit {

/// Where a tile starts: in which matrix of up to two batch axes, and at which element of it.
struct Coord {
  int outer, inner, row, col;

  /// Another place in the same matrix.
  __device__ __forceinline__ Coord at(int other_row, int other_col) const {
    return {outer, inner, other_row, other_col};
  }
};

template <class Index> struct Share {
  Index first, count;
};

/// A block's tile of the output, and with split-K which of the `splits` parts of its steps.
struct Work : Coord {
  int split, splits;
  /// In a kernel with `groups`, those of the tile that are its group's.
  int group_rows;

  /// This split's share of `steps` steps, which may be none.
  template <class Index> __device__ __forceinline__ Share<Index> share(Index steps) const {
    // A short tile would feel this division.
    if (splits == 1) return {0, steps};
    const Index each = (steps + splits - 1) / splits, first = min(steps, split * each);
    return {first, min(each, steps - first)};
  }
};

/// A block's tile, or a part of it, where the launch has chosen the size. It is no `Coord`, so that
/// no store loses its bounds unnoticed.
struct FittedWork {
  Work corner;
  int rows, cols;

  /// What is left of it from so many rows and columns further on.
  __device__ __forceinline__ FittedWork from(int row, int col) const {
    return {{corner.at(corner.row + row, corner.col + col), corner.split, corner.splits},
            rows - row,
            cols - col};
  }
};

namespace detail {

template <class T, class Map> class TiledView {
 public:
  using Element = remove_const_t<T>;

  __device__ __forceinline__ int rows() const { return shape_[2]; }
  __device__ __forceinline__ int cols() const { return shape_[3]; }
  /// Of the four axes. Those that the view lacks come first, and have the length 1.
  __device__ __forceinline__ int shape(int axis) const { return shape_[axis]; }

  /// The matrix that `at` lies in. One past the batch's end has no rows.
  __device__ __forceinline__ Matrix<T> matrix(Coord at) const {
    const bool exists =
        unsigned(at.outer) < unsigned(shape_[0]) && unsigned(at.inner) < unsigned(shape_[1]);
    return {data_ + at.outer * strides_[0] + at.inner * strides_[1], unsigned(exists ? rows() : 0),
            unsigned(cols()), strides_[2], strides_[3]};
  }

  /// Whether TMA can take it. In an sm_90 pipeline, that is so of every input.
  __device__ __forceinline__ bool has_map() const { return has_map_; }
  __device__ __forceinline__ const Map& map() const { return map_; }

  /// The map has one matrix for an axis that is broadcast, so its index 1 is past the end.
  __device__ __forceinline__ Coord in_map(Coord at) const {
    return {strides_[0] != 0 ? at.outer : unsigned(at.outer) >= unsigned(shape_[0]),
            strides_[1] != 0 ? at.inner : unsigned(at.inner) >= unsigned(shape_[1]), at.row,
            at.col};
  }

 private:
  Map map_;
  T* data_;
  int64_t strides_[4];
  int32_t shape_[4];
  uint64_t has_map_;
};

}  // namespace detail

/// An input of 2 to 4 axes. A kernel always gets contiguous rows that start at multiples of 16
/// bytes.
template <class T> struct Tiled : detail::TiledView<const T, TensorMap<T>> {};

/// The A of a product, of m × k, which a pipeline reads in the order in which it lies.
template <class T> struct TiledA {
  using Element = T;
  /// The pipeline's. Its map may have rows and columns swapped.
  Tiled<T> k_last;
};

/// The same for a B, of k × n.
template <class T> struct TiledB {
  using Element = T;
  Tiled<T> k_last;
};

/// The rows of an input's first matrix that `indices` name. One that is out of range gives zeros.
template <class T> struct Gathered {
  const Tiled<T>& source;
  Slice<int> indices;

  /// The `i`th, or -1 if there is none.
  __device__ __forceinline__ int index(int i) const {
    int found = -1;
    if (unsigned(i) < indices.size()) found = indices[i];
    return unsigned(found) < unsigned(source.rows()) ? found : -1;
  }
};

template <class T>
__device__ __forceinline__ Gathered<T> gathered(const TiledA<T>& a, const Slice<int>& indices) {
  return {a.k_last, indices};
}

/// An output of 2 to 4 axes, at any strides.
template <class T> struct TiledMut : detail::TiledView<T, TensorMapMut<T>> {};

}  // namespace tilekit
