// Convolution of any geometry: each row of a step is copied from its own pixel.
#pragma once

#include "product.hpp"

namespace tilekit::skeletons::conv {

/// `args.x` is `[images, height, width, groups, channels of a group]`, in whole packs.
template <class Epilogue, class Args, unsigned Filters, class Target> struct ScatteredTiles {
  using T = typename decltype(Args::weights)::Element;
  struct Policy : BasePolicy {
    static constexpr bool is_half = sizeof(T) == 2, scatters = true;
    static constexpr bool is_built =
        has_one_width<Args> && (is_half || (sizeof(T) == 4 && Filters == 64));
    static constexpr int m = is_half ? 128 : 64, n = Filters;
    static constexpr int k = Target::pick(0, 128, 64) / int(is_half ? 2 : 4),
                         stages = Target::pick(0, 3, 2);
    static constexpr int min_blocks = Target::pick(0, 2, 1);
    using Warps = tilekit::Warps<Target, 4, Target::pick(0, 1, is_half&& wave_size == 32 ? 2 : 1)>;
  };
  using Own = Product<Epilogue, Args, Policy>;
  using Stage = typename Own::Factors;
  using State = typename Own::Sums;

  __device__ __forceinline__ int steps(const Args& args, Work) const { return args.steps.count; }

  template <class Copy>
  __device__ __forceinline__ void load(Copy& copy, Stage& stage, const Args& given, Work work,
                                       int step) const {
    const Args& args = reloaded(given);
    const Tap tap = Own::tap(args, step);
    const auto &down = args.axes[0], &across = args.axes[1];
    const Divisor height = Divisor::of(down.outputs), width = Divisor::of(across.outputs);
    const unsigned first = (work.outer * args.c.shape(1) + work.inner) * args.c.rows();
    const auto find = [&](int row) __attribute__((always_inline)) {
      const unsigned pixel = first + row, line = pixel / width;
      const unsigned y = line % height * down.stride + tap.down - down.before;
      const unsigned x = pixel % width * across.stride + tap.across - across.before;
      const bool exists = row < args.c.rows() && y < unsigned(down.len) && x < unsigned(across.len);
      return or_null(&args.x(line / height, y, x, Own::group(args, work)), exists);
    };
    copy(stage.pixels, scattered(find, args.x.shape(4)), Coord{0, 0, work.row, tap.channel});
    copy(stage.filters, args.weights, Own::filters_at(args, work, tap));
  }

  __device__ __forceinline__ void compute(State& sums, const Stage& stage) const {
    mma(sums, stage.pixels, transposed(stage.filters));
  }

  __device__ __forceinline__ void finish(State& sums, const Args& args, Work work) const {
    Own::template finish<16>(reloaded(args), sums, work);
  }
};

}  // namespace tilekit::skeletons::conv
