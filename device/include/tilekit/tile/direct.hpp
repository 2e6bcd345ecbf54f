// Operands that a warp loads straight from global memory into its registers, for a product that
// uses each element too seldom to pay for a stage. It needs mma.sync.
#pragma once

#include "../platform/pairs.hpp"
#include "../platform/sm80/line_loads.hpp"
#include "mma.hpp"
#include "pack_mma.hpp"

namespace tilekit {

/// `Len` rows of an operand over `Packs` × 64 bytes of k. Four lanes share each row.
template <class T, int Len, int Packs> struct DirectOperand {
  static constexpr int pack_len = max_pack_bytes / sizeof(T), depth = 4 * Packs * pack_len;
  static constexpr int rows_each = Len / 8;

  /// Words, so that the ways of loading meet with no wait for a load.
  Pack<uint4, rows_each> words[Packs] = {};

  /// The first rows and columns of a matrix that `lies_in_packs()`, with zeros past its edges.
  template <class... Hint>
  static __device__ __forceinline__ DirectOperand of(const Matrix<const T>& k_last, Hint... hint) {
    const int row = lane_id() / 4, col = lane_id() % 4 * pack_len;
    const T* from = k_last.data + row * k_last.row_stride + col;
    DirectOperand operand;
#pragma unroll
    for (int i = 0; i < rows_each; ++i, from += 8 * k_last.row_stride) {
      const int left = row + 8 * i < int(k_last.rows) ? int(k_last.cols) - col : 0;
#pragma unroll
      for (int p = 0; p < Packs; ++p) {
        if (left > 4 * pack_len * p)
          operand.words[p][i] =
              detail::load_with_line(reinterpret_cast<const uint4*>(from) + 4 * p, hint...);
      }
    }
    return operand;
  }

  /// The same, where `band(i)` is the matrix of the `i`th 16 rows, as in a paged cache.
  template <class Band, class... Hint>
  static __device__ __forceinline__ DirectOperand of_bands(const Band& band, Hint... hint) {
    DirectOperand operand;
#pragma unroll
    for (int i = 0; i < Len / 16; ++i) {
      const auto own = DirectOperand<T, 16, Packs>::of(band(i), hint...);
#pragma unroll
      for (int j = 0; j < 2 * Packs; ++j)
        operand.words[j / 2][2 * i + j % 2] = own.words[j / 2][j % 2];
    }
    return operand;
  }
};

namespace detail {

/// The `half`th half of a pack of 8-bit floats in each row, as `f16`.
template <class T, int Rows>
__device__ __forceinline__ auto widen_packs(const Pack<uint4, Rows>& words, int half) {
  Pack<Pack<uint32_t, 4>, Rows> pairs;
#pragma unroll
  for (int i = 0; i < 4 * Rows; ++i) {
    const uint32_t word = bit_cast<Pack<uint32_t, 4>>(words[i / 4])[2 * half + i % 4 / 2];
    pairs[i / 4][i % 4] = widen_pair<f16, T>(word, i % 2);
  }
  return bit_cast<Pack<FullPack<f16>, Rows>>(pairs);
}

}  // namespace detail

/// `c += a · bᵀ`, over the first `depth` values of k at least. Operands of 4 or 8 bytes are summed
/// in doubles, and 8-bit floats are widened.
template <int Rows, int Cols, class Target, class Value, class T, int Packs>
__device__ __forceinline__ void mma(Accumulator<Rows, Cols, EachWarp<Target>, Value>& c,
                                    const DirectOperand<T, Rows, Packs>& a,
                                    const DirectOperand<T, Cols, Packs>& b, int depth = 1 << 30) {
  static_assert(Target::has_cp_async, "this needs mma.sync");
  static_assert(sizeof(T) > 1 || detail::is_float8<T>, "the operands are floats");
  static_assert(detail::is_same<Value, detail::conditional_t<sizeof(T) <= 2, float, double>>,
                "operands of up to 16 bits are summed in floats, and wider ones in doubles");
  using Shape = Fragments<Rows, Cols, EachWarp<Target>>;
  using Full = detail::FullPack<T>;
#pragma unroll
  for (int p = 0; p < Packs; ++p) {
    if (p > 0 && depth <= 4 * a.pack_len * p) break;
    if constexpr (sizeof(T) == 1) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        detail::multiply_packs<Value, Shape, f16>(
            c.tile(), detail::widen_packs<T>(a.words[p], half).values,
            detail::widen_packs<T>(b.words[p], half).values, {Rows / 16, Cols / 16});
      }
    } else {
      detail::multiply_packs<Value, Shape, T>(
          c.tile(), detail::bit_cast<Pack<Full, Rows / 8>>(a.words[p]).values,
          detail::bit_cast<Pack<Full, Cols / 8>>(b.words[p]).values, {Rows / 16, Cols / 16});
    }
  }
}

