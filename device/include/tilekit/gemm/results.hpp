// How a tile of sums leaves a kernel with `operands`: through the epilogue, or as a split of k.
#pragma once

#include "../pipeline.hpp"
#include "epilogue.hpp"
#include "partials.hpp"

namespace tilekit::skeletons::gemm {

/// The epilogue takes `Cols` columns at a time, and reads nothing outside `c`, which is the tile's
/// matrix of `args.c` or its first rows.
template <class Epilogue, int Cols, class Args, class O, class Value, class Shape>
__device__ __forceinline__ void finish_tile(const Args& args, const Matrix<O>& c,
                                            const Tile<Value, Shape>& tile, FittedWork work) {
  using Warps = typename Shape::Warps;
  const int rows = min(work.rows, args.c.rows() - work.corner.row);
  const int cols = min(work.cols, args.c.cols() - work.corner.col);
  if (EachRow<Shape::rows, Warps>::of_warp(0) >= rows) return;
  if constexpr (Warps::Target::is_sm90) {
    // Taking the tile apart is slow beside a short k.
    if (work.corner.splits == 1 && is_identity<Epilogue>(0, args.functor))
      return store(args.c, tile, work);
  }
  const size_t batch = size_t(work.corner.outer) * args.c.shape(1) + work.corner.inner;
  const auto put = [&](const auto& part, int below, int after) __attribute__((always_inline)) {
    const FittedWork own = work.from(Shape::down > 1 ? below : 0, after);
    const Work at = own.corner;
    const size_t end = work.corner.col + cols;
    if (at.splits == 1) {
      return store(args.c, finish_part<Epilogue>(args.functor, part, c, batch, at.row, at.col, end),
                   own);
    }
    auto split =
        Partials<Value>(*args.partials, args.c.rows(), c.cols).matrix(batch * at.splits + at.split);
    split.cols = min(split.cols, size_t(work.corner.col + work.cols));
    store(split, part, at.row, at.col);
  };
  each_part<Cols>(tile, rows, cols, put);
}

}  // namespace tilekit::skeletons::gemm
