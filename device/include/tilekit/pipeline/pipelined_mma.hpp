// A whole mainloop of one product, for a block that has no neighbour to fill its waits.
#pragma once

#include "../tile/mma.hpp"
#include "../tile/portable.hpp"

namespace tilekit {
namespace detail {

/// A warp's fragments of both operands for 16 values of k.
template <class T, class Shape> struct FragmentSlice {
  using Layout = layouts::MmaSync;
  OperandWords<Layout> left[Shape::down], right[Shape::across];

  template <class A, class B> __device__ __forceinline__ void load(const A& a, const B& b, int kk) {
#pragma unroll
    for (int i = 0; i < Shape::down; ++i) left[i] = a_fragment<Shape>(a, i, kk);
#pragma unroll
    for (int j = 0; j < Shape::across; ++j) {
      right[j] = load_fragment<Layout, false>(b, Shape::warp_corner().col, {16 * j, 16 * kk});
    }
  }

  __device__ __forceinline__ void add_to(Tile<float, Shape>& c) const {
#pragma unroll
    for (int turn = 0; turn < Shape::down * Shape::across; ++turn) {
      const int i = turn % Shape::down, j = turn / Shape::down;
      auto sum = fragment_of(c, i, j);
      multiply_fragments<T, Layout>(sum, left[i], right[j]);
      set_fragment(c, i, j, sum);
    }
  }
};

}  // namespace detail

/// `c += stage.a · stage.bᵀ` for each step of a channel, of 16-bit elements. On mma.sync the
/// products lag their loads by 16 values of k, so the tensor cores work on through each wait's
/// barrier.
template <class C, class Stages>
__device__ __forceinline__ void pipelined_mma(C& c, Stages& stages) {
  using T = typename decltype(stages.wait().a)::Element;
  static_assert(detail::is_float16<T>, "pipelined_mma takes f16 or bf16");
  if constexpr (detail::is_same<typename C::Shape::Warps::Target, PortableOn<layouts::MmaSync>>) {
    detail::FragmentSlice<T, typename C::Shape> held{}, next;
#pragma unroll 1
    for (int step = 0; step < stages.steps(); ++step) {
      const auto& stage = stages.wait();
      const auto a = detail::operand<true>(stage.a);
      const auto b = detail::operand<false>(transposed(stage.b));
      static_assert(a.len == C::Shape::rows && b.len == C::Shape::cols && a.depth == b.depth,
                    "the stage's `a` must be m × k and its `b` n × k");
#pragma unroll
      for (int kk = 0; kk < a.depth / 16; ++kk) {
        next.load(a, b, kk), held.add_to(c.tile()), held = next;
        // This pipeline only refills the stage before, and the copies then spread among the
        // products.
        if (kk == 0) stages.release();
      }
    }
    held.add_to(c.tile());
  } else {
#pragma unroll 1
    for (int step = 0; step < stages.steps(); ++step) {
      const auto& stage = stages.wait();
      mma(c, stage.a, transposed(stage.b));
      stages.release();
    }
  }
}

}  // namespace tilekit
