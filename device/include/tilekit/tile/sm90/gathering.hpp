// Rows that are named by indices, which TMA cannot follow: two warps fetch them with cp.async.
#pragma once

#include "../../platform/sm80/cp_async.hpp"
#include "../tiled.hpp"

namespace tilekit::detail::sm90 {

/// One of 64 threads' share of up to `Rows` rows: a pack of every eighth.
template <class T, int Rows> class GatheredRows {
 public:
  /// For so many rows from the `first` index. The others become zeros.
  __device__ __forceinline__ GatheredRows(const Gathered<T>& from, int first, int count, int thread)
      : matrix_(from.source.matrix({})), thread_(thread) {
#pragma unroll
    for (int i = 0; i < Rows / 8; ++i) {
      const int row = thread / 8 + 8 * i;
      indices_[i] = from.index(row < count ? first + row : -1);
    }
  }

  /// Starts the copies of 128 bytes from the column `col`, into a swizzled tile of `height` rows.
  __device__ __forceinline__ void fetch(uint4* tile, int height, int col) const {
    col += thread_ % 8 * (max_pack_bytes / sizeof(T));
    const int bytes = min(max(int(matrix_.cols) - col, 0), int(16 / sizeof(T))) * sizeof(T);
    uint4* const to = tile + (thread_ ^ thread_ / 8);
    const T* const from = matrix_.data + (bytes > 0 ? col : 0);
#pragma unroll
    for (int i = 0; i < Rows / 8; ++i) {
      if (i % 2 == 0 && 8 * i >= height) break;
      // Whole addresses would not fit the registers, so each seems to depend on the column.
      const int index = indices_[i] | col >> 31;
      copy_async(to + 64 * i, from + max(index, 0) * matrix_.row_stride, index < 0 ? 0 : bytes);
    }
  }

 private:
  Matrix<const T> matrix_;
  int thread_, indices_[Rows / 8];
};

}  // namespace tilekit::detail::sm90
