// A tile's product by each warp alone: on mma.sync, MFMA or WMMA, or in plain arithmetic.
#pragma once

#include "../platform/scheduling.hpp"
#include "operands.hpp"

namespace tilekit::detail {

template <class Shape, class A, class B>
__device__ __forceinline__ void mma_on_matrix_units(Tile<float, Shape>& c, const A& a, const B& b) {
  using T = typename A::Element;
  using Layout = typename Shape::Atom::Layout;
  constexpr bool is_tight = !B::is_k_major || Layout::operand_len > 8;
#pragma unroll
  for (int kk = 0; kk < A::depth / 16; ++kk) {
    OperandWords<Layout> left[Shape::down];
#pragma unroll
    for (int i = 0; i < Shape::down; ++i) left[i] = a_fragment<Shape>(a, i, kk);
#pragma unroll
    for (int j = 0; j < Shape::across; ++j) {
      const auto right =
          load_fragment<Layout, false>(b, Shape::warp_corner().col, {16 * j, 16 * kk});
#pragma unroll
      for (int i = 0; i < Shape::down; ++i) {
        auto sum = fragment_of(c, i, j);
        if constexpr (Shape::Atom::is_swapped) {
          multiply_fragments<T, Layout>(sum, right, left[i]);
        } else {
          multiply_fragments<T, Layout>(sum, left[i], right);
        }
        if (is_tight) keep_in_place(sum);
        set_fragment(c, i, j, sum);
      }
      if (is_tight) end_scheduling_region();
    }
  }
}

/// `Len` values of k in one row of an operand, from a multiple of `Len`.
template <int Len, class Operand>
__device__ __forceinline__ auto along_k(const Operand& operand, int row, int k) {
  using T = typename Operand::Element;
  if constexpr (Operand::is_k_major) {
    return cast<Wide<T>>(load_pack<Len>(operand.at({row, k})));
  } else {
    Pack<Wide<T>, Len> values;
#pragma unroll
    for (int i = 0; i < Len; ++i) values[i] = Wide<T>(*operand.at({row, k + i}));
    return values;
  }
}

/// Adds the products over `Len` values of k, given those of this thread's rows of A.
template <class Value, class Shape, int Len, int Rows, class B>
__device__ __forceinline__ void add_products(Tile<Value, Shape>& c,
                                             const Pack<Value, Len> (&left)[Rows], const B& b,
                                             int k) {
  using Atom = typename Shape::Atom;
  using Columns = EachColumn<Shape::cols, typename Shape::Warps>;
#pragma unroll
  for (int col = 0; col < Columns::packs_per_thread; ++col) {
    const auto right = along_k<Len>(b, Columns::index(col), k);
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      const int i = Atom::index(row % Atom::rows, col % Atom::cols);
      const int pack = Shape::first_pack(row / Atom::rows, col / Atom::cols) + i / Atom::pack_len;
#pragma unroll
      for (int e = 0; e < Len; ++e) c.packs[pack][i % Atom::pack_len] += left[row][e] * right[e];
    }
  }
}

template <class Value, class Shape, class Shared, bool IsKMajor, class B>
__device__ __forceinline__ void mma_in_arithmetic(Tile<Value, Shape>& c,
                                                  const SharedOperand<Shared, IsKMajor>& a,
                                                  const B& b) {
  using Rows = EachRow<Shape::rows, typename Shape::Warps>;
  constexpr int len = max_pack_bytes / sizeof(Value);
#pragma unroll 1
  for (int k = 0; k < B::depth; k += len) {
    Pack<Value, len> left[Rows::packs_per_thread];
#pragma unroll
    for (int row = 0; row < Rows::packs_per_thread; ++row) {
      left[row] = along_k<len>(a, Rows::index(row), k);
    }
    add_products(c, left, b, k);
  }
}

/// Each lane that shares this one's rows hands over its packs in turn.
template <class Value, class Shape, class T, class Own, class B>
__device__ __forceinline__ void mma_in_arithmetic(Tile<Value, Shape>& c,
                                                  const RegisterOperand<T, Own>& a, const B& b) {
  using Atom = typename Shape::Atom;
  constexpr int len = Atom::pack_len, rows = Own::down * Atom::rows, peers = 16 / Atom::cols;
  constexpr int peer_step = Atom::is_swapped ? 16 : 1;
#pragma unroll
  for (int col = 0; col < Own::across * Atom::cols; col += len) {
#pragma unroll 1
    for (int peer = 0; peer < peers * peer_step; peer += peer_step) {
      const int source = (lane_id() & ~((peers - 1) * peer_step)) + peer;
      Pack<Value, len> left[rows];
#pragma unroll
      for (int row = 0; row < rows; ++row) {
        const int i = Atom::index(row % Atom::rows, col % Atom::cols);
        const int pack = Own::first_pack(row / Atom::rows, col / Atom::cols) + i / len;
        left[row] = cast<Value>(shuffle(a.tile.packs[pack], source));
      }
      const int k = col / Atom::cols * 16 + Atom::place(peer, Atom::index(0, col % Atom::cols)).col;
      add_products(c, left, b, k);
    }
  }
}

template <class Value, class Shape, class A, class B>
__device__ __forceinline__ void warp_mma(Tile<Value, Shape>& c, const A& a, const B& b) {
  if constexpr (is_float16<typename A::Element> && Shape::Warps::Target::Layout::depth != 1) {
    mma_on_matrix_units(c, a, b);
  } else {
    mma_in_arithmetic(c, a, b);
  }
}

}  // namespace tilekit::detail
