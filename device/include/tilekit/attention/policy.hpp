// Attention's shape on each target, for tiles of `Rows` queries and heads of up to `Width`.
#pragma once

#include "head.hpp"

namespace tilekit::skeletons::attention {

template <class T, int Width, int Rows, bool Serves, class Target> struct TilePolicy : BasePolicy {
  static constexpr int m = Rows, n = Width, row_bytes = Width * sizeof(T);
  static constexpr bool is_built = row_bytes <= 512 && (sizeof(T) == 2 || !Target::is_sm90) &&
                                   (value_width<Width> <= 128 || !lacks_registers<Target>);
  static constexpr bool scatters = Serves;
  /// More warpgroups have fewer registers each, and so take fewer keys in a step. So do wide heads.
  static constexpr int k = Target::pick(Width > 128 ? 192 - Width / 2 : 192 - Rows / 2,
                                        row_bytes* Rows > 32 << 10          ? 16
                                        : row_bytes > 128 || sizeof(T) == 4 ? 32
                                                                            : 64,
                                        row_bytes > 256 ? 16 : 32);
  /// The columns of a shared tile.
  template <int Cols> static constexpr int pitch = Target::is_sm90 && Cols < 64 ? 64 : Cols;
  static constexpr int stages = Target::is_sm90 && Width <= 64 ? 4 : 2;
  /// Scattered rows take longer to come, and this is the width that has room to spare.
  static constexpr int value_stages = stages + (Target::is_sm90 && Serves && Width == 128);
  static constexpr int box_rows = Rows % k == 0 ? k : 32;
  static constexpr int min_blocks =
      Target::pick(1, Rows == 64 && sizeof(T) == 2 && Width <= 128 ? 3 : 2, 1);
  /// Only wgmma runs beside a warp's own arithmetic. Elsewhere that order just costs registers.
  static constexpr bool overlaps_softmax = Target::is_sm90, ping_pong = true;
  /// In registers, the queries cost the products no reads of shared memory.
  static constexpr bool holds_queries =
      overlaps_softmax && (Rows < 256 || Width < 64) && Width <= 128;
  static constexpr int query_stages = overlaps_softmax && !holds_queries && Width <= 128 ? 2 : 1;

  using Warps = tilekit::Warps<Target, Target::pick(Rows / 16, 4, 4)>;
  using Scheduler = PairedOrder;
};

}  // namespace tilekit::skeletons::attention
