// What the kernels of convolution as an implicit GEMM share. A row is a pixel of the output, a
// column is a filter, and a step is some channels of one of a filter's taps.
#pragma once

#include "../gemm/results.hpp"

namespace tilekit::skeletons::conv {

using namespace primitives;

/// A tap's distance from its window's first, in pixels.
struct Tap {
  int index, down, across, channel;
};

/// `args.weights` is `[groups, taps, filters of a group, channels of a group]`.
template <class Epilogue, class Args, class Policy> struct Product {
  using T = typename decltype(Args::weights)::Element;
  static constexpr int m = Policy::m, n = Policy::n, k = Policy::k;

  struct Factors {
    SharedTile<T, Extent<m, k>> pixels;
    SharedTile<T, Extent<n, k>> filters;
  };
  using Sums = Accumulator<m, n, typename Policy::Warps>;

  /// Each group has whole tiles of the extent's columns.
  static __device__ __forceinline__ int group(const Args& args, Work work) {
    return work.col / n / Divisor::of(args.steps.tiles_each);
  }
  static __device__ __forceinline__ int first_filter(const Args& args, Work work) {
    return work.col / n % Divisor::of(args.steps.tiles_each) * n;
  }

  static __device__ __forceinline__ Tap tap(const Args& args, int step) {
    const Divisor each = Divisor::of(args.steps.each_tap), width = Divisor::of(args.steps.width);
    const int index = step / each;
    return {index, int(index / width * args.axes[0].dilation),
            int(index % width * args.axes[1].dilation), int(step % each * k)};
  }

  static __device__ __forceinline__ Coord filters_at(const Args& args, Work work, Tap tap) {
    return {group(args, work), tap.index, first_filter(args, work), tap.channel};
  }

  template <int Cols>
  static __device__ __forceinline__ void finish(const Args& args, Sums& sums, Work work) {
    const int each = args.weights.rows(), first = first_filter(args, work);
    const Work corner{work.at(work.row, group(args, work) * each + first), 0, 1};
    gemm::finish_tile<Epilogue, Cols>(args, args.c.matrix(work), sums.tile(),
                                      {corner, m, min(each - first, n)});
  }
};

template <class Args>
inline constexpr bool has_one_width = sizeof(typename decltype(Args::weights)::Element) ==
                                      sizeof(typename decltype(Args::c)::Element);

}  // namespace tilekit::skeletons::conv
