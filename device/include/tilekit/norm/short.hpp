// Many rows of a few elements. A thread takes whole rows, one after another, from shared memory.
#pragma once

#include "caches.hpp"

namespace tilekit::skeletons::rows {

/// In registers. Results replace the values in shared memory.
template <class T> struct ShortRow {
  T* row;
  int cols;
  Pack<Wide<T>, 1> values[SHORT_COLS];

  __device__ __forceinline__ ShortRow(T* row, int cols) : row(row), cols(cols) {
#pragma unroll
    for (int i = 0; i < SHORT_COLS; ++i) {
      T value;
      load_or(value, row + i, i < cols, T(0.0f));
      values[i][0] = Wide<T>(value);
    }
  }

  __device__ __forceinline__ OtherRow<T> other_row(Line<const T> line, T absent) const {
    return {line, absent};
  }

  template <class Value, class Op, class Function>
  __device__ __forceinline__ Value fold(Value total, const Op& op, const Function& function) const {
    each([&](const Chunk<T, 1>& chunk) { total = op(total, function(chunk)); });
    return total;
  }

  template <class Function> __device__ __forceinline__ void store(const Function& function) const {
    each([&](const Chunk<T, 1>& chunk) { row[chunk.col] = function(chunk)[0]; });
  }

 private:
  template <class Visit> __device__ __forceinline__ void each(const Visit& visit) const {
#pragma unroll
    for (int i = 0; i < SHORT_COLS; ++i) {
      if (i > 0 && i >= cols) break;
      visit(Chunk<T, 1>(values[i], i));
    }
  }
};

}  // namespace tilekit::skeletons::rows
