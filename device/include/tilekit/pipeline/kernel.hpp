// What both pipelines need of a kernel: its channels and its loop, its tiles, and its geometry.
#pragma once

#include "../platform/kept.hpp"
#include "../platform/registers.hpp"
#include "../platform/scheduling.hpp"
#include "../scheduler/groups.hpp"
#include "../scheduler/orders.hpp"
#include "../tile/target.hpp"
#include "../tile/tiled.hpp"
#include "operands.hpp"

namespace tilekit::detail {

/// The short form of a kernel, load, compute and finish, as a loop over one channel.
template <class Kernel> struct Mainloop {
  using Policy = typename Kernel::Policy;
  using Stage = typename Kernel::Stage;
  static_assert(Policy::stages >= 2, "a product is in flight while the next stage is awaited");

  template <class Args> struct Load {
    const Args& args;
    Work work;

    template <class Copy>
    __device__ __forceinline__ void operator()(Copy& copy, Stage& stage, int step) const {
      Kernel{}.load(copy, stage, args, work, step);
    }
  };

  template <class Args>
  __device__ __forceinline__ auto channels(const Args& args, Work work) const {
    const int steps = Kernel{}.steps(args, work);
    return tilekit::channels(channel<Stage, Policy::stages>(steps, Load<Args>{args, work}));
  }

  template <class Args, class Stages>
  __device__ __forceinline__ void consume(const Args& args, Work work, Stages& stages) const {
    typename Kernel::State state{};
#pragma unroll 1
    for (int step = 0; step < stages.steps(); ++step) {
      Kernel{}.compute(state, stages.wait());
      // One product stays in flight, so the tensor cores never wait for this thread.
      stages.release(in_flight<1>, step > 0);
    }
    stages.release(in_flight<0>, stages.steps() > 0);
    Kernel{}.finish(state, args, work);
  }
};

template <class Kernel, class = void> inline constexpr bool has_operands = false;
template <class Kernel>
inline constexpr bool has_operands<Kernel, enable_if_t<sizeof(&Kernel::operands) != 0>> = true;

template <class Kernel, class = void> struct WithLoop {
  using Type = conditional_t<has_operands<Kernel>, WholeTiles<Kernel>, Kernel>;
};
template <class Kernel> struct WithLoop<Kernel, enable_if_t<sizeof(typename Kernel::Stage) != 0>> {
  using Type = Mainloop<Kernel>;
};

/// What `channels` and `consume` are given: the kernel's `task` if it has one, and else the work.
/// `int` makes this overload the better.
template <class Kernel, class Args>
__device__ __forceinline__ auto task_of(int, const Args& args, Work work)
    -> decltype(some<Kernel>().task(args, work)) {
  return Kernel{}.task(args, work);
}
template <class Kernel, class Args>
__device__ __forceinline__ Work task_of(long, const Args&, Work work) {
  return work;
}

template <class Kernel, class Args>
using ChannelsOf =
    decltype(some<Kernel>().channels(some<Args>(), task_of<Kernel>(0, some<Args>(), Work{})));

/// A block's tile, and the blocks of a cluster along each side, as powers of two.
struct Cut {
  unsigned rows, cols, down_bits = 0, across_bits = 0;
};

/// Calls `visit(work)` for each tile of this block. The blocks of a cluster take neighbouring
/// tiles, even if one lies past the edge.
template <class Kernel, class Args, class Visit>
__device__ __forceinline__ void each_tile(const Args& args, Cut cut, const Visit& visit) {
  using Scheduler = typename Kernel::Policy::Scheduler;
  const unsigned bits = cut.down_bits + cut.across_bits, rank = blockIdx.x & ((1 << bits) - 1);
  const unsigned stride = in_each_lane(gridDim.x >> bits);
  unsigned unit = in_each_lane(blockIdx.x >> bits);
#pragma unroll 1
  for (unsigned turn = 0; from_lanes(unit) < reloaded(args).grid.units;) {
    const auto& grid = reloaded(args).grid;
    const unsigned per_unit = Scheduler::tiles_per_unit == 1 ? 1 : grid.per_unit;
    const TileCounts counts{grid.tiles,
                            per_unit,
                            Divisor::of(grid.down),
                            Divisor::of(grid.across),
                            Divisor::of(grid.layer),
                            Divisor::of(grid.band_tiles),
                            Divisor::of(grid.band),
                            Divisor::of(grid.last_band)};
    TileIndex tile = Scheduler::tile(counts, from_lanes(unit), turn);
    GroupTile group{};
    if constexpr (has_groups<Kernel>) {
      static_assert(has_operands<Kernel> && Scheduler::tiles_per_unit == 1,
                    "`groups` go with `operands` and a SwizzledOrder");
      const Slice<Array<int, 4>> table = Kernel{}.groups(reloaded(args).functor);
      if (!table.empty()) {
        // The grid is for the most tiles that any sizes could make.
        const unsigned down = min(unsigned(GroupTile::of(table[0]).count), unsigned(table.size()));
        if (from_lanes(unit) >= down * counts.across.value) break;
        // Each group in a band brings its own B.
        const unsigned band = (counts.band.value + 1) / 2;
        tile = gemm::TileOrder{down, counts.across.value, band}[from_lanes(unit)];
        group = GroupTile::of(table[tile.row]);
      }
    }
    if (++turn == per_unit) turn = 0, unit += stride;
    if (Scheduler::tiles_per_unit > 1 && tile.row >= counts.down.value) continue;
    const Divisor splits = Divisor::of(grid.splits), inner = Divisor::of(grid.inner);
    const unsigned batch = tile.layer / splits;
    const unsigned row = (tile.row << cut.down_bits) + (rank & ((1 << cut.down_bits) - 1));
    const unsigned col = (tile.col << cut.across_bits) + (rank >> cut.down_bits);
    const Coord corner{int(batch / inner), int(batch % inner), int(row * cut.rows),
                       int(col * cut.cols)};
    Work work{corner, int(tile.layer % splits), int(splits.value), int(cut.rows)};
    if (group.count > 0)
      work.inner = group.group, work.row = group.row, work.group_rows = group.rows;
    visit(work);
  }
}

/// What an entry tells Rust of itself. `tilekit::Pipelined` reads it from the image.
struct Exports {
  uint32_t m, n, k, stages, tiles_per_unit, band;
  uint32_t threads, shared_bytes, cluster, blocks_per_multiprocessor;
  /// Whether each block takes tile after tile.
  uint32_t is_persistent;
  /// Of tensor maps; 0 if it takes none.
  uint32_t box_bytes, load_box_rows, store_box_rows;
  /// If the launch chooses the tile, the B operands; and then `stages` is the most, and
  /// `shared_bytes` is without them and the boxes of stores.
  uint32_t fitted_products;
  /// The fewest stages with which it shifts rows; 0 if it never does.
  uint32_t shifting_stages;
  /// The policy's, whether its A is gathered, and whether its rows come in groups.
  uint32_t n_step, gathers, has_groups;

  /// The part that no pipeline changes.
  template <class Policy> static __host__ __device__ constexpr Exports of(uint32_t stages) {
    using Scheduler = typename Policy::Scheduler;
    return {Policy::m, Policy::n, Policy::k, stages, Scheduler::tiles_per_unit, Scheduler::band};
  }
};

}  // namespace tilekit::detail

#define TILEKIT_DETAIL_EXPORTS(symbol, Functor, Args)                                \
  extern "C" TILEKIT_DETAIL_KEPT const ::tilekit::detail::Exports symbol##_exports = \
      Functor::exports<Args>();
