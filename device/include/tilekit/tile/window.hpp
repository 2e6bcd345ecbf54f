// A tile's place on a matrix. It deals with the matrix's edges and chooses the width of an access.
#pragma once

#include "matrix.hpp"
#include "tile.hpp"

namespace tilekit {

/// `Shape::rows` by `Shape::cols` elements of a matrix, from a corner inside it.
template <class T, class Shape> class Window {
  using Element = detail::remove_const_t<T>;
  static constexpr int N = Shape::pack_len;

 public:
  __device__ __forceinline__ Window(const Matrix<T>& matrix, size_t row, size_t col)
      : corner_(&matrix(row, col)),
        row_stride_(matrix.row_stride),
        col_stride_(matrix.col_stride),
        rows_(int(min(matrix.rows - row, size_t(Shape::rows)))),
        cols_(int(min(matrix.cols - col, size_t(Shape::cols)))) {}

  /// Places past the matrix's edges get `fill`.
  __device__ __forceinline__ Tile<Element, Shape> load(Element fill = Element(0)) const {
    Tile<Element, Shape> tile;
    visit([&](int pack, T* at) { tile.packs[pack] = load_pack<N>(at); },
          [&](int pack, int i, T* at, bool inside) { tile.packs[pack][i] = inside ? *at : fill; });
    return tile;
  }

  /// Places past the matrix's edges are dropped.
  __device__ __forceinline__ void store(const Tile<Element, Shape>& tile) const {
    visit([&](int pack, T* at) { store_pack(at, tile.packs[pack]); },
          [&](int pack, int i, T* at, bool inside) {
            if (inside) *at = tile.packs[pack][i];
          });
  }

 private:
  /// A whole, aligned window moves in packs, and any other element by element. The choice is made
  /// once, so that a thread's accesses are all in flight together.
  template <class WholePack, class OneElement>
  __device__ __forceinline__ void visit(WholePack whole_pack, OneElement one_element) const {
    const bool aligned = misalignment(corner_, N * sizeof(T)) == 0 &&
                         (Shape::rows == 1 || row_stride_ % N == 0) && col_stride_ == 1;
    if (aligned && rows_ == Shape::rows && cols_ == Shape::cols) {
#pragma unroll
      for (int pack = 0; pack < Shape::packs_per_thread; ++pack) {
        whole_pack(pack, corner_ + Shape::row(pack) * row_stride_ + Shape::col(pack));
      }
      return;
    }
#pragma unroll
    for (int pack = 0; pack < Shape::packs_per_thread; ++pack) {
      const int row = Shape::row(pack), col = Shape::col(pack);
      T* const first = corner_ + row * row_stride_ + col * col_stride_;
#pragma unroll
      for (int i = 0; i < N; ++i) {
        one_element(pack, i, first + i * col_stride_, row < rows_ && col + i < cols_);
      }
    }
  }

  T* corner_;
  int64_t row_stride_, col_stride_;
  int rows_, cols_;
};

template <class Shape, class T>
__device__ __forceinline__ Window<T, Shape> window(const Matrix<T>& matrix, size_t row,
                                                   size_t col) {
  return {matrix, row, col};
}

}  // namespace tilekit
