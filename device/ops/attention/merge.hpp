// The kernel that joins the splits of the keys, with a warp for each row.
#pragma once

#include "join.hpp"

namespace attention {

template <class T> struct Merge {
  template <class Args> __device__ void operator()(const Args& args) const {
    const unsigned line = blockIdx.x * (blockDim.x / wave_size) + threadIdx.x / wave_size;
    const auto rows = Divisor::of(args.rows), heads = Divisor::of(args.heads);
    const unsigned number = line / rows, row = line % rows;
    if (number >= args.matrices) return;
    const size_t first = size_t(number) * args.splits * rows.value + row;
    Joined joined(args.statistics.data() + 2 * first, args.sums.data() + first * args.width,
                  args.splits, rows.value, args.width, args.width);
    const Args& own = reloaded(args);
    joined.finish<T>(own, Head<decltype(own.problem)>(own.problem, number / heads, number % heads),
                     row);
  }
};

}  // namespace attention
