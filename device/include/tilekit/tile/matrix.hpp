// Two axes of a tensor: what a window looks at.
#pragma once

#include "../core/args.hpp"
#include "../core/arithmetic.hpp"

namespace tilekit {

/// Rows and columns at any strides, in elements. `T` is `const` for an input.
template <class T> struct Matrix {
  T* data;
  size_t rows, cols;
  int64_t row_stride, col_stride;

  __device__ __forceinline__ T& operator()(size_t row, size_t col) const {
    return data[int64_t(row) * row_stride + int64_t(col) * col_stride];
  }

  /// How many of `count` rows from `first` it has.
  __device__ __forceinline__ size_t rows_among(size_t first, size_t count) const {
    return first < rows ? min(rows - first, count) : 0;
  }

  /// At most `count` rows.
  __device__ __forceinline__ Matrix rows_from(size_t first, size_t count) const {
    return {&(*this)(first, 0), rows_among(first, count), cols, row_stride, col_stride};
  }

  /// Whether its rows are whole, aligned packs of 16 bytes.
  __device__ __forceinline__ bool lies_in_packs() const {
    const size_t bits =
        reinterpret_cast<size_t>(data) | (cols | (rows > 1 ? row_stride : 0)) * sizeof(T);
    return col_stride == 1 && bits % 16 == 0;
  }

  /// With rows and columns swapped.
  __device__ __forceinline__ Matrix t() const { return {data, cols, rows, col_stride, row_stride}; }
};

namespace detail {

/// The offset of the `index`th combination, in row-major order, of a view's axes from `first` up to
/// `end`.
template <class T>
__device__ __forceinline__ int64_t offset_of(const Strided<T>& view, int first, int end,
                                             size_t index) {
  int64_t offset = 0;
#pragma unroll 1
  for (int axis = end - 1; axis > first; --axis) {
    const Division split = divide(index, view.shape(axis));
    offset += int64_t(split.remainder) * view.stride(axis);
    index = split.quotient;
  }
  return end > first ? offset + int64_t(index) * view.stride(first) : 0;
}

}  // namespace detail

/// The last two axes of a view that has at least two, at the `batch`th combination of the others.
template <class T>
__device__ __forceinline__ Matrix<T> matrix(const detail::Strided<T>& view, size_t batch = 0) {
  const int axis = view.rank() - 2;
  return {view.data() + detail::offset_of(view, 0, axis, batch), view.shape(axis),
          view.shape(axis + 1), view.stride(axis), view.stride(axis + 1)};
}

}  // namespace tilekit
