// The kernel that adds the splits of a product in their order, and applies the epilogue.
#pragma once

#include "epilogue.hpp"
#include "partials.hpp"

namespace tilekit::skeletons::gemm {

template <class Functor> struct Finish {
  template <class Args> __device__ void operator()(const Args& args) const {
    using O = typename decltype(args.c)::Element;
    constexpr int len = max_pack_bytes / sizeof(O);
    const size_t rows = args.c.shape(args.c.rank() - 2), cols = args.c.shape(args.c.rank() - 1);
    const Partials<const Wide<O>> partials(args.partials, rows, cols);
    const size_t index = args.first + thread_index();
    if (index >= args.packs) return;
    const auto [line, pack] = divide(index, (cols + len - 1) / len);
    const auto [batch, row] = divide(line, rows);
    Sums<O> sums{};
#pragma unroll 4
    for (unsigned split = 0; split < args.splits; ++split) {
      const auto* terms = partials.at(batch * args.splits + split, row, pack * len);
      sums = map(Sum{}, sums, load_packs<len>(terms));
    }
    finish_pack<Functor>(args.functor, sums, matrix(args.c, batch), batch, row, pack * len);
  }
};

}  // namespace tilekit::skeletons::gemm
