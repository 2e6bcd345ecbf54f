// The GEMM kernel for many short lines against a few. A tile would be mostly padding, so each
// thread multiplies one line by itself.
#pragma once

#include "epilogue.hpp"

namespace tilekit::skeletons::gemm {

/// `thin` and `wide` have k last, and `c` has one matrix: they are `a` and `b`, or if it `swaps`
/// the other way round.
template <class Functor> struct Slim {
  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    using T = typename decltype(args.wide)::Element;
    using O = typename decltype(args.c)::Element;
    const unsigned line = thread_index(), k = args.sizes[2];
    if (line >= args.sizes[1]) return;
    const Matrix<O> c{args.c.data(), args.sizes[args.swaps], args.sizes[!args.swaps],
                      args.c.stride(2), args.c.stride(3)};
    // After the first turn, the line is in the cache.
#pragma unroll 1
    for (unsigned other = 0; other < args.sizes[0]; ++other) {
      const T* own = args.wide.data() + int64_t(line) * args.strides[2];
      const T* shared = args.thin.data() + int64_t(other) * args.strides[0];
      Wide<T> sum = 0;
#pragma unroll 1
      for (unsigned first = 0; first < k; first += SLIM_AT_ONCE) {
        T left[SLIM_AT_ONCE], right[SLIM_AT_ONCE];
#pragma unroll
        for (unsigned i = 0; i < SLIM_AT_ONCE; ++i) {
          load_or(left[i], own, first + i < k, T(0)), own += args.strides[3];
          load_or(right[i], shared, first + i < k, T(0)), shared += args.strides[1];
        }
#pragma unroll
        for (unsigned i = 0; i < SLIM_AT_ONCE; ++i)
          sum = multiply_add(Wide<T>(left[i]), Wide<T>(right[i]), sum);
      }
      const unsigned row = args.swaps ? line : other, col = args.swaps ? other : line;
      if (is_identity<Functor>(0, args.functor)) {
        c(row, col) = O(sum);
      } else {
        finish_pack<Functor>(reloaded(args).functor, Pack<Wide<O>, 1>{Wide<O>(sum)}, c, 0, row,
                             col);
      }
    }
  }
};

}  // namespace tilekit::skeletons::gemm
