// The grouped scheduler's table: rows in groups of any sizes, which only the device knows, cut into
// rows of tiles.
#pragma once

#include "../tilekit.hpp"

namespace tilekit {

/// A row of tiles. It has the bytes of Rust's `[i32; 4]`.
struct GroupTile {
  /// Rows past the last group have its number plus one.
  int group, row, rows;
  /// The entries that are in use.
  int count;

  static __device__ __forceinline__ GroupTile of(const Array<int, 4>& words) {
    return {words[0], words[1], words[2], words[3]};
  }
};

namespace detail {

/// One block makes the table. A negative size counts as 0, and groups end where the rows do.
struct PlanGroups {
  template <class Args> __device__ void operator()(const Args& args) const {
    // A first round counts the entries.
    const int count = walk(args, [](int, int, int, int) {});
    walk(args, [&](int group, int first_tile, int first_row, int rows) {
      for (int i = 0; i * args.tile_rows < rows; ++i) {
        const int above = i * args.tile_rows;
        args.table[first_tile + i] = {
            {group, first_row + above, min(rows - above, args.tile_rows), count}};
      }
    });
  }

 private:
  /// Calls `visit(group, first_tile, first_row, rows)` in one thread for each, and counts the
  /// tiles.
  template <class Args, class Visit>
  static __device__ __forceinline__ int walk(const Args& args, const Visit& visit) {
    const int groups = args.sizes.size();
    int64_t rows_before = 0;
    int tiles_before = 0;
    for (int first = 0; first <= groups; first += blockDim.x) {
      const int group = first + threadIdx.x;
      const int64_t size = group < groups ? max(args.sizes[group], 0) : args.rows;
      const auto ends = block_scan(size, Sum{});
      const int64_t all = args.rows, start = min(rows_before + ends.exclusive, all);
      const int rows = min(start + size, all) - start;
      const auto tiles = block_scan((rows + args.tile_rows - 1) / args.tile_rows, Sum{});
      visit(group, tiles_before + tiles.exclusive, int(start), rows);
      rows_before = min(rows_before + ends.total, all), tiles_before += tiles.total;
    }
    return tiles_before;
  }
};

}  // namespace detail
}  // namespace tilekit
