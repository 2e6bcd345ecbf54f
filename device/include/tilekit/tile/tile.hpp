// A piece of a matrix, held in the registers of a block's threads.
#pragma once

#include "../core/pack.hpp"

namespace tilekit {

/// Who holds what: **each row is cut into packs of `PackLen` neighbours, and the packs are dealt to
/// the `Threads` threads in turn, row after row.** The block is a line of that many threads.
template <int Rows, int Cols, int Threads, int PackLen> struct TileShape {
  static constexpr int rows = Rows, cols = Cols, threads = Threads, pack_len = PackLen;
  static constexpr int packs_per_row = Cols / PackLen;
  static constexpr int packs_per_thread = Rows * packs_per_row / Threads;
  static_assert(Cols % PackLen == 0, "a row must be made of whole packs");
  static_assert(Rows * packs_per_row % Threads == 0, "each thread must get as many packs");

  /// The row of this thread's `pack`th pack.
  static __device__ __forceinline__ int row(int pack) {
    // Split so that the part that depends on `pack` is a constant.
    if constexpr (Threads % packs_per_row == 0) {
      return pack * (Threads / packs_per_row) + threadIdx.x / packs_per_row;
    } else if constexpr (packs_per_row % Threads == 0) {
      return pack * Threads / packs_per_row;
    } else {
      return (pack * Threads + threadIdx.x) / packs_per_row;
    }
  }

  /// Its first column.
  static __device__ __forceinline__ int col(int pack) {
    if constexpr (Threads % packs_per_row == 0 || packs_per_row % Threads == 0) {
      return (pack * Threads % packs_per_row + threadIdx.x % packs_per_row) * PackLen;
    } else {
      return (pack * Threads + threadIdx.x) % packs_per_row * PackLen;
    }
  }
};

/// This thread's share of a tile.
template <class T, class Shape> struct Tile {
  Pack<T, Shape::pack_len> packs[Shape::packs_per_thread];
};

/// The tile of `function(a, b, ...)` over the elements at each place of tiles of one shape.
template <class Function, class Shape, class First, class... Rest>
__device__ __forceinline__ auto map(const Function& function, const Tile<First, Shape>& first,
                                    const Tile<Rest, Shape>&... rest) {
  Tile<decltype(function(first.packs[0][0], rest.packs[0][0]...)), Shape> result;
#pragma unroll
  for (int pack = 0; pack < Shape::packs_per_thread; ++pack) {
    result.packs[pack] = map(function, first.packs[pack], rest.packs[pack]...);
  }
  return result;
}

/// Converts each element.
template <class To, class From, class Shape>
__device__ __forceinline__ Tile<To, Shape> cast(const Tile<From, Shape>& tile) {
  Tile<To, Shape> result;
#pragma unroll
  for (int i = 0; i < Shape::packs_per_thread; ++i) result.packs[i] = cast<To>(tile.packs[i]);
  return result;
}

}  // namespace tilekit
