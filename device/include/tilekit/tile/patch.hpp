// Part of a matrix at any address and strides, in shared memory, from which a block reads single
// elements in another order.
#pragma once

#include "../platform/sm80/cp_async.hpp"
#include "line.hpp"

namespace tilekit::detail {

/// It lies in runs along the matrix's denser axis. Each run is as far from a multiple of 16 bytes
/// as its source is, so aligned words are copied whole, and an element's place is linear.
template <class T> class Patch {
  static constexpr int N = max_pack_bytes / sizeof(T);

 public:
  Patch() = default;

  /// Starts to copy `rows` × `cols` from a corner, which all lie inside. It may read the elements
  /// around them, and takes up to `3 N` more than a run's for each. The block is a line, and calls
  /// `await_copies` and `__syncthreads` next.
  __device__ __forceinline__ Patch(uint4* room, Matrix<const T> from, size_t row, size_t col,
                                   int rows, int cols) {
    const bool swaps = from.row_stride != 0 &&
                       (abs(from.row_stride) < abs(from.col_stride) || from.col_stride == 0);
    if (swaps) from = from.t();
    const size_t first_run = swaps ? col : row;
    int64_t start = swaps ? row : col;
    int runs = from.row_stride == 0 ? 1 : swaps ? cols : rows, len = swaps ? rows : cols;
    Line<const T> line{&from(first_run, 0), int64_t(from.cols), from.col_stride};
    const bool is_dense = from.col_stride == 1;
    int pitch = (len + 2 * N - 2) / N * N + (is_dense ? from.row_stride & (N - 1) : 0);
    if (is_dense && from.row_stride == len && size_t(len) == from.cols) {
      // The runs follow each other, and so are one.
      line = {from.data, int64_t(from.rows) * len, 1};
      start = first_run * len, pitch = len, len *= runs, runs = 1;
    }
    const int lead = is_dense ? misalignment(line.data + start, max_pack_bytes) / sizeof(T) : 0;
    first_ = reinterpret_cast<const T*>(room) + lead;
    const int across = from.row_stride == 0 ? 0 : pitch;
    row_stride_ = swaps ? 1 : across, col_stride_ = swaps ? across : 1;

    const int words = (len + 2 * N - 2) / N;
    const float inverse = 1.0f / words;
#pragma unroll 1
    for (int i = threadIdx.x; i < runs * words; i += blockDim.x) {
      const int run = small_quotient(i, inverse), word = i - run * words;
      const int place = lead + run * pitch, first = word * N - place % N;
      if (first >= len) continue;
      const Line<const T> own{line.data + run * from.row_stride, line.len, line.stride};
      uint4* const to = room + unsigned(place) / N + word;
      if (is_dense && start + first >= 0 && start + first + N <= own.len) {
        copy_async(to, own.data + start + first);
      } else {
        *to = bit_cast<uint4>(own.template load_elements<N>(start + first));
      }
    }
  }

  /// `Len` elements from `row` and `col`, in rows of `cols`. Those outside `begin` to `end` are 0.
  template <int Len>
  __device__ __forceinline__ Pack<T, Len> gather(int row, int col, int cols, int begin,
                                                 int end) const {
    Pack<T, Len> pack;
    int place = row * row_stride_ + col * col_stride_;
    if (begin <= 0 && end >= Len && col + Len <= cols) {
#pragma unroll
      for (int i = 0; i < Len; ++i) pack[i] = first_[place + i * col_stride_];
      return pack;
    }
#pragma unroll
    for (int i = 0; i < Len; ++i) {
      load_or(pack[i], first_ + place, i >= begin && i < end, T(0));
      const bool wraps = ++col == cols;
      place += wraps ? row_stride_ - (cols - 1) * col_stride_ : col_stride_, col = wraps ? 0 : col;
    }
    return pack;
  }

 private:
  const T* first_;
  int row_stride_, col_stride_;
};

}  // namespace tilekit::detail
