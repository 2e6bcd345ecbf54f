// A warp's way along an operand at any address and strides, in the widest loads that those allow.
#pragma once

#include "direct.hpp"

namespace tilekit {

/// Gives the `DirectOperand`s of the first `Len` rows of a matrix with k last. The rows are
/// interleaved, so that a lane has neighbours; no address changes which lane gets what.
template <class T, int Len, int Packs> class DirectReader {
 public:
  using Operand = DirectOperand<T, Len, Packs>;
  static constexpr int depth = Operand::depth;

  /// The matrix is not empty, and its sizes are below 2³⁰. Its rows or its columns are contiguous,
  /// and the other stride fits an `int`.
  __device__ __forceinline__ explicit DirectReader(const Matrix<const T>& k_last)
      : data_(k_last.data),
        rows_(min(int(k_last.rows), Len)),
        len_(k_last.cols),
        is_k_major_(int(k_last.col_stride) == 1 || len_ == 1),
        pitch_(is_k_major_ ? k_last.row_stride : k_last.col_stride) {
    constexpr unsigned run = rows_each < pack_len ? rows_each : pack_len;
    const unsigned bits = misalignment(data_, max_pack_bytes) / sizeof(T) | pitch_;
    is_aligned_ = is_k_major_ ? bits % pack_len == 0 : bits % run == 0 && rows_ % rows_each == 0;
  }

  /// Whether `load_packs` takes every step.
  __device__ __forceinline__ bool lies_in_packs() const {
    return is_k_major_ && is_aligned_ && len_ % pack_len == 0;
  }

  /// As `load`, at any depth, and with no branch behind which the other operand's loads would wait.
  template <int Deep = Packs, class... Hint>
  __device__ __forceinline__ DirectOperand<T, Len, Deep> load_packs(int k, Hint... hint) const {
    const int row = lane_id() / 4u * rows_each, col = k + lane_id() % 4u * pack_len;
    return along<Deep>({data_ + (int64_t(row) * pitch_ + col), rows_ - row, len_ - col}, hint...);
  }

  /// From `k`, a multiple of `depth` within the matrix. Past its end are zeros, and past its last
  /// row any values.
  __device__ __forceinline__ Operand load(int k) const {
    const unsigned lane = lane_id();
    const int row = lane / 4 * rows_each, col = k + lane % 4 * pack_len;
    const Own own{at(row, col), rows_ - row, len_ - col};
    if (!is_k_major_)
      return is_aligned_ ? across(own, len_ - k) : in_elements<false>(own, len_ - k);
    if (is_aligned_ && (k + depth <= len_ || len_ % pack_len == 0)) return along<Packs>(own);
    // Shifting reads a pack on either side, and doubles leave it the registers only with two packs.
    if (sizeof(T) <= 2 * Packs && k > 0 && k + depth + pack_len <= len_) return shifted(own);
    return in_elements<true>(own, len_ - k);
  }

 private:
  static constexpr int pack_len = Operand::pack_len, rows_each = Operand::rows_each;
  /// From one of a lane's packs to the next.
  static constexpr int gap = 4 * pack_len;
  using Bits = detail::Word<sizeof(T)>;

  /// This lane's first element, and the rows and columns from there on.
  struct Own {
    const T* first;
    int rows, cols;
  };

  __device__ __forceinline__ const T* at(int row, int col) const {
    return data_ + (int64_t(is_k_major_ ? row : col) * pitch_ + (is_k_major_ ? col : row));
  }

  template <int Deep, class... Hint>
  __device__ __forceinline__ auto along(const Own& own, Hint... hint) const {
    DirectOperand<T, Len, Deep> operand;
    const T* line = own.first;
#pragma unroll
    for (int row = 0; row < rows_each; ++row, line += pitch_) {
#pragma unroll
      for (int p = 0; p < Deep; ++p) {
        if (row >= own.rows || p * gap >= own.cols) continue;
        operand.words[p][row] =
            detail::load_with_line(reinterpret_cast<const uint4*>(line + p * gap), hint...);
      }
    }
    return operand;
  }

  /// Rows past the edge repeat the last, so that no branch parts the loads.
  __device__ __forceinline__ Operand shifted(const Own& own) const {
    uint4 low[rows_each][Packs], high[rows_each][Packs];
    unsigned offsets[rows_each];
#pragma unroll
    for (int row = 0; row < rows_each; ++row) {
      const T* const line = own.first + int64_t(min(row, own.rows - 1)) * pitch_;
      offsets[row] = misalignment(line, max_pack_bytes);
      const auto* const words = reinterpret_cast<const uint4*>(line - offsets[row] / sizeof(T));
#pragma unroll
      for (int p = 0; p < Packs; ++p) low[row][p] = words[4 * p], high[row][p] = words[4 * p + 1];
    }
    Operand operand;
#pragma unroll
    for (int i = 0; i < Packs * rows_each; ++i) {
      const int p = i % Packs, row = i / Packs;
      operand.words[p][row] = detail::shift_down(low[row][p], high[row][p], offsets[row]);
    }
    return operand;
  }

  __device__ __forceinline__ Operand across(const Own& own, int left) const {
    using Run = Pack<uint32_t, rows_each * sizeof(T) / 4>;
    Run runs[Packs][pack_len] = {};
    const int cols = own.rows > 0 ? own.cols : 0;
#pragma unroll
    for (int p = 0; p < Packs; ++p) {
      if (p > 0 && left <= p * gap) break;
      const T* line = own.first + int64_t(p * gap) * pitch_;
#pragma unroll
      for (int e = 0; e < pack_len; ++e, line += pitch_) {
        if (p * gap + e >= cols) continue;
        runs[p][e] = detail::load_packs<sizeof(Run) / 4>(reinterpret_cast<const uint32_t*>(line));
      }
    }
    return gathered([&](int p, int row, int word) {
      constexpr int size = sizeof(T);
      if constexpr (size == 2) {
        return detail::join_halves(runs[p][2 * word][row / 2], runs[p][2 * word + 1][row / 2],
                                   row % 2);
      } else {
        return runs[p][word / (size / 4)][row * (size / 4) + word % (size / 4)];
      }
    });
  }

  template <bool IsKMajor>
  __device__ __forceinline__ Operand in_elements(const Own& own, int left) const {
    // In whole registers until all have been asked for, or each pair would be waited for.
    detail::conditional_t<sizeof(T) == 2, uint32_t, Bits> held[Packs][rows_each][pack_len] = {};
#pragma unroll
    for (int p = 0; p < Packs; ++p) {
      if (p > 0 && left <= p * gap) break;
      const int cols = own.cols - p * gap;
      const int lines = IsKMajor ? own.rows : cols, len = IsKMajor ? cols : own.rows;
      auto* line =
          reinterpret_cast<const Bits*>(own.first) + int64_t(p * gap) * (IsKMajor ? 1 : pitch_);
#pragma unroll
      for (int i = 0; i < (IsKMajor ? rows_each : pack_len); ++i, line += pitch_) {
#pragma unroll
        for (int j = 0; j < (IsKMajor ? pack_len : rows_each); ++j) {
          if (i < lines && j < len) held[p][IsKMajor ? i : j][IsKMajor ? j : i] = line[j];
        }
      }
    }
    return gathered([&](int p, int row, int word) {
      if constexpr (sizeof(T) == 2) {
        return detail::join_halves(held[p][row][2 * word], held[p][row][2 * word + 1], false);
      } else {
        return uint32_t(held[p][row][word * 4 / sizeof(T)] >> word * 4 % sizeof(T) * 8);
      }
    });
  }

  template <class Word> static __device__ __forceinline__ Operand gathered(const Word& word) {
    Operand operand;
#pragma unroll
    for (int i = 0; i < Packs * rows_each; ++i) {
      const int p = i / rows_each, row = i % rows_each;
      operand.words[p][row] =
          make_uint4(word(p, row, 0), word(p, row, 1), word(p, row, 2), word(p, row, 3));
    }
    return operand;
  }

  const T* data_;
  int rows_, len_;
  bool is_k_major_;
  int pitch_;
  bool is_aligned_;
};

}  // namespace tilekit
