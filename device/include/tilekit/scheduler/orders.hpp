// Tile schedulers: which tiles of the output a block takes, and in which order.
#pragma once

#include "../gemm/order.hpp"

namespace tilekit {

using gemm::TileIndex;

/// How many tiles each matrix of the output has. Those of a cluster count as one.
struct TileCounts {
  unsigned down, across;
};

// A scheduler deals out units of `tiles_per_unit` tiles. `tile(counts, unit, turn)` names one of
// them, or a row from `counts.down` on for none. A matrix has `⌈down / tiles_per_unit⌉ × across`
// units.

/// Goes down bands of about `Band` tiles, so that the tiles that run at one time lie close to a
/// square and find their operands in the cache.
template <unsigned Band> struct SwizzledOrder {
  static constexpr int tiles_per_unit = 1;

  static __device__ __forceinline__ TileIndex tile(TileCounts counts, unsigned unit, int) {
    const unsigned bands = (counts.down + Band - 1) / Band;
    return gemm::TileOrder{counts.down, counts.across, (counts.down + bands - 1) / bands}[unit];
  }
};

/// Pairs the last row of tiles with the first, and so on inward. Under a causal mask all pairs take
/// as long, and those of one matrix run together.
struct PairedOrder {
  static constexpr int tiles_per_unit = 2;

  static __device__ __forceinline__ TileIndex tile(TileCounts counts, unsigned unit, int turn) {
    const unsigned pairs = (counts.down + 1) / 2, column = unit / pairs;
    const unsigned near = unit - column * pairs, far = counts.down - 1 - near;
    const unsigned row = turn == 0 ? far : near == far ? counts.down : near;
    return {row, column % counts.across, column / counts.across};
  }
};

}  // namespace tilekit
