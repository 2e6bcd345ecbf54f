// Copies from global to shared memory by a block's threads: with cp.async, or through registers.
#pragma once

#include "../platform/sm80/cp_async_zfill.hpp"
#include "swizzled.hpp"
#include "tiled.hpp"

namespace tilekit {

/// Says of a copy that all blocks of the cluster make the same one, so they can share the work.
struct Multicast {};

namespace detail {

/// A thread's packs of a shared tile, and where they come from. Neighbouring threads have
/// neighbouring packs of one panel, and go down it together.
template <class Shared, int Threads> class PacksOfThread {
  using T = typename Shared::Element;
  static constexpr int pack_len = max_pack_bytes / sizeof(T);
  static constexpr int packs_across = Shared::panel_cols / pack_len,
                       rows_at_once = Threads / packs_across;
  static constexpr int per_panel = (Shared::rows + rows_at_once - 1) / rows_at_once;
  static_assert(rows_at_once % 8 == 0, "these threads are too few, or not whole pairs of warps");

 public:
  static constexpr int count = per_panel * (Shared::cols / Shared::panel_cols);

  __device__ __forceinline__ PacksOfThread(const Tiled<T>& from, Coord at, bool reads = true)
      : PacksOfThread(from.matrix(at), at, reads) {}

  __device__ __forceinline__ PacksOfThread(const Matrix<const T>& matrix, Coord at,
                                           bool reads = true) {
    row_ = at.row + first().row, rows_ = reads ? int(matrix.rows) : 0;
    cols_left_ = int(matrix.cols) - at.col - first().col, row_stride_ = matrix.row_stride;
    source_ = matrix.data + row_ * row_stride_ + (at.col + first().col);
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

 private:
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

/// It has no branch, so that ptxas can spread them among the products.
template <int Threads> struct AsyncCopy {
  /// Without it, the tile becomes zeros.
  bool reads;

  template <class T, class Shape, class From>
  __device__ __forceinline__ void operator()(SharedTile<T, Shape>& to, const From& from, Coord at,
                                             Multicast = {}) {
    using Packs = PacksOfThread<SharedTile<T, Shape>, Threads>;
    const Packs packs(from, at, reads);
#pragma unroll
    for (int i = 0; i < Packs::count; ++i) {
      if (Packs::exists(i))
        copy_async_or_zeros(Packs::target(to, i), packs.source(i), packs.is_inside(i));
    }
  }
};

/// One half of a copy through registers. Both halves are given the same copies in the same order.
template <int Threads, bool Writes> struct HalfCopy {
  Pack<uint32_t, 4>* held;

  template <class T, class Shape, class From>
  __device__ __forceinline__ void operator()(SharedTile<T, Shape>& to, const From& from, Coord at,
                                             Multicast = {}) {
    using Packs = PacksOfThread<SharedTile<T, Shape>, Threads>;
    const Packs packs(from, at);
#pragma unroll
    for (int i = 0; i < Packs::count; ++i, ++held) {
      if constexpr (Writes) {
        if (Packs::exists(i)) store_pack(&Packs::target(to, i)->x, *held);
      } else {
        *held = {};
        if (Packs::exists(i) && packs.is_inside(i)) {
          *held = load_pack<4>(reinterpret_cast<const uint32_t*>(packs.source(i)));
        }
      }
    }
  }
};

}  // namespace detail
}  // namespace tilekit
