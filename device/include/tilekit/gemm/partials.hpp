// The scratch memory of a product whose k is cut into parts.
#pragma once

#include "../platform/platform.hpp"

namespace tilekit::detail::gemm {

/// The sums over each part of k, for a later launch to add. They lie by matrix, then by part, and
/// their rows are padded to whole packs.
template <class Value> struct Partials {
  Value* data;
  size_t rows, pitch;

  template <class Bytes>
  __device__ __forceinline__ Partials(const Bytes& bytes, size_t rows, size_t cols)
      : data(reinterpret_cast<Value*>(bytes.data())), rows(rows), pitch((cols + 7) / 8 * 8) {}

  __device__ __forceinline__ Value* at(size_t layer, size_t row, size_t col) const {
    return data + (layer * rows + row) * pitch + col;
  }
};

}  // namespace tilekit::detail::gemm
