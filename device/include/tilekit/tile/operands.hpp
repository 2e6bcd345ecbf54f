// A warp's fragments of a product's operands, from shared memory or from a register tile.
#pragma once

#include "../platform/registers.hpp"
#include "../platform/sm80/ldmatrix.hpp"
#include "../warp/collectives.hpp"
#include "fragments.hpp"
#include "swizzled.hpp"

namespace tilekit::detail {

/// What products of `T` are summed in.
template <class T> using SumOf = conditional_t<is_same<T, int8_t>, int, Wide<T>>;

/// The columns of a scaled product that share their scales.
inline constexpr int scaled_cols = 128;

/// A register tile as the A of a product.
template <class T, class TileShape> struct RegisterOperand {
  using Element = T;
  using Shape = TileShape;
  static constexpr int len = Shape::rows, depth = Shape::cols;
  static_assert(Shape::Warps::across == 1,
                "for A to be in registers, each warp must hold whole rows");

  const Tile<T, Shape>& tile;
};

template <bool IsA, class T, class Shape>
__device__ __forceinline__ auto operand(const Tile<T, Shape>& tile) {
  static_assert(IsA, "B must be in shared memory");
  return RegisterOperand<T, Shape>{tile};
}

/// The elements of one fragment of a tile.
template <class T, class Shape>
__device__ __forceinline__ auto fragment_of(const Tile<T, Shape>& tile, int i, int j) {
  Pack<Pack<T, Shape::pack_len>, Shape::Atom::packs> packs;
#pragma unroll
  for (int p = 0; p < Shape::Atom::packs; ++p) packs[p] = tile.packs[Shape::first_pack(i, j) + p];
  return bit_cast<Pack<T, Shape::Atom::len>>(packs);
}

template <class T, class Shape>
__device__ __forceinline__ void set_fragment(Tile<T, Shape>& tile, int i, int j,
                                             const Pack<T, Shape::Atom::len>& elements) {
  const auto packs = bit_cast<Pack<Pack<T, Shape::pack_len>, Shape::Atom::packs>>(elements);
#pragma unroll
  for (int p = 0; p < Shape::Atom::packs; ++p) tile.packs[Shape::first_pack(i, j) + p] = packs[p];
}

/// A lane's share of 16 × 16 elements of 16 bits, as a matrix instruction takes it.
template <class Layout> using OperandWords = Pack<uint32_t, Layout::operand_len / 2>;

/// The fragment that lies a constant `step` past the warp's `first` row of the operand.
template <class Layout, bool IsA, class Operand>
__device__ __forceinline__ OperandWords<Layout> load_fragment(const Operand& operand, int first,
                                                              Place step) {
  using T = typename Operand::Element;
  const int lane = lane_id();
  const auto place = [](int lane, int i) { return IsA ? Layout::a(lane, i) : Layout::b(lane, i); };
  if constexpr (is_same<Layout, layouts::MmaSync>) {
    // Each 8 lanes name the rows in memory of one of four matrices.
    const Place corner = place(0, lane / 8 * 2), line = Operand::stored({lane % 8, 0});
    const Place start{first + corner.row + line.row, corner.col + line.col};
    return bit_cast<OperandWords<Layout>>(
        load_matrices<!Operand::is_k_major>(operand.at(start, step)));
  } else {
    constexpr int run = Operand::is_k_major ? Layout::run : 1;
    // Else the address of each single element is kept in a register of its own.
    const int own = Operand::is_k_major ? lane : afresh(lane);
    // In elements, clang may take each word apart and put it together again.
    using Unit = conditional_t<run == 1, T, uint32_t>;
    constexpr int units = run * sizeof(T) / sizeof(Unit);
    Pack<Pack<Unit, units>, Layout::operand_len / run> runs;
#pragma unroll
    for (int i = 0; i < Layout::operand_len / run; ++i) {
      const Place start = place(own, i * run);
      const T* const from = operand.at({first + start.row, start.col}, step);
      runs[i] = load_pack<units>(reinterpret_cast<const Unit*>(from));
    }
    return bit_cast<OperandWords<Layout>>(runs);
  }
}

/// The fragment of A in the `i`th row and the `kk`th column of this warp's.
template <class Shape, class Shared, bool IsKMajor, int Rows, int Cols>
__device__ __forceinline__ auto a_fragment(const SharedOperand<Shared, IsKMajor, Rows, Cols>& a,
                                           int i, int kk) {
  using Layout = typename Shape::Atom::Layout;
  const Place step = Shape::fragment_corner(i, kk);
  if constexpr (IsKMajor || (Shape::Warps::down & (Shape::Warps::down - 1)) == 0) {
    return load_fragment<Layout, true>(a, Shape::warp_corner().row, step);
  } else {
    return load_fragment<Layout, true>(a, Shape::warp_corner().row + step.row, {0, step.col});
  }
}

template <class Shape, class T, class Own>
__device__ __forceinline__ auto a_fragment(const RegisterOperand<T, Own>& a, int i, int kk) {
  using Layout = typename Shape::Atom::Layout;
  const auto own = bit_cast<Pack<uint32_t, Own::Atom::len / 2>>(fragment_of(a.tile, i, kk));
  if constexpr (is_same<Layout, layouts::WmmaGfx11>) {
    // One half of the wave has the even columns and one the odd, and each needs both.
    const auto other = shuffle_xor(own, 16);
    const bool has_odd = lane_id() >= 16;
    OperandWords<Layout> words;
#pragma unroll
    for (int w = 0; w < 4; ++w) {
      const uint32_t even = has_odd ? other[w] : own[w], odd = has_odd ? own[w] : other[w];
      words[2 * w] = (even & 0xffff) | odd << 16,
                words[2 * w + 1] = even >> 16 | (odd & 0xffff0000);
    }
    return words;
  } else {
    return own;
  }
}

}  // namespace tilekit::detail
