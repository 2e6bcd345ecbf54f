// The GEMM kernel for one row, as in a model's layer at a batch of one. A block has a few columns.
#pragma once

#include "../direct.hpp"
#include "epilogue.hpp"

namespace tilekit::skeletons::gemm {

/// `a` and `b` have k last, in whole packs, and `a` is aligned.
template <class Functor> struct Gemv {
  /// Past the edge, the last column again.
  template <class Args>
  static __device__ __forceinline__ auto* column(const Args& args, unsigned i) {
    const unsigned col = min(blockIdx.x * unsigned(GEMV_ROWS) + i, args.n - 1);
    return args.b.data() + size_t(col) * args.b_stride;
  }

  template <class Args> __device__ __forceinline__ void read_ahead(const Args& args) const {
    if (blockIdx.x < args.plan.early_blocks && threadIdx.x < GEMV_ROWS)
      prefetch(column(args, threadIdx.x), args.plan.ahead_bytes);
  }

  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    using T = typename decltype(args.a)::Element;
    using O = typename decltype(args.c)::Element;
    if constexpr (is_float16<T>) {
      const unsigned left = blockIdx.x * GEMV_ROWS;
      if (threadIdx.x == 0) warm_epilogue<Functor>(0, args.functor, left);
      Pack<const T*, GEMV_ROWS> columns;
#pragma unroll
      for (unsigned i = 0; i < GEMV_ROWS; ++i) columns[i] = column(args, i);
      const auto sums = block_dots(args.a.data(), columns, args.k, args.plan.streams);
      const Matrix<O> c{args.c.data(), 1, args.n, 0, args.c_stride};
      if (threadIdx.x == 0) finish_pack<Functor>(args.functor, sums, c, 0, 0, left);
    } else {
      __trap();
    }
  }
};

}  // namespace tilekit::skeletons::gemm
