// The kernel that joins the splits of the keys, with a warp for each row.
#pragma once

#include "join.hpp"
#include "task.hpp"

namespace tilekit::skeletons::attention {

template <class Functor> struct Merge {
  template <class Args> __device__ void operator()(const Args& args) const {
    using T = typename decltype(args.out)::Element;
    const unsigned line = blockIdx.x * (blockDim.x / wave_size) + threadIdx.x / wave_size;
    const auto rows = Divisor::of(args.rows), heads = Divisor::of(args.heads);
    const auto tiles = Divisor::of(args.tiles);
    const unsigned number = line / rows, row = line % rows, unit = number / heads;
    if (number >= args.matrices) return;
    const Work work{{int(unit / tiles), 0, int(unit % tiles * rows.value), 0}, 0, int(args.splits)};
    const Piece piece = piece_of(args, work, rows.value);
    const unsigned all_rows = piece.queries * args.serving.rows_each;
    if (piece.split > 0 || piece.splits == 1 || piece.row + row >= all_rows) return;
    const size_t first = first_line(piece.slot, heads.value, number % heads, piece.splits, 0);
    Joined<Functor::width> joined(args.statistics.data() + 2 * (first * rows.value + row),
                                  args.sums.data() + (first * rows.value + row) * args.width,
                                  piece.splits, rows.value, args.width, args.width);
    joined.template finish<T>(Head<Args, Functor>(reloaded(args), piece, number % heads),
                              piece.row + row);
  }
};

}  // namespace tilekit::skeletons::attention
