// Loads of tiles by TMA.
#pragma once

#include "../../platform/sm90/tma.hpp"
#include "../copies.hpp"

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

  template <class T, class Shape>
  __device__ __forceinline__ void operator()(SharedTile<T, Shape>& to, const Tiled<T>& from,
                                             Coord at, Streaming streaming) {
    load<1>(to, from, at, streaming);
  }

 private:
  /// Each of `Blocks` blocks fetches some of the boxes for all.
  template <int Blocks, class Shared, class T, class... Hint>
  __device__ __forceinline__ void load(Shared& to, const Tiled<T>& from, Coord at, Hint... hint) {
    static_assert(Shared::panel_bytes == box_bytes,
                  "on sm_90 a row must be a multiple of 128 bytes");
    static_assert(Shared::rows % BoxRows == 0,
                  "the rows must be a multiple of the policy's box_rows");
    constexpr unsigned down = Shared::rows / BoxRows,
                       boxes = Shared::cols / Shared::panel_cols * down;
    const unsigned start = hopper::shared_address(&to), rank = blockIdx.x % Blocks;
    at = from.in_map(at);
    // A producer has no registers for the coordinates of many boxes.
#pragma unroll(boxes / Blocks <= 4 ? 4 : 1)
    for (unsigned i = 0; i < boxes / Blocks; ++i) {
      const unsigned box = i * Blocks + rank, address = start + box * BoxRows * box_bytes;
      const Coord own =
          at.at(at.row + box % down * BoxRows, at.col + box / down * Shared::panel_cols);
      if constexpr (Blocks == 1) {
        hopper::load_tile(address, from.map(), corner(own), full, hint...);
      } else {
        hopper::load_tile(address, from.map(), corner(own), full, (1 << Blocks) - 1);
      }
    }
    bytes += boxes * BoxRows * box_bytes;
  }
};

/// One warp's loads into one stage. Scattered rows, which TMA cannot follow, take all of its lanes.
template <int BoxRows> struct WarpCopy {
  TmaCopy<BoxRows, 1> by_tma;
  /// The stage is free once this has passed that phase.
  hopper::Barrier empty;
  unsigned parity;
  bool has_scattered = false;

  template <class Shared, class T>
  __device__ __forceinline__ void operator()(Shared& to, const Tiled<T>& from, Coord at,
                                             LoadHint = {}) {
    empty.await(parity);
    if (lane_id() == 0) by_tma(to, from, at);
  }

  template <class Shared, class Find>
  __device__ __forceinline__ void operator()(Shared& to, const Scattered<Find>& from, Coord at,
                                             LoadHint = {}) {
    using Packs = ScatteredPacks<Shared, 32, typename Scattered<Find>::Element>;
    // Finding the rows takes as long as asking for them, and needs no stage.
    const auto lines = Packs::find(from, at, true);
    empty.await(parity);
    Packs::each_source(to, lines, at.col, from.cols, CopyPack{});
    has_scattered = true;
  }

  /// Waits for the stage, fills it, and arrives at its barrier.
  template <class Load, class Stage>
  __device__ __forceinline__ void fill(const Load& load, Stage& stage, int step) {
    load(*this, stage, step);
    if (has_scattered) {
      await_copies();
      Widen<32, 2> widen;
      load(widen, stage, step);
      hopper::publish_writes();
    }
    if (!has_scattered) empty.await(parity);
    __syncwarp();
    if (lane_id() == 0) by_tma.full.arrive_expecting(by_tma.bytes);
  }
};

}  // namespace tilekit::detail::sm90
