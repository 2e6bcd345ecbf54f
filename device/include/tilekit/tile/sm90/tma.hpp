// Copies of tiles by TMA.
#pragma once

#include "../../platform/sm80/ldmatrix.hpp"
#include "../../platform/sm90/tma.hpp"
#include "../copies.hpp"
#include "../global.hpp"
#include "../operands.hpp"

namespace tilekit::detail::sm90 {

/// The width of every tensor map's box, and the height of an output's: what one warp has.
inline constexpr int box_bytes = 128, store_box_rows = 16;

__device__ __forceinline__ hopper::Corner corner(Coord at) {
  return {at.outer, at.inner, at.row, at.col};
}

/// One thread's loads into one stage.
template <int BoxRows, int Cluster> struct TmaCopy {
  hopper::Barrier full;
  /// What the stage is to get, from any block.
  unsigned bytes = 0;

  template <class T, class Shape>
  __device__ __forceinline__ void operator()(SharedTile<T, Shape>& to, const Tiled<T>& from,
                                             Coord at) {
    load<1>(to, from, at);
  }

  template <class T, class Shape>
  __device__ __forceinline__ void operator()(SharedTile<T, Shape>& to, const Tiled<T>& from,
                                             Coord at, Multicast) {
    constexpr int boxes = Shape::rows / BoxRows * (Shape::cols * sizeof(T) / box_bytes);
    load<boxes % Cluster == 0 ? Cluster : 1>(to, from, at);
  }

 private:
  /// Each of `Blocks` blocks fetches some of the boxes for all.
  template <int Blocks, class Shared, class T>
  __device__ __forceinline__ void load(Shared& to, const Tiled<T>& from, Coord at) {
    static_assert(Shared::panel_bytes == box_bytes,
                  "on sm_90 a row must be a multiple of 128 bytes");
    static_assert(Shared::rows % BoxRows == 0,
                  "the rows must be a multiple of the policy's box_rows");
    constexpr unsigned down = Shared::rows / BoxRows,
                       boxes = Shared::cols / Shared::panel_cols * down;
    const unsigned start = hopper::shared_address(&to), rank = blockIdx.x % Blocks;
    at = from.in_map(at);
#pragma unroll
    for (unsigned i = 0; i < boxes / Blocks; ++i) {
      const unsigned box = i * Blocks + rank, address = start + box * BoxRows * box_bytes;
      const Coord own =
          at.at(at.row + box % down * BoxRows, at.col + box / down * Shared::panel_cols);
      if constexpr (Blocks == 1) {
        hopper::load_tile(address, from.map(), corner(own), full);
      } else {
        hopper::load_tile(address, from.map(), corner(own), full, (1 << Blocks) - 1);
      }
    }
    bytes += boxes * BoxRows * box_bytes;
  }
};

/// The epilogue's staging tiles come first in the dynamic shared memory. Each warp has two, and
/// fills one while TMA reads the other.
template <class Warps>
inline constexpr int staging_bytes = Warps::count * 2 * store_box_rows * box_bytes;

template <class T, class Shape>
__device__ __forceinline__ void store_by_tma(const TiledMut<T>& to, const Tile<T, Shape>& tile,
                                             Coord at) {
  extern __shared__ __align__(1024) char tilekit_pipeline_memory[];
  using Box = SharedTile<T, Extent<store_box_rows, box_bytes / sizeof(T)>>;
  using Atom = typename Shape::Atom;
  constexpr int per_box = Box::cols / 16, across = (Shape::across + per_box - 1) / per_box;
  Box* const boxes = reinterpret_cast<Box*>(tilekit_pipeline_memory) + 2 * Shape::Warps::index();
  const int lane = lane_id();
#pragma unroll
  for (int turn = 0; turn < Shape::down * across; ++turn) {
    const int i = turn / across, first = turn % across * per_box;
    Box& box = boxes[turn % 2];
    if (turn == 0) hopper::await_store_groups<0>();
    if (turn > 1) hopper::await_store_groups<1>();
    __syncwarp();
#pragma unroll
    for (int j = 0; j < per_box; ++j) {
      if (first + j >= Shape::across) break;
      if constexpr (sizeof(T) == 2) {
        const Place matrix = Atom::place(0, lane / 8 * 2);
        T* const row = box.at(Box::offset({matrix.row + lane % 8, matrix.col}, {0, 16 * j}));
        store_matrices(row, bit_cast<uint4>(fragment_of(tile, i, first + j)));
      } else {
#pragma unroll
        for (int p = 0; p < Atom::packs; ++p) {
          const Place place = Atom::place(lane, p * Atom::pack_len);
          store_pack(&box(place.row, 16 * j + place.col),
                     tile.packs[Shape::first_pack(i, first + j) + p]);
        }
      }
    }
    hopper::publish_writes();
    __syncwarp();
    const Place corner_of_box = Shape::fragment_corner(i, first);
    const Coord own =
        at.at(at.row + Shape::warp_corner().row + corner_of_box.row, at.col + corner_of_box.col);
    if (lane == 0) hopper::store_tile(to.map(), corner(own), hopper::shared_address(&box));
    hopper::end_store_group();
  }
}

template <class T, class Shape>
__device__ __forceinline__ void store(const TiledMut<T>& to, const Tile<T, Shape>& tile, Coord at) {
  constexpr int pack_len = max_pack_bytes / sizeof(T);
  // TMA writes whole boxes, and whole packs even past the end of a row.
  const bool ends_evenly = Shape::cols * sizeof(T) % box_bytes == 0
                               ? to.cols() % pack_len == 0 || at.col <= to.cols() - Shape::cols
                               : to.cols() % pack_len == 0 && at.col >= to.cols() - Shape::cols;
  if (to.has_map() && ends_evenly && at.col % pack_len == 0 && at.row >= 0 && at.col >= 0) {
    return store_by_tma(to, tile, at);
  }
  store_from_registers(to, tile, at);
}

}  // namespace tilekit::detail::sm90
