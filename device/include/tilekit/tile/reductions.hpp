// Reductions of a register tile along its rows or its columns.
#pragma once

#include "../warp/collectives.hpp"
#include "fragments.hpp"

namespace tilekit::fragments {

/// What each thread has of each row, combined: the first half of `row_reduce`. A loop that only
/// adds such parts up need `combine` them just once, after it.
template <class T, int Rows, int Cols, class Warps, class Op>
__device__ __forceinline__ auto row_parts(const Tile<T, Fragments<Rows, Cols, Warps>>& tile,
                                          const Op& op) {
  using Shape = Fragments<Rows, Cols, Warps>;
  Tile<T, EachRow<Rows, Warps>> parts;
#pragma unroll
  for (int pack = 0; pack < Shape::packs_per_thread; ++pack) {
    const Place own = Shape::own(pack);
    T& part = parts.packs[own.row][0];
    part = own.col == 0 ? fold(tile.packs[pack], op) : op(part, fold(tile.packs[pack], op));
  }
  return parts;
}

/// The same for each column.
template <class T, int Rows, int Cols, class Warps, class Op>
__device__ __forceinline__ auto column_parts(const Tile<T, Fragments<Rows, Cols, Warps>>& tile,
                                             const Op& op) {
  using Shape = Fragments<Rows, Cols, Warps>;
  Tile<T, EachColumn<Cols, Warps>> parts;
#pragma unroll
  for (int pack = 0; pack < Shape::packs_per_thread; ++pack) {
    const Place own = Shape::own(pack);
#pragma unroll
    for (int i = 0; i < Shape::pack_len; ++i) {
      T& part = parts.packs[own.col + i][0];
      part = own.row == 0 ? tile.packs[pack][i] : op(part, tile.packs[pack][i]);
    }
  }
  return parts;
}

/// Joins the parts of all threads that hold the same row or column. If those are in several warps,
/// it takes two barriers and static shared memory.
template <class T, class Shape, class Op>
__device__ __forceinline__ Tile<T, Shape> combine(Tile<T, Shape> parts, const Op& op) {
  using Warps = typename Shape::Warps;
  constexpr bool of_rows = detail::is_same<Shape, EachRow<Shape::len, Warps>>;
  constexpr int warps = of_rows ? Warps::across : Warps::down;
  int sharing_lanes = 0;
#pragma unroll
  for (int bit = 1; bit < wave_size; bit *= 2) {
    if (Shape::Atom::shares_rows(bit) != of_rows) continue;
    sharing_lanes |= bit;
#pragma unroll
    for (int i = 0; i < Shape::packs_per_thread; ++i) {
      parts.packs[i][0] = op(parts.packs[i][0], shuffle_xor(parts.packs[i][0], bit));
    }
  }
  if constexpr (warps > 1) {
    __shared__ T of_warp[warps][Shape::len];
    T* const own = of_warp[of_rows ? Warps::col() : Warps::row()];
#pragma unroll
    for (int i = 0; i < Shape::packs_per_thread; ++i) {
      if ((lane_id() & sharing_lanes) == 0) own[Shape::index(i)] = parts.packs[i][0];
    }
    Warps::sync();
#pragma unroll
    for (int i = 0; i < Shape::packs_per_thread; ++i) {
      T& whole = parts.packs[i][0] = of_warp[0][Shape::index(i)];
#pragma unroll
      for (int warp = 1; warp < warps; ++warp) whole = op(whole, of_warp[warp][Shape::index(i)]);
    }
    Warps::sync();
  }
  return parts;
}

/// Whether any element that this warp holds is not 0. It lets a warp skip work that few rows need.
template <class Shape> __device__ __forceinline__ bool any_in_warp(const Tile<int, Shape>& tile) {
  int any = 0;
#pragma unroll
  for (int i = 0; i < Shape::packs_per_thread * Shape::pack_len; ++i) {
    any |= tile.packs[i / Shape::pack_len][i % Shape::pack_len];
  }
  return __any_sync(detail::whole_wave, any);
}

/// Each row's elements combined by an operator that is commutative.
template <class T, class Shape, class Op>
__device__ __forceinline__ auto row_reduce(const Tile<T, Shape>& tile, const Op& op) {
  return combine(row_parts(tile, op), op);
}

template <class T, class Shape, class Op>
__device__ __forceinline__ auto column_reduce(const Tile<T, Shape>& tile, const Op& op) {
  return combine(column_parts(tile, op), op);
}

template <class T, class Shape>
__device__ __forceinline__ auto row_max(const Tile<T, Shape>& tile) {
  return row_reduce(tile, Max{});
}

template <class T, class Shape>
__device__ __forceinline__ auto row_sum(const Tile<T, Shape>& tile) {
  return row_reduce(tile, Sum{});
}

}  // namespace tilekit::fragments
