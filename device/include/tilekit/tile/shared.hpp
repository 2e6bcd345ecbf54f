// A tile in shared memory, through which a block transposes.
#pragma once

#include "tile.hpp"

namespace tilekit {

/// Holds a square tile, to be read back by rows or by columns. A barrier goes between.
///
/// Each row's packs are stored in an order of its own, which spreads a column over the banks. No
/// access has a bank conflict if a row is 128 bytes, or more and a pack is one element.
template <class T, class Shape> class SharedTile {
  static constexpr int N = Shape::pack_len;
  static_assert(Shape::rows == Shape::cols && (Shape::cols & (Shape::cols - 1)) == 0,
                "the tile must be a square whose side is a power of two");

 public:
  /// Writes this thread's share of the tile.
  __device__ __forceinline__ void store(const Tile<T, Shape>& tile) {
#pragma unroll
    for (int pack = 0; pack < Shape::packs_per_thread; ++pack) {
      store_pack(elements_ + place(Shape::row(pack), Shape::col(pack)), tile.packs[pack]);
    }
  }

  /// This thread's `pack`th pack of the tile, or of its transpose.
  __device__ __forceinline__ Pack<T, N> load(int pack, bool transposed) const {
    const int row = Shape::row(pack), col = Shape::col(pack);
    if (!transposed) return load_pack<N>(elements_ + place(row, col));
    // The rows that hold one pack of the transpose share their order.
    const T* const top = elements_ + place(col, row);
    Pack<T, N> column;
#pragma unroll
    for (int i = 0; i < N; ++i) column[i] = top[i * Shape::cols];
    return column;
  }

  /// Stores `tile` and gives its transpose. Every thread of the block calls it.
  __device__ __forceinline__ Tile<T, Shape> transpose(Tile<T, Shape> tile) {
    store(tile);
    __syncthreads();
#pragma unroll
    for (int pack = 0; pack < Shape::packs_per_thread; ++pack) tile.packs[pack] = load(pack, true);
    __syncthreads();
    return tile;
  }

 private:
  static __device__ __forceinline__ int place(int row, int col) {
    // What moves as one: a pack, or the elements of one bank.
    constexpr int unit = N * sizeof(T) >= 4 ? N : 4 / sizeof(T);
    constexpr int span = Shape::cols * sizeof(T) < 128 ? Shape::cols : 128 / sizeof(T);
    return row * Shape::cols + (col ^ (unsigned(row) / N * unit % span));
  }

  alignas(max_pack_bytes) T elements_[Shape::rows * Shape::cols];
};

}  // namespace tilekit
