// A tile's product by each warp alone: on mma.sync, MFMA or WMMA, or in plain arithmetic.
#pragma once

#include "../platform/scheduling.hpp"
#include "byte_mma.hpp"
#include "float_mma.hpp"

namespace tilekit::detail {

template <class Shape, class A, class B>
__device__ __forceinline__ void mma_on_tensor_cores(Tile<float, Shape>& c, const A& a, const B& b) {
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

/// `Len` values of k, from a multiple of `Len`, in each of `Rows` neighbouring rows of an operand.
/// They start a constant `step` past the row `first`, so that one address serves many steps.
template <class Value, int Len, int Rows, class Operand>
__device__ __forceinline__ auto along_k(const Operand& operand, int first, int step, int k) {
  Pack<Pack<Value, Len>, Rows> values;
#pragma unroll
  for (int i = 0; i < (Operand::is_k_major ? Rows : Len); ++i) {
    if constexpr (Operand::is_k_major) {
      values[i] = cast<Value>(load_pack<Len>(operand.at({first + (step + i) % 8, 0}, {0, k}) +
                                             (step + i) / 8 * 8 * Operand::Shared::panel_cols));
    } else {
      const auto across = cast<Value>(load_pack<Rows>(operand.at({first, k + i}, {step, 0})));
#pragma unroll
      for (int j = 0; j < Rows; ++j) values[j][i] = across[j];
    }
  }
  return values;
}

/// Adds the products over `Len` values of k, given those of this thread's rows of A.
template <class Value, class Shape, int Len, int Rows, class B>
__device__ __forceinline__ void add_products(Tile<Value, Shape>& c,
                                             const Pack<Value, Len> (&left)[Rows], const B& b,
                                             int k) {
  using Atom = typename Shape::Atom;
  using Columns = EachColumn<Shape::cols, typename Shape::Warps>;
  constexpr int run = B::is_k_major || sizeof(Value) == 8 ? 1 : Atom::pack_len;
#pragma unroll
  for (int first = 0; first < Columns::packs_per_thread; first += run) {
    const auto right = along_k<Value, Len, run>(b, Columns::index(0), Columns::offset(first), k);
#pragma unroll
    for (int turn = 0; turn < Rows * run; ++turn) {
      const int row = turn / run, col = first + turn % run;
      const int i = Atom::index(row % Atom::rows, col % Atom::cols);
      const int pack = Shape::first_pack(row / Atom::rows, col / Atom::cols) + i / Atom::pack_len;
#pragma unroll
      for (int e = 0; e < Len; ++e) {
        c.packs[pack][i % Atom::pack_len] += left[row][e] * right[turn % run][e];
      }
    }
  }
}

template <class Value, class Shape, class Shared, bool IsKMajor, int Rows, int Cols, class B>
__device__ __forceinline__ void mma_in_arithmetic(
    Tile<Value, Shape>& c, const SharedOperand<Shared, IsKMajor, Rows, Cols>& a, const B& b) {
  using Own = EachRow<Shape::rows, typename Shape::Warps>;
  constexpr int len = max_pack_bytes / sizeof(Value);
#pragma unroll 1
  for (int k = 0; k < B::depth; k += len) {
    Pack<Value, len> left[Own::packs_per_thread];
#pragma unroll
    for (int row = 0; row < Own::packs_per_thread; ++row) {
      // Across a tile, a step must have no bit in common with `first`, which 3 warps would break.
      left[row] = along_k<Value, len, 1>(a, Own::index(IsKMajor ? 0 : row),
                                         IsKMajor ? Own::offset(row) : 0, k)[0];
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
#pragma unroll 1
  for (int peer = 0; peer < peers * peer_step; peer += peer_step) {
    const auto theirs = shuffle(a.tile, (lane_id() & ~((peers - 1) * peer_step)) + peer);
#pragma unroll
    for (int col = 0; col < Own::across * Atom::cols; col += len) {
      Pack<Value, len> left[rows];
#pragma unroll
      for (int row = 0; row < rows; ++row) {
        const int i = Atom::index(row % Atom::rows, col % Atom::cols);
        left[row] = cast<Value>(
            theirs.packs[Own::first_pack(row / Atom::rows, col / Atom::cols) + i / len]);
      }
      const int k = col / Atom::cols * 16 + Atom::place(peer, Atom::index(0, col % Atom::cols)).col;
      add_products(c, left, b, afresh(k));
      end_scheduling_region();
    }
  }
}

template <class Value, class Shape, class A, class B>
__device__ __forceinline__ void warp_mma(Tile<Value, Shape>& c, const A& a, const B& b) {
  if constexpr (is_float16<typename A::Element> && Shape::Warps::Target::Layout::depth != 1) {
    mma_on_tensor_cores(c, a, b);
  } else if constexpr (is_byte_factor<typename A::Element> &&
                       Shape::Warps::Target::Layout::depth != 1) {
    mma_of_bytes(c, a, b);
  } else if constexpr (is_same<Value, double> && Shape::Warps::Target::has_cp_async &&
                       suits_doubles<A> && suits_doubles<B>) {
    mma_of_doubles(c, a, b);
  } else if constexpr (is_same<Value, float> && is_same<typename A::Element, float> &&
                       Shape::Warps::Target::has_fast_doubles && widens_floats<Shape, A, B>) {
    mma_of_floats(c, a, b);
  } else {
    mma_in_arithmetic(c, a, b);
  }
}

}  // namespace tilekit::detail
