// A block's share of the work: its piece, its steps of keys, and their copies.
#pragma once

#include "head.hpp"

namespace tilekit::skeletons::attention {

/// From the plan's table if there is one. Else each entry is cut alike, into tiles of `tile_rows`.
template <class Args>
__device__ __forceinline__ Piece piece_of(const Args& args, Work work, unsigned tile_rows) {
  if (args.serving.pieces) return bit_cast<Piece>((*args.serving.pieces)[work.outer]);
  const auto& problem = args.problem;
  const EntryKeys keys(problem.keys, problem.key_lens, args.serving.key_offsets, work.outer);
  const int tile = work.outer * args.serving.tiles_each + work.row / tile_rows;
  return {work.outer, 0,          int(problem.queries), keys.first,        keys.count,
          work.row,   work.split, work.splits,          tile * work.splits};
}

/// A tile's steps of `Keys` keys. They go backward from the last key that a row sees, so no key
/// past it is ever read, and the last may start before the first that one sees.
template <int Rows, int Keys> struct Steps {
  int count, first_key;
  /// No row sees a key below `start`. Every row sees all of a step that starts from `common`, and
  /// less than `unmasked` further on.
  int start, common;
  unsigned unmasked;

  template <class Head> __device__ __forceinline__ Steps(const Head& head, Work work) {
    KeyRange low, high;
    if constexpr (Head::has_seen) {
      low = {0x7fffffff, 0x7fffffff}, high = {0, 0};
      const int end = min(work.row + Rows, int(head.rows()));
#pragma unroll 1
      for (int row = work.row + lane_id(); row < end; row += wave_size) {
        const KeyRange own = head.seen_in(row);
        low.end = min(low.end, own.end), high.first = max(high.first, own.first);
        if (own.first < own.end)
          low.first = min(low.first, own.first), high.end = max(high.end, own.end);
      }
      high = {uniform(wave_reduce(high.first, Max{})), uniform(wave_reduce(high.end, Max{}))};
      low = {uniform(min(wave_reduce(low.first, Min{}), high.end)),
             uniform(wave_reduce(low.end, Min{}))};
    } else {
      const auto query = [&](unsigned row) { return Head::serves ? row / head.fan() : row; };
      high = head.seen_by(min(query(work.row + Rows - 1) + 1, head.queries()) - 1);
      low = head.seen_by(head.is_stacked() ? 0 : query(work.row));
    }
    start = low.first, common = high.first;
    unmasked = max(low.end - common - Keys + 1, 0);
    const auto share = work.share(unsigned(high.end - start + Keys - 1) / Keys);
    first_key = high.end - int(share.first + 1) * Keys, count = share.count;
    if constexpr (Head::serves) {
      start = in_each_lane(start), first_key = in_each_lane(first_key);
      common = in_each_lane(common), unmasked = in_each_lane(unmasked);
    }
  }

  __device__ __forceinline__ int key(int step) const { return first_key - step * Keys; }

  __device__ __forceinline__ bool needs_mask(int key) const {
    return unsigned(key - common) >= unmasked;
  }
};

/// What a tile's loads and its loop both need.
template <class Args, class Functor, int Rows, int Keys> struct Task {
  Work work;
  Head<Args, Functor> head;
  Steps<Rows, Keys> steps;
  int slot = 0;

  static __device__ __forceinline__ Task of(const Args& args, Work work) {
    using Own = Head<Args, Functor>;
    if constexpr (Own::serves) {
      const Piece piece = piece_of(args, work, Rows);
      Own head(args, piece, work.inner);
      work = {{head.batch(), work.inner, piece.row, 0}, piece.split, piece.splits};
      const Steps<Rows, Keys> steps(head, work);
      head.keys = in_each_lane(head.keys), head.reach = in_each_lane(head.reach);
      return {work, head, steps, in_each_lane(piece.slot)};
    } else {
      const Own head(args, work.outer, work.inner);
      return {work, head, {head, work}};
    }
  }

  /// Copies a step of `k` or `v` from the column `col`, by its rows' addresses.
  template <bool OfValues, class Copy, class Tile>
  __device__ __forceinline__ void copy_keys(Copy& copy, Tile& tile, int step, int col = 0) const {
    const auto head = this->head.again();
    const auto from = [&](const auto& operand) __attribute__((always_inline)) {
      const auto lines = head.key_lines(operand);
      const auto find = [&](int key) __attribute__((always_inline)) {
        // With no branch, the loads of several rows' pages overlap.
        return lines(max(key, steps.start), key >= steps.start).data;
      };
      copy(tile, scattered(find, head.of(operand, 0, 0).cols), Coord{0, 0, steps.key(step), col});
    };
    const auto& args = head.args;
    if (args.serving.codes) {
      from((*args.serving.codes)[OfValues]);
      // Else clang 15 merges the branches' last stores, and keeps what they write on the stack.
      afresh(0);
    } else {
      from(OfValues ? args.v : args.k);
    }
  }
};

}  // namespace tilekit::skeletons::attention
