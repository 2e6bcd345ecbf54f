// The plan of a batch whose lengths are on the device. One block cuts the entries into pieces, in a
// table for the kernel of tiles and one for that of decoding.
#pragma once

#include "lengths.hpp"

namespace tilekit::skeletons::attention {

struct Plan {
  template <class Args> __device__ void operator()(const Args& given) const {
    uint64_t steps = 0;
    each_entry(given,
               [&](const Entry& entry) { steps += uint64_t(entry.few_tiles) * entry.steps; });
    steps = block_reduce(steps, Sum{});
    // Short pieces even out the blocks' ends, but each leaves a partial result.
    const auto each_of = [&](unsigned pieces) { return (steps + pieces - 1) / pieces; };
    const uint64_t least =
        max(min(each_of(given.one_round), uint64_t(given.worthwhile)), uint64_t(2));
    const int longest = int(min(max(each_of(given.all_rounds), least), uint64_t(1) << 30));

    Counts before{};
    each_entry(given, [&](const Entry& entry) {
      const Args& args = reloaded(given);
      const int splits = max(min((entry.steps + longest - 1) / longest, args.most_splits), 1);
      const int few = entry.few_tiles * splits;
      const auto scanned = block_scan(Counts{entry.tiles, few, splits > 1 ? few : 0}, Add{}, {});
      const Counts own = Add{}(before, scanned.exclusive);
      before = Add{}(before, scanned.total);
      Piece piece = entry.whole;
      // Under a causal mask the last rows take longest, and so go first.
      for (int i = 0; i < entry.tiles; ++i) {
        piece.row = (entry.tiles - 1 - i) * args.tile_rows;
        args.tiles[own.tiles + i] = bit_cast<PieceWords>(piece);
      }
      piece.splits = splits;
      for (int tile = 0, i = 0; tile < entry.few_tiles; ++tile) {
        piece.row = tile * args.few_rows, piece.slot = own.slots + i;
        for (piece.split = 0; piece.split < splits; ++piece.split, ++i)
          args.few[own.few + i] = bit_cast<PieceWords>(piece);
      }
    });
    const Args& args = reloaded(given);
    leave_empty(args.tiles, before.tiles), leave_empty(args.few, before.few);
  }

 private:
  /// It has tiles for one of the two kernels.
  struct Entry {
    Piece whole;
    int tiles, few_tiles, steps;
  };

  struct Counts {
    int tiles, few, slots;
  };
  struct Add {
    __device__ __forceinline__ Counts operator()(Counts a, Counts b) const {
      return {a.tiles + b.tiles, a.few + b.few, a.slots + b.slots};
    }
  };

  static __device__ __forceinline__ Piece nothing() { return {-1, 0, 0, 0, 0, 0, 0, 1, 0}; }

  static __device__ __forceinline__ void leave_empty(const SliceMut<PieceWords>& table, int used) {
    for (size_t i = used + threadIdx.x; i < table.size(); i += blockDim.x)
      table[i] = bit_cast<PieceWords>(nothing());
  }

  /// All threads visit equally often. In a ragged batch the rows before the first offset and those
  /// after the last are two more entries, and no offset counts as less than one before it.
  template <class Args, class Visit>
  static __device__ __forceinline__ void each_entry(const Args& given, const Visit& visit) {
    const int entries = given.entries, extra = given.query_offsets ? 1 : 0;
    unsigned reached = 0;
#pragma unroll 1
    for (int first = -extra; first < entries + extra; first += blockDim.x) {
      const Args& args = reloaded(given);
      const int index = first + threadIdx.x;
      Piece whole = nothing();
      if (index >= 0 && index < entries) {
        const EntryKeys keys(args.keys, args.key_lens, args.key_offsets, index);
        whole.entry = index, whole.queries = args.queries;
        whole.first_key = keys.first, whole.keys = keys.count;
      }
      if (args.query_offsets) {
        const unsigned end = index < entries ? (*args.query_offsets)[index + 1] : args.queries;
        const auto ends = block_scan(min(end, args.queries), Max{});
        whole.first_query = max(reached, ends.exclusive);
        whole.queries = max(reached, ends.inclusive) - whole.first_query;
        reached = max(reached, ends.total);
      }
      const unsigned queries = whole.queries, seen = min(unsigned(whole.keys), args.span + queries);
      const bool is_few = queries <= args.few_queries;
      visit(Entry{whole, is_few ? 0 : int((queries + args.tile_rows - 1) / args.tile_rows),
                  is_few ? int((queries * args.fan + args.few_rows - 1) / args.few_rows) : 0,
                  int((seen + args.few_keys - 1) / args.few_keys)});
    }
  }
};

}  // namespace tilekit::skeletons::attention
