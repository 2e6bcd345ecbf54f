// The register layout of products: one map from (warp, lane, register) to (row, column), from
// which masks, reductions, operands and stores all follow.
#pragma once

#include "../platform/registers.hpp"
#include "target.hpp"
#include "tile.hpp"

namespace tilekit {
namespace detail {

/// A lane's share of 16 × 16 results. AMD's instructions get their operands swapped, so that a lane
/// holds a piece of one row, as it does of the next product's A.
template <class TargetLayout> struct Atom {
  /// Plain arithmetic borrows the layout of its wave's width.
  using Layout = conditional_t<TargetLayout::depth != 1, TargetLayout,
                               conditional_t<wave_size == 64, layouts::Mfma, layouts::MmaSync>>;
  static constexpr bool is_swapped = !is_same<Layout, layouts::MmaSync>;
  static constexpr int len = Layout::sum_len, rows = is_swapped ? 1 : 2, cols = len / rows;
  static constexpr int pack_len = !is_swapped ? 2 : is_same<Layout, layouts::WmmaGfx11> ? 1 : 4;
  static constexpr int packs = len / pack_len;

  static __device__ __forceinline__ Place place(int lane, int i) {
    const Place place = Layout::sum(lane, i);
    return is_swapped ? Place{place.col, place.row} : place;
  }

  /// Among the lane's own `rows` and `cols`.
  static __device__ __forceinline__ Place own(int i) {
    return is_swapped ? Place{0, i} : Place{Layout::sum_row(i), i % 2 + i / 4 * 2};
  }

  /// The reverse of `own`.
  static __device__ __forceinline__ int index(int row, int col) {
    return is_swapped ? col : col % 2 + row * 2 + col / 2 * 4;
  }

  /// Whether two lanes that differ in this bit hold the same rows. Else they hold the same columns.
  static __device__ __forceinline__ bool shares_rows(int bit) { return place(bit, 0).row == 0; }
};

}  // namespace detail

// Tile maths lies here too, where only a tile's type leads to it, so it hides no `exp` or `max`.
namespace fragments {

/// The shape of a `Tile` of `Rows` × `Cols` in fragments of 16 × 16. The rows of fragments are
/// dealt to the rows of warps in turn, and each column of warps has one stretch of the columns.
template <int Rows, int Cols, class OnWarps> struct Fragments {
  using Warps = OnWarps;
  using Atom = detail::Atom<typename Warps::Target::Layout>;
  static constexpr int rows = Rows, cols = Cols, threads = Warps::threads;
  /// A warp's fragments.
  static constexpr int down = Rows / 16 / Warps::down, across = Cols / 16 / Warps::across;
  static constexpr int pack_len = Atom::pack_len, packs_per_thread = down * across * Atom::packs;
  static_assert(down > 0 && down * 16 * Warps::down == Rows,
                "the rows must be a multiple of 16 for each row of warps");
  static_assert(across > 0 && across * 16 * Warps::across == Cols,
                "the columns must be a multiple of 16 for each column of warps");
  static_assert(Warps::across == 1 || (across & (across - 1)) == 0,
                "with several columns of warps, each must get a power of two of columns");

  /// The corner of this warp's first fragment, and from there that of another.
  static __device__ __forceinline__ Place warp_corner() {
    return {16 * Warps::row(), 16 * across * Warps::col()};
  }
  static __device__ __forceinline__ Place fragment_corner(int i, int j) {
    return {16 * Warps::down * i, 16 * j};
  }

  /// The pack with which a fragment starts.
  static __device__ __forceinline__ int first_pack(int i, int j) {
    return (i * across + j) * Atom::packs;
  }

  /// This thread's first element, and from there the first of a pack, which is a constant.
  static __device__ __forceinline__ Place first() {
    const Place corner = warp_corner(), place = Atom::place(lane_id(), 0);
    return {corner.row + place.row, corner.col + place.col};
  }
  static __device__ __forceinline__ Place offset(int pack) {
    const int fragment = pack / Atom::packs;
    const Place corner = fragment_corner(fragment / across, fragment % across);
    const Place place = Atom::place(0, pack % Atom::packs * pack_len);
    return {corner.row + place.row, corner.col + place.col};
  }

  static __device__ __forceinline__ int row(int pack) { return first().row + offset(pack).row; }
  static __device__ __forceinline__ int col(int pack) { return first().col + offset(pack).col; }

  /// Where a pack starts among the rows and the columns that this thread holds.
  static __device__ __forceinline__ Place own(int pack) {
    const int fragment = pack / Atom::packs;
    const Place place = Atom::own(pack % Atom::packs * pack_len);
    return {fragment / across * Atom::rows + place.row, fragment % across * Atom::cols + place.col};
  }
};

/// The shape of a value for each row. Every thread that holds a piece of the row has it.
template <int Rows, class OnWarps> struct EachRow {
  using Warps = OnWarps;
  using Whole = Fragments<Rows, 16 * Warps::across, Warps>;
  using Atom = typename Whole::Atom;
  static constexpr int len = Rows, pack_len = 1, packs_per_thread = Whole::down * Atom::rows;

  /// The row of this thread's `i`th value, and how far that lies past its first, a constant.
  static __device__ __forceinline__ int index(int i) { return Whole::first().row + offset(i); }
  static __device__ __forceinline__ int offset(int i) {
    return Whole::fragment_corner(i / Atom::rows, 0).row +
           Atom::place(0, Atom::index(i % Atom::rows, 0)).row;
  }

  /// True in one of the threads that hold the same rows.
  static __device__ __forceinline__ bool leads() { return Whole::first().col == 0; }

  /// The rows that a warp holds, and in rising order the `i`th of this warp's. All its lanes
  /// call it.
  static constexpr int per_warp = 16 * Whole::down;
  static __device__ __forceinline__ int of_warp(int i) {
    const int first = detail::uniform(Whole::warp_corner().row);
    return first + Whole::fragment_corner(i / 16, 0).row + i % 16;
  }
};

/// The same for each column.
template <int Cols, class OnWarps> struct EachColumn {
  using Warps = OnWarps;
  using Whole = Fragments<16 * Warps::down, Cols, Warps>;
  using Atom = typename Whole::Atom;
  static constexpr int len = Cols, pack_len = 1, packs_per_thread = Whole::across * Atom::cols;

  static __device__ __forceinline__ int index(int i) { return Whole::first().col + offset(i); }
  static __device__ __forceinline__ int offset(int i) {
    return Whole::fragment_corner(0, i / Atom::cols).col +
           Atom::place(0, Atom::index(0, i % Atom::cols)).col;
  }

  static __device__ __forceinline__ bool leads() { return Whole::first().row == 0; }
};

}  // namespace fragments

using fragments::EachColumn;
using fragments::EachRow;
using fragments::Fragments;

/// The tile that has `value` everywhere.
template <class Shape, class T> __device__ __forceinline__ Tile<T, Shape> filled(T value) {
  Tile<T, Shape> tile;
#pragma unroll
  for (int pack = 0; pack < Shape::packs_per_thread; ++pack) {
#pragma unroll
    for (int i = 0; i < Shape::pack_len; ++i) tile.packs[pack][i] = value;
  }
  return tile;
}

/// The vector of each row's or each column's index, counted from `first`.
template <class Shape> __device__ __forceinline__ Tile<int, Shape> indices(int first) {
  const int own = detail::afresh(first) + Shape::index(0);
  Tile<int, Shape> vector;
#pragma unroll
  for (int i = 0; i < Shape::packs_per_thread; ++i) {
    vector.packs[i][0] = own + Shape::offset(i);
  }
  return vector;
}

}  // namespace tilekit
