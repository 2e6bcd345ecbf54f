// Register tiles as parts of larger ones.
#pragma once

#include "../platform/scheduling.hpp"
#include "fragments.hpp"

namespace tilekit {

/// Calls `visit(part, row, col)` for each 16 × `Cols` of this warp's share that starts within the
/// first `rows` and `cols`. A part is a tile with its corner there, which is for this warp alone to
/// map and store. The loop stays rolled, so that a large epilogue is compiled once.
template <int Cols, class T, class Shape, class Visit>
__device__ __forceinline__ void each_part(const Tile<T, Shape>& tile, int rows, int cols,
                                          const Visit& visit) {
  using Warps = typename Shape::Warps;
  using Part = Fragments<16 * Warps::down, Cols * Warps::across, Warps>;
  constexpr int across = Shape::cols / Part::cols, packs = Part::packs_per_thread;
  static_assert(across * Part::cols == Shape::cols, "`Cols` must divide each warp's columns");
  const int first = detail::uniform(Shape::warp_corner().col - Part::warp_corner().col);
#pragma unroll 1
  for (unsigned turn = 0; int(turn / across * Part::rows) < min(rows, Shape::rows); ++turn) {
    const int col = first + int(turn % across * Cols);
    if (col >= cols) continue;
    Tile<T, Part> part{};
#pragma unroll
    for (unsigned each = 0; each < Shape::packs_per_thread / packs; ++each) {
      if (each != turn) continue;
      detail::keep_branch();
#pragma unroll
      for (int i = 0; i < packs; ++i) part.packs[i] = tile.packs[each * packs + i];
    }
    visit(part, int(turn / across * Part::rows), col);
  }
}

/// This thread's share of a part of 16 columns, as a pack of its rows for each of its columns.
template <class T, class Shape>
__device__ __forceinline__ auto columns_of(const Tile<T, Shape>& part) {
  using Atom = typename Shape::Atom;
  static_assert(Shape::down == 1 && Shape::across == 1, "a warp must have 16 × 16 of it");
  Pack<Pack<T, Atom::rows>, Atom::cols> columns;
#pragma unroll
  for (int i = 0; i < Atom::len; ++i)
    columns[Atom::own(i).col][Atom::own(i).row] =
        part.packs[i / Atom::pack_len][i % Atom::pack_len];
  return columns;
}

/// A tile of more rows, with zeros in those.
template <class Shape, class T, int Rows>
__device__ __forceinline__ Tile<T, Shape> extended(
    const Tile<T, Fragments<Rows, Shape::cols, typename Shape::Warps>>& top) {
  Tile<T, Shape> tile = filled<Shape>(T(0));
#pragma unroll
  for (int i = 0; i < Shape::packs_per_thread * Rows / Shape::rows; ++i)
    tile.packs[i] = top.packs[i];
  return tile;
}

}  // namespace tilekit
