// Lines that lie side by side, for a thread to walk down several at once.
#pragma once

#include "../core/pack.hpp"
#include "../platform/prefetch.hpp"
#include "../platform/registers.hpp"
#include "matrix.hpp"

namespace tilekit::detail {

/// Up to `N` lines along a view's first axis, side by side along its last. `T` is `const` for an
/// input.
template <class T, int N> struct Columns {
  using Element = remove_const_t<T>;

  T* data;
  int64_t row_stride, col_stride;
  /// The lines that exist, and the first's index among all of the view's and the step to the next.
  int count;
  size_t first, step;
  bool in_packs;

  /// The `index`th group of a view's lines, of which there are `groups` along the last axis. With
  /// `in_packs` a group's lines are neighbours, and each row is an aligned pack. Else they are
  /// `groups` apart, so that neighbouring threads have neighbouring elements.
  __device__ __forceinline__ Columns(const Strided<T>& view, size_t index, size_t groups,
                                     bool in_packs)
      : row_stride(view.stride(0)), in_packs(in_packs) {
    const int last = view.rank() - 1;
    const auto [outer, group] = divide(index, groups);
    const size_t across = view.shape(last), col = in_packs ? group * N : group;
    step = in_packs ? 1 : groups, first = outer * across + col;
    data = view.data() + offset_of(view, 1, last, outer) + int64_t(col) * view.stride(last);
    col_stride = int64_t(step) * view.stride(last), count = 0;
#pragma unroll
    for (int i = 0; i < N; ++i) count += col + i * step < across;
  }

  /// Whether the `i`th line exists. AMD has no room to keep the answers.
  __device__ __forceinline__ bool has(int i) const { return i < afresh(count); }

  /// `Rows` rows from the `first`, `step` apart, with zeros from the `end`th on. All are in flight
  /// at once.
  template <int Rows>
  __device__ __forceinline__ Pack<Pack<Element, N>, Rows> load(size_t first, int step,
                                                               int end) const {
    // The ways meet as words, so that neither has to wait for its loads to take them apart.
    using Word = Word<sizeof(T) * N>;
    Pack<Word, Rows> words{};
    T* at = data + int64_t(first) * row_stride;
    if (in_packs) {
#pragma unroll
      for (int row = 0; row < Rows; ++row, at += step * row_stride) {
        if (row < end) words[row] = *TILEKIT_TEST_ALIGNMENT(reinterpret_cast<const Word*>(at));
      }
    } else {
      words = bit_cast<Pack<Word, Rows>>(load_elements<Rows>(at, step, end));
    }
    return bit_cast<Pack<Pack<Element, N>, Rows>>(words);
  }

  /// The first `Len` lines of such rows, an element at a time. Others of the thread's stand in for
  /// those that it lacks: under conditions, ptxas would wait for each load in turn.
  template <int Rows, int Len>
  __device__ __forceinline__ Pack<Pack<Element, Len>, Rows> load_any(size_t first, int step,
                                                                     int end) const {
    Pack<Pack<Element, Len>, Rows> rows;
    const T* at = data + int64_t(first) * row_stride;
    const int64_t apart = unhoisted(col_stride);
#pragma unroll
    for (int row = 0; row < Rows; at += ++row < end ? step * row_stride : 0) {
      const T* own = at;
#pragma unroll
      for (int i = 0; i < Len; own += has(++i) ? apart : 0) rows[row][i] = *own;
    }
    return rows;
  }

  __device__ __forceinline__ void prefetch(size_t row) const {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (i < (in_packs ? 1 : count))
        tilekit::prefetch(data + int64_t(row) * row_stride + i * col_stride);
    }
  }

  __device__ __forceinline__ void store(size_t row, const Pack<Element, N>& pack) const {
    T* const at = data + int64_t(row) * row_stride;
    if (in_packs) return store_pack(at, pack);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (has(i)) at[i * col_stride] = pack[i];
    }
  }

 private:
  template <int Rows>
  __device__ __forceinline__ auto load_elements(T* at, int step, int end) const {
    Pack<Pack<Element, N>, Rows> rows;
    // In whole registers until all have been asked for.
    using Bits = Word<sizeof(T)>;
    conditional_t<(sizeof(T) < 4), uint32_t, Bits> held[Rows][N] = {};
#pragma unroll
    for (int row = 0; row < Rows; ++row, at += step * row_stride) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (row < end && has(i)) held[row][i] = bit_cast<Bits>(at[i * col_stride]);
      }
    }
#pragma unroll
    for (int i = 0; i < Rows * N; ++i) {
      rows[i / N][i % N] = bit_cast<Element>(Bits(held[i / N][i % N]));
    }
    return rows;
  }
};

}  // namespace tilekit::detail
