// What both pipelines need of a kernel: its channels and its loop, its tiles, and its geometry.
#pragma once

#include "../platform/kept.hpp"
#include "../scheduler/orders.hpp"
#include "../tile/target.hpp"
#include "../tile/tiled.hpp"
#include "channel.hpp"

namespace tilekit::detail {

template <class T> __device__ const T& some();

/// The short form of a kernel, load, compute and finish, as a loop over one channel.
template <class Kernel> struct Mainloop {
  using Policy = typename Kernel::Policy;
  using Stage = typename Kernel::Stage;
  static_assert(Policy::stages >= 2, "a product is in flight while the next stage is awaited");

  template <class Args> struct Load {
    const Args& args;
    Coord work;

    template <class Copy>
    __device__ __forceinline__ void operator()(Copy& copy, Stage& stage, int step) const {
      Kernel{}.load(copy, stage, args, work, step);
    }
  };

  template <class Args>
  __device__ __forceinline__ auto channels(const Args& args, Coord work) const {
    const int steps = Kernel{}.steps(args, work);
    return tilekit::channels(channel<Stage, Policy::stages>(steps, Load<Args>{args, work}));
  }

  template <class Args, class Stages>
  __device__ __forceinline__ void consume(const Args& args, Coord work, Stages& stages) const {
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

template <class Kernel, class = void> struct WithLoop {
  using Type = Kernel;
};
template <class Kernel> struct WithLoop<Kernel, enable_if_t<sizeof(typename Kernel::Stage) != 0>> {
  using Type = Mainloop<Kernel>;
};

template <class Kernel, class Args>
using ChannelsOf = decltype(some<Kernel>().channels(some<Args>(), Coord{}));

/// Calls `visit(work)` for each tile of this block.
template <class Policy, int Cluster, class Grid, class Visit>
__device__ __forceinline__ void each_tile(const Grid& grid, const Visit& visit) {
  using Scheduler = typename Policy::Scheduler;
  unsigned unit = blockIdx.x / Cluster;
#pragma unroll 1
  for (int turn = 0; unit < grid.units;) {
    const TileIndex tile = Scheduler::tile({grid.down, grid.across}, unit, turn);
    if (++turn == Scheduler::tiles_per_unit) turn = 0, unit += gridDim.x / Cluster;
    if (Scheduler::tiles_per_unit > 1 && tile.row >= grid.down) continue;
    const unsigned outer = tile.layer / grid.inner, row = tile.row * Cluster + blockIdx.x % Cluster;
    visit(Coord{int(outer), int(tile.layer - outer * grid.inner), int(row * Policy::m),
                int(tile.col * Policy::n)});
  }
}

/// What an entry tells Rust of itself. `tilekit::ops::Pipelined` reads it from the image.
struct Exports {
  uint32_t threads, shared_bytes, cluster;
  /// A cluster's tile of the output.
  uint32_t rows, cols, tiles_per_unit;
  /// Whether the blocks stay, one on each multiprocessor.
  uint32_t is_persistent;
  /// Of tensor maps; 0 if it takes none.
  uint32_t box_bytes, load_box_rows, store_box_rows;
};

}  // namespace tilekit::detail

#define TILEKIT_DETAIL_EXPORTS(symbol, Functor, Args)                                \
  extern "C" TILEKIT_DETAIL_KEPT const ::tilekit::detail::Exports symbol##_exports = \
      Functor::exports<Args>();
