// The tile scheduler: in which order blocks take the tiles of an output.
#pragma once

#include "../platform/platform.hpp"

namespace tilekit::gemm {

/// In tiles. A layer is whatever the caller has several of: matrices, or splits of k.
struct TileIndex {
  unsigned row, col, layer;
};

/// The order of `TileOrder`, by divisors of any type. `layer` and `band_tiles` count tiles, and
/// `band` and `last_band` their rows.
template <class Divisor>
__device__ __forceinline__ TileIndex swizzled_tile(unsigned index, unsigned down, unsigned across,
                                                   Divisor layer, Divisor band_tiles, Divisor band,
                                                   Divisor last_band) {
  const unsigned in_layer = index % layer, in_band = in_layer % band_tiles;
  const unsigned number = in_layer / band_tiles, top = number * unsigned(band);
  const Divisor height = top + unsigned(band) < down ? band : last_band;
  const unsigned col = in_band / height;
  return {top + in_band % height, number % 2 ? across - 1 - col : col, index / layer};
}

/// Goes down a band of rows and then across, and comes back along the next band. The tiles that
/// run at one time then lie close to a square, and find most of their operands in the cache.
struct TileOrder {
  unsigned down, across, band;

  /// The tile that is taken `index`th.
  __device__ __forceinline__ TileIndex operator[](unsigned index) const {
    return swizzled_tile(index, down, across, down * across, band * across, band,
                         (down - 1) % band + 1);
  }
};

}  // namespace tilekit::gemm
