// The kernel for packed weights and one or two rows. A block has a strip, so k is never split.
#pragma once

#include "../direct.hpp"
#include "../gemm/epilogue.hpp"

namespace tilekit::skeletons::gemm {

/// `a` has k last, in whole, aligned packs.
template <class Functor> struct PackedGemv {
  template <class Args> static __device__ __forceinline__ PackedStrip strip(const Args& args) {
    return {args.codes.data() + size_t(blockIdx.x) * args.strip_bytes[0],
            args.groups.data() + size_t(blockIdx.x) * args.strip_bytes[1], args.parts,
            args.strip_bytes[1] / 64 - 1, args.group_bits};
  }

  template <class Args> __device__ __forceinline__ void read_ahead(const Args& args) const {
    if (blockIdx.x >= args.early_blocks || threadIdx.x > 0) return;
    prefetch(strip(args).codes, args.ahead_bytes[0]);
    prefetch(strip(args).groups, args.ahead_bytes[1]);
  }

  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    using T = typename decltype(args.a)::Element;
    using O = typename decltype(args.c)::Element;
    if constexpr (is_float16<T> && sizeof(O) > 1) {
      if (threadIdx.x == 0) warm_epilogue<Functor>(0, args.functor, 16 * blockIdx.x);
      const Matrix<const T> a{args.a.data(), args.a.shape(0), args.a.shape(1), args.a.stride(0), 1};
      const auto sums = strip_dots(strip(args), Codes(args.format), a);
      const Matrix<O> c{args.c.data(), a.rows, args.c.shape(1), args.c.stride(0), args.c.stride(1)};
      const unsigned row = threadIdx.x / 4, col = 16 * blockIdx.x + threadIdx.x % 4 * 4;
      if (row < c.rows && col < c.cols) finish_pack<Functor>(args.functor, sums, c, 0, row, col);
    } else {
      __trap();
    }
  }
};

}  // namespace tilekit::skeletons::gemm
