// The GEMM kernel for thin, shallow and small products, on sm_80 and later. It reads operands of
// any strides where they lie.
//
// A team of warps has a tile, and each takes every so manyth step of k straight into its registers.
#pragma once

#include "../pipeline.hpp"
#include "epilogue.hpp"
#include "partials.hpp"

namespace tilekit::skeletons::gemm {

/// `thin` and `wide` have k last. They are `a` and `b`, or if it `swaps` the other way round.
template <class Functor, unsigned Rows> struct Direct {
  static constexpr int cols = DIRECT_COLS;

  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    using T = typename decltype(args.thin)::Element;
    using O = typename decltype(args.c)::Element;
    extern __shared__ __align__(16) char direct_sums[];
    const unsigned warps = blockDim.x / wave_size, warp = threadIdx.x / wave_size;
    auto* const of_team = reinterpret_cast<Wide<O>*>(direct_sums) + threadIdx.y * warps * args.room;
    // Tiles that share their part of the wide operand are neighbours.
    const size_t task = team_index();
    const auto [rest, down] = divide(task, args.down);
    const auto [layer, across] = divide(rest, args.across);
    const auto [batch, split] = divide(layer, args.splits);
    const Place corner{int(down * Rows), int(across * cols)};
    if (task < args.tasks) {
      const auto sums = multiply<T>(matrix(args.thin, batch).rows_from(corner.row, Rows),
                                    matrix(args.wide, batch).rows_from(corner.col, cols),
                                    split * args.split_len, args.split_len, warp, warps);
      store_whole(of_team + warp * args.room, args.pitch, cast<Wide<O>>(sums), args.swaps);
    }
    __syncthreads();
    if (task >= args.tasks) return;

    constexpr int len = max_pack_bytes / sizeof(O);
    const Matrix<O> c = matrix(args.c, batch);
    const size_t top = args.swaps ? corner.col : corner.row,
                 left = args.swaps ? corner.row : corner.col;
    const int bits = __ffs((args.swaps ? Rows : cols) / len) - 1;
    const int packs = int(c.rows_among(top, args.swaps ? cols : Rows)) << bits;
#pragma unroll 1
    for (int i = threadIdx.x; i < packs; i += blockDim.x) {
      const int row = i >> bits, col = (i - (row << bits)) * len;
      if (left + col >= c.cols) continue;
      Sums<O> sums = load_packs<len>(of_team + row * args.pitch + col);
#pragma unroll 1
      for (unsigned from = 1; from < warps; ++from) {
        sums =
            map(Sum{}, sums, load_packs<len>(of_team + from * args.room + row * args.pitch + col));
      }
      if (args.splits == 1) {
        finish_pack<Functor>(args.functor, sums, c, batch, top + row, left + col);
      } else {
        const Partials<Wide<O>> partials(*args.partials, c.rows, c.cols);
        store_packs(partials.at(layer, top + row, left + col), sums);
      }
    }
  }

 private:
  /// This warp's share of the `len` values of k from the `first`.
  template <class T>
  static __device__ __forceinline__ auto multiply(const Matrix<const T>& a,
                                                  const Matrix<const T>& b, unsigned first,
                                                  unsigned len, unsigned warp, unsigned warps) {
    constexpr unsigned depth = DirectOperand<T, Rows>::depth;
    Accumulator<Rows, cols, EachWarp<Portable>, conditional_t<sizeof(T) == 2, float, double>> sums;
    const unsigned end = min(unsigned(a.cols), first + len);
    const bool in_packs[] = {a.lies_in_packs(), b.lies_in_packs()};
#pragma unroll 1
    for (unsigned k = first + warp * depth; k < end; k += warps * depth) {
      const auto from = [&](const Matrix<const T>& it) {
        return Matrix<const T>{&it(0, k), it.rows, end - k, it.row_stride, it.col_stride};
      };
      using A = DirectOperand<T, Rows>;
      using B = DirectOperand<T, cols>;
      // The wide one is the further away, and so is asked for first.
      const B right = in_packs[1] ? B::from_packs(from(b)) : B::from_elements(from(b));
      mma(sums, in_packs[0] ? A::from_packs(from(a)) : A::from_elements(from(a)), right);
    }
    return sums.tile();
  }
};

}  // namespace tilekit::skeletons::gemm