/// The B of a product whose A is a register tile: `Depth` rows of a matrix of 16-bit elements, with
/// `Len` columns. Each `run` of columns is interleaved, so that a lane has neighbours.
template <class T, int Depth, int Len> struct DirectRows {
  static_assert(detail::is_float16<T>, "its elements are f16 or bf16");
  static constexpr int run = Len < 64 ? Len : 64, cols_each = run / 8;
  using Word = detail::Word<2 * cols_each>;

  Word words[Depth / 4][Len / run] = {};

  /// The first rows and columns of a matrix that `lies_in_packs()`, with zeros past its edges.
  template <class... Hint>
  static __device__ __forceinline__ DirectRows of(const Matrix<const T>& k_first,
                                                  [[maybe_unused]] Hint... hint) {
    const int row = lane_id() % 4 * 2, col = lane_id() / 4 * cols_each;
    const T* const first = k_first.data + row * k_first.row_stride + col;
    DirectRows rows;
#pragma unroll
    for (int i = 0; i < Depth / 4; ++i) {
      const int below = i / 2 * 8 + i % 2;
      const auto* const from = reinterpret_cast<const Word*>(first + below * k_first.row_stride);
      const int left = row + below < int(k_first.rows) ? int(k_first.cols) - col : 0;
#pragma unroll
      for (int j = 0; j < Len / run; ++j) {
        if (left <= run * j) continue;
        if constexpr (sizeof(Word) == max_pack_bytes) {
          rows.words[i][j] = detail::load_with_line(from + 8 * j, hint...);
        } else {
          rows.words[i][j] = *TILEKIT_TEST_ALIGNMENT(from + 8 * j);
        }
      }
    }
    return rows;
  }

  /// The same, where `band(i)` is the matrix of the `i`th 16 rows.
  template <class Band, class... Hint>
  static __device__ __forceinline__ DirectRows of_bands(const Band& band, Hint... hint) {
    DirectRows rows;
#pragma unroll
    for (int i = 0; i < Depth / 16; ++i) {
      const auto own = DirectRows<T, 16, Len>::of(band(i), hint...);
#pragma unroll
      for (int j = 0; j < 4 * Len / run; ++j)
        rows.words[4 * i + j % 4][j / 4] = own.words[j % 4][j / 4];
    }
    return rows;
  }
};

/// `c += a · b`, with the columns of `c` interleaved as those of `b` are.
template <int Len, class Target, class T, int Depth>
__device__ __forceinline__ void mma(Accumulator<16, Len, EachWarp<Target>>& c,
                                    const Tile<T, Fragments<16, Depth, EachWarp<Target>>>& a,
                                    const DirectRows<T, Depth, Len>& b) {
  constexpr int pairs = DirectRows<T, Depth, Len>::cols_each / 2;
#pragma unroll
  for (int turn = 0; turn < Depth / 16 * Len / 16; ++turn) {
    const int kk = turn / (Len / 16), j = turn % (Len / 16);
    Pack<uint32_t, 4> right;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const auto pair = [&](int k) {
        const auto& word = b.words[4 * kk + i % 2 * 2 + k][j / pairs];
        return detail::bit_cast<Pack<uint32_t, pairs>>(word)[j % pairs];
      };
      right[i] = detail::join_halves(pair(0), pair(1), i / 2);
    }
    auto sum = detail::fragment_of(c.tile(), 0, j);
    detail::multiply_fragments<T, layouts::MmaSync>(
        sum, detail::bit_cast<Pack<uint32_t, 4>>(detail::fragment_of(a, 0, kk)), right);
    detail::set_fragment(c.tile(), 0, j, sum);
  }
}

