// Convolution on sm_90a, where the output has the input's size. A tap's pixels are then the tile's
// own, shifted along the list of all pixels, so one TMA load fetches them. Those that the shift has
// carried over an image's edge are masked in registers.
#pragma once

#include "product.hpp"

namespace tilekit::skeletons::conv {

/// The other rows become zeros. A pack is one word, so it takes one instruction.
template <class T, class Shape, class Rows>
__device__ __forceinline__ Tile<T, Shape> with_rows(Tile<T, Shape> tile, const Rows& rows) {
  const auto keeps = each([](T, bool it) { return it; }, tile, rows);
#pragma unroll
  for (int i = 0; i < Shape::packs_per_thread; ++i) {
    tile.packs[i] =
        bit_cast<Pack<T, 2>>(keeps.packs[i][0] ? bit_cast<unsigned>(tile.packs[i]) : 0u);
  }
  return tile;
}

/// `args.x` is `[groups, pixels, channels of a group]`.
template <class Epilogue, class Args, unsigned Filters, class Target> struct ShiftedTiles {
  using T = typename decltype(Args::weights)::Element;
  struct Policy : GemmPolicy<Target> {
    static constexpr int m = Filters > 128 ? 128 : 256, n = Filters;
    static constexpr bool is_built = sizeof(T) == 2 && has_one_width<Args>;
  };
  using Warps = typename Policy::Warps;
  using Own = Product<Epilogue, Args, Policy>;
  using Factors = typename Own::Factors;

  __device__ __forceinline__ auto channels(const Args& args, Work work) const {
    const auto load = [&args, work](auto& copy, Factors& stage, int step) {
      const Tap tap = Own::tap(args, step);
      const int shift =
          (tap.down - args.axes[0].before) * args.axes[1].len + tap.across - args.axes[1].before;
      copy(stage.pixels, args.x, Coord{0, Own::group(args, work), work.row + shift, tap.channel});
      copy(stage.filters, args.weights, Own::filters_at(args, work, tap), Multicast{});
    };
    return tilekit::channels(channel<Factors, Policy::stages>(args.steps.count, load));
  }

  template <class Stages>
  __device__ __forceinline__ void consume(const Args& args, Work work, Stages& stages) const {
    const auto &down = args.axes[0], &across = args.axes[1];
    const Divisor height = Divisor::of(down.outputs), width = Divisor::of(across.outputs);
    const auto pixels = indices<EachRow<Policy::m, Warps>>(work.row);
    const auto tops = each([&](int it) { return int(it / width % height) - down.before; }, pixels);
    const auto lefts = each([&](int it) { return int(it % width) - across.before; }, pixels);
    typename Own::Sums sums;
#pragma unroll 1
    for (int step = 0; step < stages.steps(); ++step) {
      const Tap tap = Own::tap(args, step);
      const auto is_inside = [&](int top, int left) {
        return unsigned(top + tap.down) < unsigned(down.len) &&
               unsigned(left + tap.across) < unsigned(across.len);
      };
      const Factors& stage = stages.wait();
      const auto inside =
          with_rows(tilekit::load<Warps>(stage.pixels), each(is_inside, tops, lefts));
      mma(sums, inside, transposed(stage.filters));
      sums.tile();
      stages.release(awaited);
    }
    Own::template finish<64>(args, sums, work);
  }
};

}  // namespace tilekit::skeletons::conv
