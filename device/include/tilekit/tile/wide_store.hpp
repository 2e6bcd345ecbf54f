// Stores of 16 bytes a lane from mma.sync's layout, in which a lane has only pairs of neighbours.
#pragma once

#include "../platform/select.hpp"
#include "../warp/collectives.hpp"
#include "fragments.hpp"

namespace tilekit::detail {

/// The four lanes of a row each have 8 neighbours of every two fragments.
template <class Narrow> struct Widened {
  static constexpr int rows = Narrow::rows, cols = Narrow::cols, pack_len = 8;
  static constexpr int packs_per_thread = Narrow::packs_per_thread / 4;

  /// The first of the four packs that it is made of, which are two apart.
  static __device__ __forceinline__ int source(int pack) { return pack / 2 * 8 + pack % 2; }

  static __device__ __forceinline__ int row(int pack) { return Narrow::row(source(pack)); }
  static __device__ __forceinline__ int col(int pack) {
    return Narrow::warp_corner().col + 4 * Narrow::Atom::place(lane_id(), 0).col +
           Narrow::offset(source(pack)).col;
  }
};

template <class T, class Shape>
inline constexpr bool widens = sizeof(T) == 2 && !Shape::Atom::is_swapped && Shape::across % 2 == 0;

/// A transpose of 4 × 4 words among four lanes.
template <class T, class Shape>
__device__ __forceinline__ auto widened(const Tile<T, Shape>& tile) {
  Tile<T, Widened<Shape>> wide;
#pragma unroll
  for (int pack = 0; pack < Widened<Shape>::packs_per_thread; ++pack) {
    Pack<uint32_t, 4> words;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      words[i] = bit_cast<uint32_t>(tile.packs[Widened<Shape>::source(pack) + 2 * i]);
    }
#pragma unroll
    for (int swap = 0; swap < 4; ++swap) {
      const int bit = 1 + swap / 2, low = swap % 2 * (3 - bit), high = low + bit;
      const bool is_upper = lane_id() & bit;
      const uint32_t taken = shuffle_xor(select_word(is_upper, words[low], words[high]), bit);
      words[low] = select_word(is_upper, taken, words[low]);
      words[high] = select_word(is_upper, words[high], taken);
    }
    wide.packs[pack] = bit_cast<Pack<T, 8>>(words);
  }
  return wide;
}

}  // namespace tilekit::detail