namespace detail {

/// A lane's `n`th value, of the neighbours that it has in its `i`th row of a run of columns.
template <int Run, class T, class Shape>
__device__ __forceinline__ T interleaved(const Tile<T, Shape>& tile, int i, int run, int n) {
  const int eighth = run * Run / 8 + n % (Run / 8);
  return fragment_of(tile, i / 2, eighth / 2)[eighth % 2 * 4 + i % 2 * 2 + n / (Run / 8)];
}

}  // namespace detail

/// The `EachRow` or `EachColumn` vector of `value(index)`, for a product whose rows or columns are
/// interleaved in one run.
template <class Shape, class Value>
__device__ __forceinline__ auto interleaved_vector(const Value& value) {
  Tile<decltype(value(0)), Shape> vector;
#pragma unroll
  for (int i = 0; i < Shape::packs_per_thread; ++i) {
    const unsigned first = Shape::index(0), past = Shape::offset(i);
    vector.packs[i][0] = value((first + past % 8) * (Shape::len / 8) + past / 8);
  }
  return vector;
}

/// The neighbours that a lane has in its `i`th row of the `run`th run of interleaved columns.
template <int Run, class T, class Shape>
__device__ __forceinline__ Pack<T, Run / 4> interleaved_run(const Tile<T, Shape>& tile, int i,
                                                            int run = 0) {
  Pack<T, Run / 4> pack;
#pragma unroll
  for (int n = 0; n < Run / 4; ++n) pack[n] = detail::interleaved<Run>(tile, i, run, n);
  return pack;
}

/// Writes the first `rows` of a tile to aligned rows that are `pitch` apart, as in shared memory,
/// and puts its columns in order. They are interleaved in runs of `Run`, and so are the rows if
/// `WithRows`.
template <int Run, bool WithRows, class T, class Shape>
__device__ __forceinline__ void store_interleaved(T* to, int pitch, const Tile<T, Shape>& tile,
                                                  int rows) {
  constexpr int rows_each = Shape::rows / 8, len = Run / 4;
  const int first = lane_id() / 4 * (WithRows ? rows_each : 1);
  to += first * pitch + lane_id() % 4 * len;
#pragma unroll
  for (int i = 0; i < rows_each; ++i) {
    const int below = WithRows ? i : 8 * i;
#pragma unroll
    for (int run = 0; run < Shape::cols / Run; ++run) {
      const auto pack = interleaved_run<Run>(tile, i, run);
      if (first + below < rows) detail::store_packs(to + below * pitch + run * Run, pack);
    }
  }
}

/// The same for all of the transpose of a tile whose rows and columns are each one run.
template <class T, class Shape>
__device__ __forceinline__ void store_interleaved_transpose(T* to, int pitch,
                                                            const Tile<T, Shape>& tile) {
  constexpr int rows_each = Shape::rows / 8, len = Shape::cols / 4;
  to += lane_id() % 4 * len * pitch + lane_id() / 4 * rows_each;
#pragma unroll
  for (int n = 0; n < len; ++n) {
    Pack<T, rows_each> pack;
#pragma unroll
    for (int i = 0; i < rows_each; ++i) pack[i] = detail::interleaved<Shape::cols>(tile, i, 0, n);
    detail::store_packs(to + n * pitch, pack);
  }
}

}  // namespace tilekit
