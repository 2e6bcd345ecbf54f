// A block's share of attention's gradients: a tile of one side's rows, queries or keys, and the
// steps of the other side's that they meet.
#pragma once

#include <tilekit/attention.hpp>
#include <tilekit/pipeline.hpp>
#include <tilekit/primitives.hpp>

namespace attention_gradients {

using namespace tilekit;
using namespace primitives;

/// An entry's rows on one side: `stored` of them from `first`, of which `count` are not masked.
struct Rows {
  int batch, first, stored, count;

  /// Of a ragged side, the entries -1 and `entries` are the rows before and after all others.
  static __device__ __forceinline__ int start(const GradientSide& side, int entry) {
    if (entry < 0) return 0;
    return unsigned(entry) < side.offsets->size() ? min((*side.offsets)[entry], side.len)
                                                  : side.len;
  }

  static __device__ __forceinline__ Rows of(const GradientSide& side, int entry, bool is_real) {
    Rows rows{entry, 0, int(side.len)};
    if (side.offsets) rows = {0, start(side, entry), start(side, entry + 1) - start(side, entry)};
    rows.count = is_real ? rows.stored : 0;
    if (is_real && side.lens) rows.count = min((*side.lens)[entry], unsigned(rows.stored));
    return rows;
  }
};

template <int TileRows, int StepRows, bool OfKeys> struct Task {
  /// The corner of the tile, and the start of the other side's entry in its first head.
  Coord own, other;
  /// The tile's rows that are its entry's, and those of them that are not masked.
  int stored, count;
  /// Row `i` of the tile meets the rows from `i + low` up to `i + high` of the other side's entry.
  int low, high;
  /// The steps go backward from `end`, so no row past the entry's last is read.
  int end, steps;
  /// Which gradient it makes, if a block makes only one.
  int output;
  /// Whether the forward pass gave the entry keys that are an earlier one's here.
  bool has_lost_keys;

  template <class Args> static __device__ __forceinline__ Task of(const Args& args, Work work) {
    int entry = work.outer, head = work.inner, row = work.row;
    if (args.own.offsets) {
      // An entry's tiles start at this number, which leaves room for those of the one before.
      const auto first_tile = [&](int it) { return Rows::start(args.own, it) / TileRows + it + 1; };
      head = work.outer, entry = -1;
#pragma unroll 1
      for (int after = args.entries + 1; after - entry > 1;) {
        const int middle = (entry + after) / 2;
        const bool is_past = first_tile(middle) > work.inner;
        entry = is_past ? entry : middle, after = is_past ? middle : after;
      }
      row = (work.inner - first_tile(entry)) * TileRows;
    } else if (OfKeys) {
      // The scheduler starts with the last tiles, and under a causal mask the first are longest.
      row = (args.own.len - 1) / TileRows * TileRows - row;
    }
    const bool is_real = unsigned(entry) < args.entries;
    const Rows mine = Rows::of(args.own, entry, is_real),
               others = Rows::of(args.other, entry, is_real);
    const int diagonal = row + (args.ends_align ? others.count - mine.count : 0);
    const int count = min(mine.count - row, TileRows);
    const int low = diagonal - args.behind, high = diagonal + args.ahead + 1;
    const int end = min(others.count, count - 1 + high), met = count > 0 ? end - max(low, 0) : 0;
    const Divisor group = Divisor::of(args.group);
    const int steps = (max(met, 0) + StepRows - 1) / StepRows * (OfKeys ? group.value : 1);
    const int other_head = OfKeys ? head * group.value : head / group;
    bool has_lost_keys = false;
    if (!OfKeys && is_real && args.key_offsets) {
      const unsigned given = (*args.key_offsets)[entry];
      has_lost_keys = given < min((*args.key_offsets)[entry + 1], unsigned(others.first));
    }
    const auto kept = [](int value) { return in_each_lane(value); };
    return {{kept(mine.batch), kept(head), kept(mine.first + row), 0},
            {kept(others.batch), kept(other_head), kept(others.first), 0},
            kept(min(mine.stored - row, TileRows)),
            kept(count),
            kept(low),
            kept(high),
            kept(end),
            steps,
            work.col,
            has_lost_keys};
  }

  /// A step's head, and as `row` its first within the entry, which may be negative. The heads that
  /// share a tile of keys take turns.
  template <class Args> __device__ __forceinline__ Coord step(const Args& args, int index) const {
    const Divisor group = Divisor::of(args.group);
    const int back = OfKeys ? index / group : index, head = OfKeys ? index % group : 0;
    return {other.outer, other.inner + head, end - (back + 1) * StepRows, 0};
  }

  __device__ __forceinline__ bool needs_mask(int first) const {
    return first < max(0, count - 1 + low) || first + StepRows > high;
  }
};

}  // namespace attention_gradients
