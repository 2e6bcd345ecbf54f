// Operands that a warp loads straight from global memory into its registers, for a product that
// uses each element too seldom to pay for a stage. It needs mma.sync.
#pragma once

#include "mma.hpp"
#include "pack_mma.hpp"

namespace tilekit {

/// `Len` rows of an operand over 128 bytes of k: for each 8 rows, two packs in each lane.
template <class T, int Len> struct DirectOperand {
  using Element = T;
  static constexpr int len = Len, pack_len = max_pack_bytes / sizeof(T), depth = 8 * pack_len;

  Pack<T, pack_len> packs[2][Len / 8];
  /// Whether the second packs hold anything.
  bool is_deep;

  /// The first rows and columns of a matrix whose rows are whole, aligned packs, with zeros past
  /// its edges. It has under 2³¹ of each.
  static __device__ __forceinline__ DirectOperand from_packs(const Matrix<const T>& k_last) {
    DirectOperand operand{{}, int(k_last.cols) > depth / 2};
    const Place own = first();
#pragma unroll
    for (int i = 0; i < Len / 4; ++i) {
      const int row = own.row + i / 2 * 8, col = own.col + i % 2 * depth / 2;
      const T* const from = k_last.data + row * k_last.row_stride + col;
      uint4 word{};
      if (row < int(k_last.rows) && col < int(k_last.cols))
        word = *reinterpret_cast<const uint4*>(from);
      operand.packs[i % 2][i / 2] = detail::bit_cast<Pack<T, pack_len>>(word);
    }
    return operand;
  }

  /// The same of a matrix at any strides.
  static __device__ __forceinline__ DirectOperand from_elements(const Matrix<const T>& k_last) {
    const Place own = first();
    const int rows = k_last.rows, cols = k_last.cols;
    DirectOperand operand{{}, cols > depth / 2};
    // In whole registers until all have been asked for, or each pair would be waited for.
    detail::conditional_t<sizeof(T) == 2, uint32_t, T> held[2][Len / 8][pack_len] = {};
    using Bits = detail::conditional_t<sizeof(T) == 2, uint16_t, T>;
#pragma unroll
    for (int i = 0; i < Len / 4; ++i) {
      const int top = i / 2 * 8, left = i % 2 * depth / 2;
      if (top >= rows || left >= cols) continue;
      const T* from = &k_last(own.row + top, own.col + left);
      const int count = own.row + top < rows ? cols - own.col - left : 0;
#pragma unroll
      for (int e = 0; e < pack_len; ++e, from += k_last.col_stride) {
        if (e < count) held[i % 2][i / 2][e] = detail::bit_cast<Bits>(*from);
      }
    }
#pragma unroll
    for (int i = 0; i < Len / 4; ++i) {
#pragma unroll
      for (int e = 0; e < pack_len; ++e) {
        operand.packs[i % 2][i / 2][e] = detail::bit_cast<T>(Bits(held[i % 2][i / 2][e]));
      }
    }
    return operand;
  }

 private:
  static __device__ __forceinline__ Place first() {
    return {lane_id() / 4, lane_id() % 4 * pack_len};
  }
};

/// `c += a · bᵀ`. Operands of 4 or 8 bytes are summed in doubles.
template <int Rows, int Cols, class Target, class Value, class T>
__device__ __forceinline__ void mma(Accumulator<Rows, Cols, EachWarp<Target>, Value>& c,
                                    const DirectOperand<T, Rows>& a,
                                    const DirectOperand<T, Cols>& b) {
  static_assert(Target::has_cp_async, "this needs mma.sync");
  static_assert(detail::is_same<Value, detail::conditional_t<sizeof(T) == 2, float, double>>,
                "16-bit operands are summed in floats, and wider ones in doubles");
  using Shape = Fragments<Rows, Cols, EachWarp<Target>>;
  detail::multiply_packs<Value, Shape, T>(c.tile(), a.packs[0], b.packs[0], {Rows / 16, Cols / 16});
  if (!a.is_deep && !b.is_deep) return;
  detail::multiply_packs<Value, Shape, T>(c.tile(), a.packs[1], b.packs[1], {Rows / 16, Cols / 16});
}

}  // namespace tilekit
