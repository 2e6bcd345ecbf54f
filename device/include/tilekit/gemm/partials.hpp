// The scratch memory of a product whose k is split.
#pragma once

#include "../primitives.hpp"

namespace tilekit::skeletons::gemm {

using namespace primitives;

/// The sums over each split of k, for a later launch to add. They lie by matrix, then by split, and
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

  __device__ __forceinline__ Matrix<Value> matrix(size_t layer) const {
    return {at(layer, 0, 0), rows, pitch, int64_t(pitch), 1};
  }
};

}  // namespace tilekit::skeletons::gemm
