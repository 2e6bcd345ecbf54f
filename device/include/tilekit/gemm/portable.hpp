// The GEMM kernel for every device.
#pragma once

#include "../platform/registers.hpp"
#include "epilogue.hpp"
#include "order.hpp"
#include "partials.hpp"
#include "pipeline.hpp"

namespace tilekit::detail::gemm {

using namespace tilekit::gemm;

/// `b` comes with k last, as `a` does.
template <class Functor> struct Portable {
  template <class Args> __device__ void operator()(const Args& args) const {
    using T = typename decltype(args.a)::Element;
    using O = typename decltype(args.c)::Element;
    static_assert(is_same<Wide<T>, Wide<O>>, "an f64 goes only with an f64");
    constexpr int side = sizeof(T) == 8 ? 64 : 128, len = max_pack_bytes / sizeof(O);
    using Product = BlockProduct<T, BlockShape<side, side, 2, has_tight_lanes ? 4 : 2>>;
    __shared__ typename Product::Shared shared;

    const auto& work = args.work;
    const TileIndex tile = TileOrder{work.down, work.across, work.band}[args.first + blockIdx.x];
    const unsigned batch = tile.layer / work.parts;
    const size_t top = size_t(tile.row) * side, left = size_t(tile.col) * side;
    const size_t k = (tile.layer - batch * work.parts) * work.part_len;
    const auto strip = [&](const Matrix<const T>& whole, size_t first) {
      return whole.rows_from(first, side).t().rows_from(k, work.part_len).t();
    };
    Product product(shared, strip(matrix(args.a, batch), top), strip(matrix(args.b, batch), left));

    Matrix<O> c = matrix(args.c, batch);
    c.data = in_each_lane(c.data), c.rows = in_each_lane(c.rows), c.cols = in_each_lane(c.cols);
    c.row_stride = in_each_lane(c.row_stride), c.col_stride = in_each_lane(c.col_stride);
    if (work.parts == 1) {
      product.template each_pack<len>([&](int row, int col, const Sums<O>& sums) {
        finish_pack<Functor>(args.functor, sums, c, batch, top + row, left + col);
      });
    } else {
      const Partials<Wide<O>> partials(args.partials, c.rows, c.cols);
      product.template each_pack<len>([&](int row, int col, const Sums<O>& sums) {
        store_packs(partials.at(tile.layer, top + row, left + col), sums);
      });
    }
  }
};

}  // namespace tilekit::detail::gemm
