// The GEMM kernel for one small, aligned product, as in a model's layer at a batch of one. It is
// few.hpp with nothing to choose, in half the instructions.
#pragma once

#include "../direct.hpp"
#include "epilogue.hpp"

namespace tilekit::skeletons::gemm {

/// `a` and `b` have k last and lie in packs. The views have one matrix each.
template <class Functor, unsigned Rows> struct Small {
  static constexpr int cols = COLS, pitch = PITCH;

  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    using T = typename decltype(args.a)::Element;
    using O = typename decltype(args.c)::Element;
    if constexpr (is_float16<T>) {
      extern __shared__ __align__(16) float small_sums[];
      const unsigned top = blockIdx.y * Rows, left = blockIdx.x * cols;
      const unsigned warps = blockDim.x / wave_size, warp = threadIdx.x / wave_size;
      warm_epilogue<Functor>(0, args.functor, left + lane_id());
      Accumulator<Rows, cols, EachWarp<Portable>> own;
      static_assert(DEPTH == DirectOperand<T, Rows, 2>::depth);
#pragma unroll 1
      for (unsigned k = warp * DEPTH; k < args.k; k += warps * DEPTH) {
        const auto from = [&](const Slice<T>& all, unsigned row, unsigned rows, unsigned stride) {
          return Matrix<const T>{all.data() + size_t(row) * stride + k, rows - row, args.k - k,
                                 stride, 1};
        };
        const auto a = DirectOperand<T, Rows, 2>::of(from(args.a, top, args.m, args.a_stride));
        mma(own, a, DirectOperand<T, cols, 2>::of(from(args.b, left, args.n, args.b_stride)));
      }
      using Shape = typename decltype(own)::Shape;
#pragma unroll
      for (int i = 0; i < Shape::packs_per_thread; ++i) {
        store_pack(small_sums + (warp * Rows + Shape::row(i)) * pitch + Shape::col(i),
                   own.tile().packs[i]);
      }
      __syncthreads();

      const Matrix<O> c{args.c.data(), args.m, args.n, args.c_strides[0], args.c_strides[1]};
#pragma unroll 1
      for (unsigned i = threadIdx.x; i < Rows * cols / 4; i += blockDim.x) {
        const unsigned row = i / (cols / 4), col = i % (cols / 4) * 4;
        if (top + row >= args.m || left + col >= args.n) continue;
        Pack<float, 4> sums{};
#pragma unroll 4
        for (unsigned from = 0; from < warps; ++from) {
          sums = map(Sum{}, sums, load_pack<4>(small_sums + (from * Rows + row) * pitch + col));
        }
        const Piece<O, 4> piece(sums, c, 0, top + row, left + col, args.n);
        const Line<O> line{&c(top + row, 0), args.n, c.col_stride};
        line.store(left + col, cast<O>(apply_epilogue<Functor>(args.functor, piece)));
      }
    } else {
      __trap();
    }
  }
};

}  // namespace tilekit::skeletons::gemm
