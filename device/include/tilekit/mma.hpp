// A small matrix product by one wave, on the target's tensor or matrix cores if it has them for the
// type.
#pragma once

#include "platform/sm80/ldmatrix.hpp"
#include "platform/tensor_cores.hpp"
#include "tilekit.hpp"

namespace tilekit {

/// The layout of the target's tensor or matrix cores for `T`, or else of plain arithmetic.
template <class T>
using NativeLayout =
    detail::conditional_t<detail::is_float16<T>, detail::Float16Layout, layouts::Plain>;

/// `sum += a · bᵀ`, where `a` is `rows` × `depth` and `b` is `cols` × `depth`. Every lane of the
/// wave makes each call.
template <class T, class Layout = NativeLayout<T>> struct Mma {
  static constexpr int rows = Layout::rows, cols = Layout::cols, depth = Layout::depth;

  /// Whether this is plain arithmetic. In shared memory an operand then is `Wide<T>` in aligned
  /// packs along its rows or columns; else it is `T` in aligned packs along k.
  static constexpr bool is_plain = depth == 1;
  using Stored = detail::conditional_t<is_plain, Wide<T>, T>;

 private:
  static constexpr int run = sizeof(Stored) == 8 ? 2 : Layout::run;
  using Word = detail::Word<run * sizeof(Stored)>;

 public:
  /// A lane's share of an operand, and of the sum.
  using Operand = Pack<Word, Layout::operand_len / run>;
  using Sum = Pack<Wide<T>, Layout::sum_len>;

  /// `at(row, k)` gives a pointer into shared memory.
  template <class At> static __device__ __forceinline__ Operand load_a(const At& at) {
    return load<true>(at);
  }

  /// `at(col, k)` gives a pointer into shared memory.
  template <class At> static __device__ __forceinline__ Operand load_b(const At& at) {
    return load<false>(at);
  }

  /// `sum += a · bᵀ`.
  static __device__ __forceinline__ void multiply(Sum& sum, const Operand& a, const Operand& b) {
    if constexpr (is_plain) {
      const auto x = detail::bit_cast<Pack<Stored, 4>>(a), y = detail::bit_cast<Pack<Stored, 4>>(b);
#pragma unroll
      for (int i = 0; i < 16; ++i) sum[i] += x[i / 4] * y[i % 4];
    } else {
      detail::multiply_fragments<T, Layout>(sum, a, b);
    }
  }

  /// Where element `i` of this lane's sum lies.
  static __device__ __forceinline__ Place place(int i) { return Layout::sum(lane_id(), i); }

 private:
  template <bool IsA, class At> static __device__ __forceinline__ Operand load(const At& at) {
    const int lane = lane_id();
    if constexpr (detail::has_matrix_loads && detail::is_same<Layout, layouts::MmaSync>) {
      const Place corner = IsA ? Layout::a(0, lane / 8 * 2) : Layout::b(0, lane / 8 * 2);
      return detail::bit_cast<Operand>(load_matrices(at(corner.row + lane % 8, corner.col)));
    } else {
      Operand words;
#pragma unroll
      for (int i = 0; i < Layout::operand_len / run; ++i) {
        const Place first = IsA ? Layout::a(lane, i * run) : Layout::b(lane, i * run);
        words[i] = *TILEKIT_TEST_ALIGNMENT(reinterpret_cast<const Word*>(at(first.row, first.col)));
      }
      return words;
    }
  }
};

}  // namespace tilekit
