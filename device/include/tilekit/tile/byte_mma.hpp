// A warp's product of 8-bit tiles, on mma.sync, MFMA or WMMA.
#pragma once

#include "../platform/byte_cores.hpp"
#include "../platform/scheduling.hpp"
#include "operands.hpp"

namespace tilekit::detail {

/// A K-major operand of bytes as one of half as many 16-bit elements.
template <class Shared, int Rows, int Cols>
__device__ __forceinline__ auto in_pairs(const SharedOperand<Shared, true, Rows, Cols>& bytes) {
  using Pairs = SharedTile<f16, Extent<Shared::rows, Shared::cols / 2>>;
  return SharedOperand<Pairs, true, Rows, Cols / 2>{reinterpret_cast<const Pairs&>(bytes.tile)};
}

/// `c += a · b / byte_factor`.
template <class Value, class Shape, class A, class B>
__device__ __forceinline__ void mma_of_bytes(Tile<Value, Shape>& c, const A& a, const B& b) {
  using Layout = typename Shape::Atom::Layout;
  using Fragment = ByteFragment<typename A::Element, Layout>;
#pragma unroll
  for (int kk = 0; kk < A::depth / 32; ++kk) {
    Fragment left[Shape::down];
#pragma unroll
    for (int i = 0; i < Shape::down; ++i)
      left[i] = Fragment(a_fragment<Shape>(in_pairs(a), i, kk).values);
#pragma unroll
    for (int j = 0; j < Shape::across; ++j) {
      const Fragment right(
          load_fragment<Layout, false>(in_pairs(b), Shape::warp_corner().col, {16 * j, 16 * kk})
              .values);
#pragma unroll
      for (int i = 0; i < Shape::down; ++i) {
        auto sum = fragment_of(c, i, j);
        Shape::Atom::is_swapped ? multiply_bytes(sum, right, left[i])
                                : multiply_bytes(sum, left[i], right);
        keep_in_place(sum);
        set_fragment(c, i, j, sum);
      }
      end_scheduling_region();
    }
  }
}

}  // namespace tilekit::detail
