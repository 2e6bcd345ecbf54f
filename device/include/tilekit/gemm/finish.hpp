// The kernel that adds the splits of a product in a fixed order, and applies the epilogue.
#pragma once

#include "epilogue.hpp"
#include "partials.hpp"

namespace tilekit::skeletons::gemm {

/// The threads along x each have a pack of sums, and those along y share its splits.
template <class Functor> struct Finish {
  template <class Args> __device__ void operator()(const Args& args) const {
    using O = typename decltype(args.c)::Element;
    constexpr int len = max_pack_bytes / sizeof(Wide<O>);
    using Sums = Pack<Wide<O>, len>;
    const Partials<const Wide<O>> partials(args.partials, args.rows, args.cols);
    const size_t index = args.first + thread_index(), layer = args.rows * partials.pitch;
    const auto [line, pack] = divide(index, (args.cols + len - 1) / len);
    const auto [batch, row] = divide(line, args.rows);
    const unsigned splits = index < args.packs ? args.splits : 0;
    const auto* from = partials.at(batch * args.splits + threadIdx.y, row, pack * len);
    Sums sums{};
#pragma unroll 1
    for (unsigned split = threadIdx.y; split < splits; split += SPLITS_AT_ONCE * blockDim.y) {
      Sums terms[SPLITS_AT_ONCE] = {};
#pragma unroll
      for (unsigned i = 0; i < SPLITS_AT_ONCE; ++i, from += blockDim.y * layer) {
        if (split + i * blockDim.y < splits) terms[i] = load_pack<len>(from);
      }
#pragma unroll
      for (const Sums& term : terms) sums = map(Sum{}, sums, term);
    }
    if (blockDim.y > 1) {
      __shared__ Sums shares[FINISH_THREADS];
      shares[threadIdx.y * blockDim.x + threadIdx.x] = sums;
      __syncthreads();
      if (threadIdx.y > 0) return;
#pragma unroll 1
      for (unsigned i = 1; i < blockDim.y; ++i)
        sums = map(Sum{}, sums, shares[i * blockDim.x + threadIdx.x]);
    }
    if (index >= args.packs) return;
    const Matrix<O> c = matrix(args.c, batch);
    if (is_identity<Functor>(0, args.functor)) {
      const Line<O> to{&c(row, 0), int64_t(c.cols), c.col_stride};
      return to.store(int64_t(pack * len), cast<O>(sums));
    }
    finish_pack<Functor>(args.functor, sums, c, batch, row, pack * len);
  }
};

}  // namespace tilekit::skeletons::gemm
