// One axis of a tensor, in packs wherever its addresses allow.
#pragma once

#include "../core/pack.hpp"
#include "matrix.hpp"

namespace tilekit {

/// `len` elements at any stride. `T` is `const` for an input.
template <class T> struct Line {
  using Element = detail::remove_const_t<T>;

  T* data;
  int64_t len, stride;

  __device__ __forceinline__ T& operator[](int64_t i) const { return data[i * stride]; }

  /// How many elements the first lies past the start of an aligned pack of `N`.
  template <int N> __device__ __forceinline__ int lead() const {
    return stride == 1 ? misalignment(data, N * sizeof(T)) / sizeof(T) : 0;
  }

  /// The `N` elements from `first`. Those outside the line are `fill`.
  template <int N>
  __device__ __forceinline__ Pack<Element, N> load(int64_t first, Element fill = Element(0)) const {
    // The ways meet as one word, so that none of them has to wait for its load to take it apart.
    using Word = detail::Word<sizeof(T) * N>;
    const bool is_run = stride == 1 && first >= 0 && first + N <= len;
    Word word;
    if (is_run && misalignment(data + first, sizeof(Word)) == 0) {
      word = *reinterpret_cast<const Word*>(data + first);
    } else if (sizeof(Word) == max_pack_bytes && is_run && first >= N && first + 2 * N <= len) {
      word = detail::bit_cast<Word>(load_pack_unaligned<N>(data + first));
    } else {
      word = detail::bit_cast<Word>(load_elements<N>(first, fill));
    }
    return detail::bit_cast<Pack<Element, N>>(word);
  }

  /// The same, one at a time, so that no other is read.
  template <int N>
  __device__ __forceinline__ Pack<Element, N> load_elements(int64_t first,
                                                            Element fill = Element(0)) const {
    Pack<Element, N> pack;
    each_of<N>(first,
               [&](int i, T* at, bool inside) { detail::load_or(pack[i], at, inside, fill); });
    return pack;
  }

  /// Elements outside the line are dropped.
  template <int N>
  __device__ __forceinline__ void store(int64_t first, const Pack<Element, N>& pack) const {
    const bool is_run = stride == 1 && first >= 0 && first + N <= len;
    if (is_run && misalignment(data + first, sizeof(pack)) == 0) {
      detail::store_whole(data + first, pack);
    } else {
      each_of<N>(first, [&](int i, T* at, bool inside) {
        if (inside) *at = pack[i];
      });
    }
  }

 private:
  template <int N, class Visit>
  __device__ __forceinline__ void each_of(int64_t first, Visit visit) const {
    const int64_t left = len - first;
    const int begin = first < 0 ? int(-first) : 0, end = left > N ? N : left < 0 ? 0 : int(left);
    T* at = data + first * stride;
#pragma unroll
    for (int i = 0; i < N; ++i, at += stride) visit(i, at, i >= begin && i < end);
  }
};

/// The first axis of a view, at the `index`th combination of the others.
template <class T>
__device__ __forceinline__ Line<T> line(const detail::Strided<T>& view, size_t index = 0) {
  return {view.data() + detail::offset_of(view, 1, view.rank(), index), int64_t(view.shape(0)),
          view.stride(0)};
}

}  // namespace tilekit
