// The lengths of a batch's entries, which only the device knows.
#pragma once

#include "../primitives.hpp"

namespace tilekit::skeletons::attention {

using namespace primitives;

/// Where an entry's keys start among the `most` that there are, and how many it has.
struct EntryKeys {
  int first, count;

  __device__ __forceinline__ EntryKeys(unsigned most, const Optional<Slice<uint32_t>>& lens,
                                       const Optional<Slice<uint32_t>>& offsets, int entry) {
    const unsigned start = offsets ? min((*offsets)[entry], most) : 0;
    const unsigned all = offsets ? max(min((*offsets)[entry + 1], most), start) - start : most;
    first = start, count = lens ? min((*lens)[entry], all) : all;
  }
};

/// What a block takes, for each head: a tile of an entry's rows, and a split of its keys.
struct Piece {
  /// An entry of -1 has no keys, and stands for rows that belong to none.
  int entry, first_query, queries, first_key, keys;
  int row, split, splits;
  /// Where the partial results of its first split go.
  int slot;
};

/// A piece as Rust holds it.
using PieceWords = Array<int, PIECE_WORDS>;

}  // namespace tilekit::skeletons::attention
