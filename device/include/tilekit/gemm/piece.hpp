// What an epilogue works with: some of a product's elements, and the same ones of other operands.
#pragma once

#include "../primitives.hpp"

namespace tilekit::skeletons::gemm {

using namespace primitives;

/// Where each run of a row starts.
struct EveryEighth {
  static __device__ __forceinline__ int col(int run) { return 8 * run; }
};

/// A thread's elements of `c`: `Runs` runs of `Len` columns in each of `Rows` rows, which are 8
/// apart. An element past the edge has any value, and is dropped.
template <class O, int Len, int Runs = 1, int Rows = 1, class Starts = EveryEighth> class Piece {
 public:
  static constexpr int len = Len * Runs * Rows;
  using Value = Wide<O>;
  using Values = Pack<Value, len>;

  /// The product's elements.
  Values values;

  /// The piece from `row` and `col` of the `batch`th matrix, up to the column `end`.
  __device__ __forceinline__ Piece(const Values& values, const Matrix<O>& c, size_t batch,
                                   size_t row, size_t col, size_t end)
      : values(values),
        c_{c.data + int64_t(row) * c.row_stride, c.row_stride, c.col_stride},
        row_(batch * c.rows + row),
        col_(col),
        rows_left_(left(row, c.rows, 8 * Rows)),
        cols_left_(left(col, end, span())) {}

  /// The row of element `i`, counted through all the matrices of a batch.
  __device__ __forceinline__ size_t row(int i) const { return row_ + i / Len % Rows * 8; }

  __device__ __forceinline__ size_t col(int i) const {
    return col_ + offset(i / Rows / Len, i % Len);
  }

  /// From a slice with an element for each column, such as a bias.
  template <class U> __device__ __forceinline__ Values per_column(const Slice<U>& slice) const {
    const auto line = read(slice.data(), 1, true);
    return each_row([&](int) { return line; });
  }

  /// From a slice with an element for each row of each matrix.
  template <class U> __device__ __forceinline__ Values per_row(const Slice<U>& slice) const {
    return each_row([&](int below) {
      const Value value = below < rows_left_ ? Value(slice[row_ + below]) : 0;
      return map([&](Value) { return value; }, Row{});
    });
  }

  /// From a view with the shape of `c`.
  template <class U> __device__ __forceinline__ Values of(const View<U>& view) const {
    const int last = view.rank() - 1;
    return each_row([&](int below) {
      const U* const first = view.data() + offset_of(view, 0, last, row_ + below);
      return read(first, view.stride(last), below < rows_left_);
    });
  }

  /// What `c` holds now.
  __device__ __forceinline__ Values output() const {
    return each_row([&](int below) {
      return read<O>(c_.row + below * c_.row_stride, c_.col_stride, below < rows_left_);
    });
  }

  /// Rounds the values to the type of a view with the shape of `c`, and writes them there.
  template <class U>
  __device__ __forceinline__ void store(const ViewMut<U>& view, const Values& all) const {
    const int last = view.rank() - 1;
    const auto rounded = cast<U>(all);
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      if (8 * row >= rows_left_) continue;
      Pack<U, Len * Runs> line;
#pragma unroll
      for (int i = 0; i < Len * Runs; ++i)
        line[i] = rounded[(i / Len * Rows + row) * Len + i % Len];
      write(view.data() + offset_of(view, 0, last, row_ + 8 * row), view.stride(last), line);
    }
  }

 private:
  using Row = Pack<Value, Len * Runs>;

  static __device__ __forceinline__ int offset(int run, int i) { return Starts::col(run) + i; }
  static __device__ __forceinline__ int span() { return offset(Runs - 1, Len); }

  static __device__ __forceinline__ int left(size_t from, size_t end, size_t most) {
    return from < end ? int(min(end - from, most)) : 0;
  }

  template <class Read> __device__ __forceinline__ Values each_row(const Read& read_row) const {
    Values all;
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      const Row line = read_row(8 * row);
#pragma unroll
      for (int i = 0; i < Len * Runs; ++i) all[(i / Len * Rows + row) * Len + i % Len] = line[i];
    }
    return all;
  }

  template <class U>
  __device__ __forceinline__ Row read(const U* row, int64_t stride, bool is_inside) const {
    constexpr int width = Len * sizeof(U) < max_pack_bytes ? Len : max_pack_bytes / sizeof(U);
    const U* const first = row + int64_t(col_) * stride;
    const int count = is_inside ? cols_left_ : 0;
    Row line;
    if (count == span() && stride == 1 && misalignment(first, width * sizeof(U)) == 0) {
#pragma unroll
      for (int i = 0; i < Len * Runs; i += width) {
        const auto pack = cast<Value>(load_pack<width>(first + offset(i / Len, i % Len)));
#pragma unroll
        for (int j = 0; j < width; ++j) line[i + j] = pack[j];
      }
    } else {
#pragma unroll
      for (int i = 0; i < Len * Runs; ++i) {
        const int col = offset(i / Len, i % Len);
        line[i] = Value(col < count ? first[col * stride] : U(0));
      }
    }
    return line;
  }

  template <class U>
  __device__ __forceinline__ void write(U* row, int64_t stride,
                                        const Pack<U, Len * Runs>& line) const {
    constexpr int width = Len * sizeof(U) < max_pack_bytes ? Len : max_pack_bytes / sizeof(U);
    U* const first = row + int64_t(col_) * stride;
    if (cols_left_ == span() && stride == 1 && misalignment(first, width * sizeof(U)) == 0) {
      const auto packs = bit_cast<Pack<Pack<U, width>, Len * Runs / width>>(line);
#pragma unroll
      for (int i = 0; i < Len * Runs; i += width)
        store_pack(first + offset(i / Len, i % Len), packs[i / width]);
    } else {
#pragma unroll
      for (int i = 0; i < Len * Runs; ++i) {
        const int col = offset(i / Len, i % Len);
        if (col < cols_left_) first[col * stride] = line[i];
      }
    }
  }

  struct {
    const O* row;
    int64_t row_stride, col_stride;
  } c_;
  size_t row_, col_;
  int rows_left_, cols_left_;
};

}  // namespace tilekit::skeletons::gemm
