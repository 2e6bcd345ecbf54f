// Copies from global to shared memory by a block's threads: with cp.async, or through registers.
#pragma once

#include "../platform/load_hints.hpp"
#include "../platform/registers.hpp"
#include "../platform/sm80/cp_async_zfill.hpp"
#include "scattered.hpp"

namespace tilekit {

/// Says of a copy that all blocks of the cluster make the same one, so they can share the work.
struct Multicast : LoadHint {};

namespace detail {

/// For what an address is worked out from. Beside floats' sums there are no registers to keep that.
template <class T> __device__ __forceinline__ int64_t reckoned(int64_t value) {
  return sizeof(T) == 8 ? afresh(value) : unhoisted(value);
}

/// A thread's packs of a shared tile, and where they come from. Neighbouring threads have
/// neighbouring packs of one panel, and go down it together.
template <class Shared, int Threads> class PacksOfThread {
 protected:
  using T = typename Shared::Element;
  static constexpr int pack_len = max_pack_bytes / sizeof(T);
  static constexpr int packs_across = Shared::panel_cols / pack_len,
                       rows_at_once = Threads / packs_across;
  static constexpr int per_panel = (Shared::rows + rows_at_once - 1) / rows_at_once;
  static_assert(rows_at_once % 8 == 0, "these threads are too few, or not whole pairs of warps");

 public:
  static constexpr int count = per_panel * (Shared::cols / Shared::panel_cols);

  __device__ __forceinline__ PacksOfThread(const Tiled<T>& from, Coord at, bool reads = true) {
    start(from.matrix(at), at, reads);
  }

  /// A single row may have any stride, and even a source that is not read must be aligned.
  __device__ __forceinline__ PacksOfThread(Matrix<const T> matrix, Coord at, bool reads = true) {
    if (matrix.rows <= 1) matrix.row_stride = 0;
    if (sizeof(T) >= 4) matrix.row_stride = reckoned<T>(matrix.row_stride);
    start(matrix, at, reads);
  }

  /// A tile may have too few rows to go round.
  static __device__ __forceinline__ bool exists(int i) {
    return Shared::rows % rows_at_once == 0 || first().row + step(i).row < Shared::rows;
  }

  static __device__ __forceinline__ uint4* target(Shared& tile, int i) {
    return reinterpret_cast<uint4*>(tile.at(Shared::offset(first(), step(i))));
  }

  __device__ __forceinline__ const T* source(int i) const {
    return source_ + step(i).row * row_stride_ + step(i).col;
  }

  /// A launch sees to it that rows are whole packs, or go on with zeros to the end of one.
  __device__ __forceinline__ bool is_inside(int i) const {
    return unsigned(row_ + step(i).row) < unsigned(cols_left_ > step(i).col ? rows_ : 0);
  }

 protected:
  __device__ __forceinline__ void start(const Matrix<const T>& matrix, Coord at, bool reads) {
    row_ = at.row + first().row, rows_ = reads ? int(matrix.rows) : 0;
    cols_left_ = int(matrix.cols) - at.col - first().col, row_stride_ = matrix.row_stride;
    source_ = matrix.data + row_ * row_stride_ + (at.col + first().col);
  }

  static __device__ __forceinline__ Place first() {
    return {int(threadIdx.x / packs_across), int(threadIdx.x % packs_across * pack_len)};
  }
  static __device__ __forceinline__ Place step(int i) {
    return {i % per_panel * rows_at_once, i / per_panel * Shared::panel_cols};
  }

  const T* source_;
  int64_t row_stride_;
  int row_, rows_, cols_left_;
};

/// The same of gathered rows.
template <class Shared, int Threads> class GatheredPacks : public PacksOfThread<Shared, Threads> {
  using Base = PacksOfThread<Shared, Threads>;
  using T = typename Shared::Element;

 public:
  __device__ __forceinline__ GatheredPacks(const Gathered<T>& from, Coord at, bool reads = true)
      : Base(from.source, {0, 0, -Base::first().row, at.col}) {
#pragma unroll
    for (int i = 0; i < Base::per_panel; ++i)
      indices_[i] = from.index(reads ? at.row + Base::first().row + Base::step(i).row : -1);
  }

  __device__ __forceinline__ const T* source(int i) const {
    return this->source_ + indices_[i % Base::per_panel] * this->row_stride_ + Base::step(i).col;
  }

  __device__ __forceinline__ bool is_inside(int i) const {
    return indices_[i % Base::per_panel] >= 0 && this->cols_left_ > Base::step(i).col;
  }

 private:
  int indices_[Base::per_panel];
};

template <class Shared, int Threads, class From>
using PacksFrom = conditional_t<is_same<From, Gathered<typename Shared::Element>>,
                                GatheredPacks<Shared, Threads>, PacksOfThread<Shared, Threads>>;

/// A thread's single elements of a shared tile, from a matrix at any strides. It goes down a column
/// of every 16, and its neighbours lie along whichever axis is the denser.
template <class Shared, int Threads> class ElementsOfThread {
  using T = typename Shared::Element;
  static constexpr int across = Shared::cols % 16 == 0 ? 16 : Shared::cols % 8 == 0 ? 8 : 4;
  static constexpr int rows_at_once = Threads / across,
                       down = (Shared::rows + rows_at_once - 1) / rows_at_once;
  static_assert(rows_at_once % 8 == 0, "a matrix at any strides takes a multiple of 128 threads");

 public:
  static constexpr int count = down * (Shared::cols / across);

  __device__ __forceinline__ ElementsOfThread(const Matrix<const T>& matrix, Coord at,
                                              bool reads = true)
      : matrix_(matrix) {
    const int thread = reckoned<T>(threadIdx.x);
    // 8 rows by 4 columns are whole sectors, and share no bank.
    first_ = abs(matrix.row_stride) < abs(matrix.col_stride)
                 ? Place{thread % 8 + thread / (8 * across) * 8, thread / 8 % across}
                 : Place{thread / across, thread % across};
    own_ = {at.row + first_.row, at.col + first_.col};
    matrix_.row_stride = reckoned<T>(matrix.row_stride),
    matrix_.col_stride = reckoned<T>(matrix.col_stride);
    if (!reads) matrix_.rows = 0;
  }

  /// Calls `visit(i, target, source, is_inside)`.
  template <class Visit>
  __device__ __forceinline__ void each(Shared& tile, const Visit& visit) const {
#pragma unroll
    for (int left = 0; left < Shared::cols; left += across) {
      const T* source = &matrix_(int64_t(own_.row), own_.col + left);
      const unsigned rows = own_.col + left < int(matrix_.cols) ? matrix_.rows : 0;
#pragma unroll
      for (int i = 0; i < down; ++i, source += rows_at_once * matrix_.row_stride) {
        const int below = i * rows_at_once;
        if (Shared::rows % rows_at_once != 0 && first_.row + below >= Shared::rows) continue;
        visit(left / across * down + i, tile.at(Shared::offset(first_, {below, left})), source,
              unsigned(own_.row + below) < rows);
      }
    }
  }

 private:
  Matrix<const T> matrix_;
  Place first_, own_;
};

/// Whether `copy` takes this source at any strides.
template <class From> inline constexpr bool may_be_strided = false;
template <class T> inline constexpr bool may_be_strided<Matrix<const T>> = sizeof(T) >= 4;

/// For `ScatteredPacks::each_source`.
struct CopyPack {
  __device__ __forceinline__ void operator()(int, uint4* slot, const void* source,
                                             bool is_inside) const {
    copy_async_or_zeros(slot, source, is_inside);
  }
};

/// Packs have no branch, so that ptxas can spread them among the products.
template <int Threads, bool Scatters = false> struct AsyncCopy {
  /// Without it, the tile becomes zeros.
  bool reads;

  template <class T, class Shape, class From>
  __device__ __forceinline__ void operator()(SharedTile<T, Shape>& to, const From& from, Coord at,
                                             LoadHint = {}) {
    if constexpr (may_be_strided<From>) {
      if (!from.lies_in_packs()) {
        const auto copy = [](int, T* target, const T* source, bool is_inside) {
          copy_element_or_zero(target, source, is_inside);
        };
        return ElementsOfThread<SharedTile<T, Shape>, Threads>(from, at, reads).each(to, copy);
      }
    }
    using Packs = PacksFrom<SharedTile<T, Shape>, Threads, From>;
    const Packs packs(from, at, reads);
#pragma unroll
    for (int i = 0; i < Packs::count; ++i) {
      if (Packs::exists(i))
        copy_async_or_zeros(Packs::target(to, i), packs.source(i), packs.is_inside(i));
    }
  }

  template <class T, class Shape, class Find>
  __device__ __forceinline__ void operator()(SharedTile<T, Shape>& to, const Scattered<Find>& from,
                                             Coord at, LoadHint = {}) {
    static_assert(Scatters || sizeof(Find) == 0, "the policy must say that it `scatters`");
    using Packs = ScatteredPacks<SharedTile<T, Shape>, Threads, typename Scattered<Find>::Element>;
    Packs::each_source(to, Packs::find(from, at, reads), at.col, from.cols, CopyPack{});
  }
};

/// One half of a copy through registers. Both halves are given the same copies in the same order.
template <int Threads, bool Writes> struct HalfCopy {
  Pack<uint32_t, 4>* held;

  template <class T, class Shape, class From>
  __device__ __forceinline__ void operator()(SharedTile<T, Shape>& to, const From& from, Coord at,
                                             LoadHint = {}) {
    using Packs = PacksFrom<SharedTile<T, Shape>, Threads, From>;
    Pack<uint32_t, 4>* const own = held;
    held += Packs::count;
    if constexpr (may_be_strided<From>) {
      using Elements = ElementsOfThread<SharedTile<T, Shape>, Threads>;
      constexpr int len = max_pack_bytes / sizeof(T);
      static_assert(Elements::count <= len * Packs::count);
      if (!from.lies_in_packs()) {
#pragma unroll
        for (int i = 0; !Writes && i < Packs::count; ++i) own[i] = {};
        return Elements(from, at).each(to, [&](int i, T* target, const T* source, bool is_inside) {
          auto pack = bit_cast<Pack<T, len>>(own[i / len]);
          if (Writes) *target = pack[i % len];
          if (!Writes) load_or(pack[i % len], source, is_inside, T(0));
          own[i / len] = bit_cast<Pack<uint32_t, 4>>(pack);
        });
      }
    }
    const Packs packs(from, at);
#pragma unroll
    for (int i = 0; i < Packs::count; ++i) {
      if constexpr (Writes) {
        if (Packs::exists(i)) store_pack(&Packs::target(to, i)->x, own[i]);
      } else {
        own[i] = {};
        if (Packs::exists(i) && packs.is_inside(i)) {
          own[i] = load_pack<4>(reinterpret_cast<const uint32_t*>(packs.source(i)));
        }
      }
    }
  }

  template <class T, class Shape, class Find>
  __device__ __forceinline__ void operator()(SharedTile<T, Shape>& to, const Scattered<Find>& from,
                                             Coord at, LoadHint = {}) {
    using Packs = ScatteredPacks<SharedTile<T, Shape>, Threads, typename Scattered<Find>::Element>;
    static_assert(Packs::groups == 1, "without cp.async a warp takes up to a wave of rows");
    // As many for either type, so that a choice between two sources leaves the indices constant.
    constexpr int count = ScatteredPacks<SharedTile<T, Shape>, Threads, T>::count;
    Pack<uint32_t, 4>* const own = held;
    held += count;
    if constexpr (Writes) {
      Packs::fill(to, [&](int i, const uint4*) { return own[i]; });
    } else {
#pragma unroll
      for (int i = 0; i < count; ++i) own[i] = {};
      const auto read = [&](int i, uint4*, const void* source, bool inside) {
        if (inside) own[i] = load_pack<4>(static_cast<const uint32_t*>(source));
      };
      Packs::each_source(to, Packs::find(from, at, true), at.col, from.cols, read);
    }
  }
};

}  // namespace detail
}  // namespace tilekit
