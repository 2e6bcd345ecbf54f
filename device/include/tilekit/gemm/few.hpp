// The GEMM kernel for a product that is over in a few trips to memory, on sm_80 and later.
//
// The warps of a block share one small tile, and each takes a stretch of k straight into its
// registers, so that all loads are in flight at once and the code is short.
#pragma once

#include "../mma.hpp"
#include "epilogue.hpp"

namespace tilekit::detail::gemm {

/// `a` and `b` have k last and lie in packs. The views have one matrix each.
template <class Functor, unsigned Rows> struct Few {
  static constexpr int cols = COLS, depth = DEPTH, pitch = PITCH;

  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    using T = typename decltype(args.a)::Element;
    using O = typename decltype(args.c)::Element;
    if constexpr (is_float16<T>) {
      extern __shared__ __align__(16) float few_sums[];
      const unsigned top = blockIdx.y * Rows, left = blockIdx.x * cols;
      const unsigned warps = blockDim.x / wave_size, warp = threadIdx.x / wave_size;
      warm_epilogue<Functor>(0, args.functor, left + lane_id());
      multiply<T>(args, top, left, warp, warps, few_sums + warp * Rows * pitch);
      __syncthreads();

      const Matrix<O> c{args.c.data(), args.m, args.n, args.c_strides[0], args.c_strides[1]};
#pragma unroll 1
      for (unsigned i = threadIdx.x; i < Rows * cols / 4; i += blockDim.x) {
        const unsigned row = i / (cols / 4), col = i % (cols / 4) * 4;
        if (top + row >= args.m || left + col >= args.n) continue;
        Pack<float, 4> sums{};
#pragma unroll 4
        for (unsigned from = 0; from < warps; ++from) {
          sums = map(Sum{}, sums, load_pack<4>(few_sums + (from * Rows + row) * pitch + col));
        }
        const Piece<O, 4> piece(sums, c, 0, top + row, left + col, args.n);
        const Line<O> line{&c(top + row, 0), args.n, c.col_stride};
        line.store(left + col, cast<O>(apply_epilogue<Functor>(args.functor, piece)));
      }
    } else {
      __trap();
    }
  }

  /// A lane's pack holds other values of k than the instruction gives that lane, but the same ones
  /// in both operands.
  template <class T, class Args>
  static __device__ __forceinline__ void multiply(const Args& args, unsigned top, unsigned left,
                                                  unsigned warp, unsigned warps, float* to) {
    using Unit = Mma<T>;
    typename Unit::Sum sums[Rows / 16][cols / 16] = {};
    const unsigned line = lane_id() / 4, within = lane_id() % 4 * 8;
#pragma unroll 1
    for (unsigned start = warp * depth; start < args.k; start += warps * depth) {
      uint4 a[2][Rows / 8], b[2][cols / 8];
      load(a, args.a.data(), top + line, args.m, args.a_stride, start + within, args.k);
      load(b, args.b.data(), left + line, args.n, args.b_stride, start + within, args.k);
#pragma unroll
      for (int step = 0; step < 4; ++step) {
        const auto half = [&](const uint4& words) {
          return step % 2 == 0 ? make_uint2(words.x, words.y) : make_uint2(words.z, words.w);
        };
#pragma unroll
        for (int tile = 0; tile < Rows / 16 * cols / 16; ++tile) {
          const int i = tile / (cols / 16), j = tile % (cols / 16);
          const uint2 upper = half(a[step / 2][2 * i]), lower = half(a[step / 2][2 * i + 1]);
          const uint2 first = half(b[step / 2][2 * j]), second = half(b[step / 2][2 * j + 1]);
          Unit::multiply(sums[i][j], {upper.x, lower.x, upper.y, lower.y},
                         {first.x, first.y, second.x, second.y});
        }
      }
    }
#pragma unroll
    for (int tile = 0; tile < Rows / 16 * cols / 16; ++tile) {
#pragma unroll
      for (int i = 0; i < 8; i += 2) {
        const int down = tile / (cols / 16), across = tile % (cols / 16);
        const Place place = Unit::place(i);
        store_pack(to + (16 * down + place.row) * pitch + 16 * across + place.col,
                   Pack<float, 2>{sums[down][across][i], sums[down][across][i + 1]});
      }
    }
  }

  /// Two packs, 32 apart, of every eighth row from `row`. What lies past an edge is zeros.
  template <class T, int Count>
  static __device__ __forceinline__ void load(uint4 (&words)[2][Count], const T* data, unsigned row,
                                              unsigned rows, unsigned stride, unsigned k,
                                              unsigned end) {
#pragma unroll
    for (int i = 0; i < 2 * Count; ++i) {
      const unsigned own = row + i / 2 * 8;
      const T* const from = data + size_t(own) * stride + k + i % 2 * 32;
      words[i % 2][i / 2] = make_uint4(0, 0, 0, 0);
      if (own < rows && k + i % 2 * 32 < end)
        words[i % 2][i / 2] = *reinterpret_cast<const uint4*>(from);
    }
  }
};

}  // namespace tilekit::detail::gemm
