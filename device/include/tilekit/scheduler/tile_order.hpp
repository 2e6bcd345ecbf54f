// The tile scheduler: in which order blocks take the tiles of an output.
#pragma once

#include "../platform/platform.hpp"

namespace tilekit::gemm {

/// In tiles. A layer is whatever the caller has several of: matrices, or splits of k.
struct TileIndex {
  unsigned row, col, layer;
};

/// Goes down a band of rows and then across, and comes back along the next band. The tiles that
/// run at one time then lie close to a square, and find most of their operands in the cache.
struct TileOrder {
  unsigned down, across, band;

  /// The tile that is taken `index`th.
  __device__ __forceinline__ TileIndex operator[](unsigned index) const {
    const unsigned layer = index / (down * across), in_layer = index - layer * down * across;
    const unsigned number = in_layer / (band * across), in_band = in_layer - number * band * across;
    const unsigned height = min(band, down - number * band), col = in_band / height;
    return {number * band + in_band - col * height, number % 2 ? across - 1 - col : col, layer};
  }
};

}  // namespace tilekit::gemm
