// Two axes of a tensor: what a window looks at.
#pragma once

#include "../args.hpp"

namespace tilekit {

/// Rows and columns at any strides, in elements. `T` is `const` for an input.
template <class T> struct Matrix {
  T* data;
  size_t rows, cols;
  int64_t row_stride, col_stride;

  __device__ __forceinline__ T& operator()(size_t row, size_t col) const {
    return data[int64_t(row) * row_stride + int64_t(col) * col_stride];
  }

  /// With rows and columns swapped.
  __device__ __forceinline__ Matrix t() const { return {data, cols, rows, col_stride, row_stride}; }
};

/// The offset of the `index`th combination of the first `axes` axes of a view, in row-major order.
template <class T>
__device__ __forceinline__ int64_t offset_of(const detail::Strided<T>& view, int axes,
                                             size_t index) {
  int64_t offset = 0;
#pragma unroll 1
  for (int axis = axes - 1; axis > 0; --axis) {
    const size_t len = view.shape(axis);
    // A 64-bit division costs several times a 32-bit one.
    const size_t rest = (index | len) >> 32 ? index / len : uint32_t(index) / uint32_t(len);
    offset += int64_t(index - rest * len) * view.stride(axis);
    index = rest;
  }
  return axes > 0 ? offset + int64_t(index) * view.stride(0) : 0;
}

/// The last two axes of a view that has at least two, at the `batch`th combination of the others.
template <class T>
__device__ __forceinline__ Matrix<T> matrix(const detail::Strided<T>& view, size_t batch = 0) {
  const int axis = view.rank() - 2;
  return {view.data() + offset_of(view, axis, batch), view.shape(axis), view.shape(axis + 1),
          view.stride(axis), view.stride(axis + 1)};
}

}  // namespace tilekit
