// How results leave an sm_90 kernel: a box at a time through shared memory, by TMA where it can.
#pragma once

#include "../../platform/sm80/ldmatrix.hpp"
#include "../global.hpp"
#include "../operands.hpp"
#include "tma.hpp"

namespace tilekit::detail::sm90 {

/// The start of the dynamic shared memory. Each warp has two boxes, and fills one while the other
/// is sent.
template <class Warps> struct __align__(1024) Staging {
  char boxes[Warps::count][2][store_box_rows * box_bytes];
  /// The box that each warp fills next.
  unsigned turns[Warps::count];

  static __device__ __forceinline__ Staging& get() {
    extern __shared__ __align__(1024) char tilekit_pipeline_memory[];
    return *reinterpret_cast<Staging*>(tilekit_pipeline_memory);
  }

  /// Each warp that computes calls these first and last.
  static __device__ __forceinline__ void open() {
    if (lane_id() == 0) get().turns[Warps::index()] = 0;
    __syncwarp();
  }
  static __device__ __forceinline__ void close() { hopper::await_store_groups<0>(); }
};

template <class T> using Box = SharedTile<T, Extent<store_box_rows, box_bytes / sizeof(T)>>;

/// With the fragments of this warp's `i`th row from the `first`.
template <class T, class Shape>
__device__ __forceinline__ void fill(Box<T>& box, const Tile<T, Shape>& tile, int i, int first) {
  using Atom = typename Shape::Atom;
  const int lane = lane_id();
#pragma unroll
  for (int j = 0; j < Box<T>::cols / 16; ++j) {
    // A narrow tile's last fragment fills the rest, as all of the box is read.
    const int from = min(first + j, Shape::across - 1);
    if constexpr (sizeof(T) == 2) {
      const Place matrix = Atom::place(0, lane / 8 * 2);
      T* const row = box.at(Box<T>::offset({matrix.row + lane % 8, matrix.col}, {0, 16 * j}));
      store_matrices(row, bit_cast<uint4>(fragment_of(tile, i, from)));
    } else {
#pragma unroll
      for (int p = 0; p < Atom::packs; ++p) {
        const Place place = Atom::place(lane, p * Atom::pack_len);
        store_pack(&box(place.row, 16 * j + place.col),
                   tile.packs[Shape::first_pack(i, from) + p]);
      }
    }
  }
}

/// `to` starts where the box does, and has rows of whole, aligned packs.
template <class T> __device__ __forceinline__ void send_packs(const Box<T>& box, Matrix<T> to) {
  constexpr int len = max_pack_bytes / sizeof(T);
  const int col = lane_id() % 8 * len;
#pragma unroll
  for (int i = 0, row = lane_id() / 8; i < 4; ++i, row += 4) {
    const auto pack = load_pack<len>(&box(row, col));
    if (row < int(to.rows) && col < int(to.cols)) {
      store_pack(to.data + row * to.row_stride + col, pack);
    }
  }
}

/// Neighbouring lanes take neighbours in memory, whichever way `to` lies.
template <class T> __device__ __forceinline__ void send_elements(const Box<T>& box, Matrix<T> to) {
  constexpr int across = (Box<T>::cols + 31) / 32, down = 16 / across < 8 ? 16 / across : 8;
  const int lane = lane_id(), rows = to.rows, cols = to.cols;
  if (to.col_stride != 1) {
#pragma unroll 1
    for (int row = lane % 16, col = lane / 16; row < rows && col < cols; col += 2) {
      to(row, col) = box(row, col);
    }
    return;
  }
  T* line = to.data + lane;
#pragma unroll 1
  for (int top = 0; top < rows; top += down) {
    // With so few warps, only loads that are in flight together hide their wait.
    T held[down][across];
#pragma unroll
    for (int i = 0; i < down * across; ++i) {
      const int col = (lane + i % across * 32) % Box<T>::cols;
      held[i / across][i % across] = down == 8 ? *(&box(i / across, col) + top * Box<T>::cols)
                                               : box(top + i / across, col);
    }
#pragma unroll
    for (int i = 0; i < down; ++i, line += to.row_stride) {
#pragma unroll
      for (int j = 0; j < across; ++j) {
        if (top + i < rows && lane + 32 * j < cols) line[32 * j] = held[i][j];
      }
    }
  }
}

/// Of the tile's first `extent`, whose rows are a multiple of 16. The loop stays rolled, so that
/// the ways of sending are compiled once.
template <class T, class Shape>
__device__ __forceinline__ void store(const TiledMut<T>& to, const Tile<T, Shape>& tile, Coord at,
                                      Place extent) {
  using Warps = typename Shape::Warps;
  constexpr int pack_len = max_pack_bytes / sizeof(T), per_box = Box<T>::cols / 16;
  constexpr int across = (Shape::across + per_box - 1) / per_box;
  const Matrix<T> matrix = to.matrix(at);
  if (!holds(matrix, at)) return;
  const int warp = uniform(Warps::index()), top = at.row + 16 * warp;
  const int bottom = min(to.rows(), at.row + extent.row);
  const int right = min(to.cols(), at.col + extent.col);
  const bool is_aligned = to.has_map() && at.col % pack_len == 0;
  auto& staging = Staging<Warps>::get();
  unsigned turn = staging.turns[warp];
#pragma unroll 1
  for (int index = 0; index < Shape::down * across; ++index) {
    const Place step = Shape::fragment_corner(index / across, index % across * per_box);
    const Coord own = at.at(top + step.row, at.col + step.col);
    if (own.row >= bottom || own.col >= right) continue;
    auto& box = *reinterpret_cast<Box<T>*>(staging.boxes[warp][turn]);
    hopper::await_store_groups<1>();
    __syncwarp();
#pragma unroll
    for (int each = 0; each < Shape::down * across; ++each) {
      if (each == index) fill(box, tile, each / across, each % across * per_box);
    }
    turn ^= 1;
    if (lane_id() == 0) staging.turns[warp] = turn;
    hopper::publish_writes();
    __syncwarp();
    // TMA writes whole boxes up to the matrix's edge, and whole packs even past it.
    const bool is_whole = own.col + Box<T>::cols <= right, ends_evenly = right % pack_len == 0;
    if (is_aligned && (is_whole || (ends_evenly && right == to.cols()))) {
      if (lane_id() == 0) hopper::store_tile(to.map(), corner(own), hopper::shared_address(&box));
    } else {
      const Matrix<T> part{&matrix(own.row, own.col), unsigned(min(16, bottom - own.row)),
                           unsigned(min(Box<T>::cols, right - own.col)), matrix.row_stride,
                           matrix.col_stride};
      is_aligned && ends_evenly ? send_packs(box, part) : send_elements(box, part);
    }
    hopper::end_store_group();
  }
}

}  // namespace tilekit::detail::sm90
