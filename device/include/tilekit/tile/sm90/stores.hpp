// How results leave an sm_90 kernel: a box at a time through shared memory, by TMA where it can.
#pragma once

#include "../../platform/sm80/ldmatrix.hpp"
#include "../global.hpp"
#include "../operands.hpp"
#include "tma.hpp"

namespace tilekit::detail::sm90 {

template <class T> using Box = SharedTile<T, Extent<store_box_rows, box_bytes / sizeof(T)>>;

/// The start of the dynamic shared memory: a header, and two or four boxes for each warp. It fills
/// one while the others are sent.
template <class Warps> class Staging {
 public:
  /// A pipeline may have the second half of the header.
  static constexpr int header_bytes = 1024;

  static __host__ __device__ constexpr unsigned bytes(unsigned boxes) {
    return header_bytes + boxes * Warps::count * store_box_rows * box_bytes;
  }

  /// Each warp that computes calls these first and last.
  static __device__ __forceinline__ void open(unsigned boxes) {
    if (lane_id() == 0) own() = make_uint2(0, boxes - 1);
    __syncwarp();
  }
  static __device__ __forceinline__ void close() { hopper::await_store_groups<0>(); }

  /// For one store.
  __device__ __forceinline__ Staging() : state_(own()) {}

  /// Waits until the next box is free.
  template <class T> __device__ __forceinline__ Box<T>& take() {
    state_.y == 1 ? hopper::await_store_groups<1>() : hopper::await_store_groups<3>();
    __syncwarp();
    const unsigned offset = bytes(state_.x) + Warps::index() * store_box_rows * box_bytes;
    state_.x = (state_.x + 1) & state_.y;
    if (lane_id() == 0) own().x = state_.x;
    return *reinterpret_cast<Box<T>*>(memory() + offset);
  }

  /// The box that another warp took before the last barrier with it.
  template <class T> static __device__ __forceinline__ Box<T>& taken_by(int warp) {
    const uint2 state = reinterpret_cast<uint2*>(memory())[warp];
    const unsigned offset = bytes((state.x - 1) & state.y) + warp * store_box_rows * box_bytes;
    return *reinterpret_cast<Box<T>*>(memory() + offset);
  }

 private:
  static __device__ __forceinline__ char* memory() {
    extern __shared__ __align__(1024) char tilekit_pipeline_memory[];
    return tilekit_pipeline_memory;
  }

  /// This warp's next box, and its last.
  static __device__ __forceinline__ uint2& own() {
    return reinterpret_cast<uint2*>(memory())[Warps::index()];
  }

  uint2 state_;
};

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
        store_pack(&box(place.row, 16 * j + place.col), tile.packs[Shape::first_pack(i, from) + p]);
      }
    }
  }
}

/// `to` starts where the box does, and has rows of whole, aligned packs.
template <class T> __device__ __forceinline__ void send_packs(const Box<T>& box, Matrix<T> to) {
  constexpr int len = max_pack_bytes / sizeof(T);
  const int col = lane_id() % 8 * len;
  Pack<T, len> packs[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) packs[i] = load_pack<len>(&box(lane_id() / 8 + 4 * i, col));
#pragma unroll
  for (int i = 0, row = lane_id() / 8; i < 4; ++i, row += 4) {
    if (row < int(to.rows) && col < int(to.cols)) {
      store_whole(to.data + row * to.row_stride + col, packs[i]);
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
      held[i / across][i % across] =
          down == 8 ? *(&box(i / across, col) + top * Box<T>::cols) : box(top + i / across, col);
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

/// Of the tile's first `extent`.
template <class T, class Shape>
__device__ __forceinline__ void store(const TiledMut<T>& to, const Tile<T, Shape>& tile, Coord at,
                                      Place extent) {
  constexpr int pack_len = max_pack_bytes / sizeof(T), per_box = Box<T>::cols / 16;
  constexpr int across = (Shape::across + per_box - 1) / per_box, boxes = Shape::down * across;
  if (unsigned(at.row) >= unsigned(to.rows()) || unsigned(at.col) >= unsigned(to.cols())) return;
  // After a branch that seems to part the lanes, ptxas keeps the mainloop out of uniform registers.
  const int rows = min(to.rows() - at.row, extent.row) - uniform(Shape::warp_corner().row);
  const int room = to.cols() - at.col, cols = min(room, extent.col);
  const auto step = [](int box) {
    return Shape::fragment_corner(box / across, box % across * per_box);
  };
  const auto exists = [&](int box) { return step(box).row < rows && step(box).col < cols; };
  const auto place = [&](int box) {
    return at.at(at.row + Shape::warp_corner().row + step(box).row, at.col + step(box).col);
  };
  const auto send = [&](const Box<T>& box, Coord own) {
    if (lane_id() == 0) hopper::store_tile(to.map(), corner(own), hopper::shared_address(&box));
  };
  // TMA writes whole boxes up to the matrix's edge, and whole packs even past it.
  const bool is_aligned = to.has_map() && at.col % pack_len == 0,
             ends_evenly = cols % pack_len == 0;
  Staging<typename Shape::Warps> staging;
  const bool has_whole_rows = extent.row % store_box_rows == 0 || extent.row >= to.rows() - at.row;
  if (is_aligned && has_whole_rows && (cols % Box<T>::cols == 0 || (ends_evenly && cols == room))) {
#pragma unroll
    for (int index = 0; index < boxes; ++index) {
      if (!exists(index)) continue;
      Box<T>& box = staging.template take<T>();
      fill(box, tile, index / across, index % across * per_box);
      hopper::publish_writes();
      __syncwarp();
      send(box, place(index)), hopper::end_store_group();
    }
    return;
  }
  const Matrix<T> matrix = to.matrix(at);
  // It stays rolled, so that the ways of sending are compiled once.
#pragma unroll 1
  for (int index = 0; index < boxes; ++index) {
    if (!exists(index) || matrix.rows == 0) continue;
    Box<T>& box = staging.template take<T>();
#pragma unroll
    for (int each = 0; each < boxes; ++each) {
      if (each == index) fill(box, tile, each / across, each % across * per_box);
    }
    __syncwarp();
    const Coord own = place(index);
    const Matrix<T> part{&matrix(own.row, own.col), unsigned(min(16, rows - step(index).row)),
                         unsigned(min(Box<T>::cols, cols - step(index).col)), matrix.row_stride,
                         matrix.col_stride};
    if (is_aligned && ends_evenly) {
      send_packs(box, part);
    } else {
      send_elements(box, part);
    }
    hopper::end_store_group();
  }
}

/// The transpose of a tile of 16 bits in which a lane's two rows are neighbours. A warp's rows are
/// only a sector of each line, so a warpgroup fills its four boxes together.
template <class T, class Shape>
__device__ __forceinline__ void store_paired_transpose(const TiledMut<T>& to,
                                                       const Tile<T, Shape>& tile, Coord at) {
  using Warps = typename Shape::Warps;
  static_assert(sizeof(T) == 2 && Shape::down == 1 && Shape::across % 4 == 0);
  const int warp = uniform(Warps::index()), group = warp / 4;
  const int left = at.col + 64 * group, cols = to.cols() - left;
  if (cols <= 0) return;
  // The lower named barriers are for ping-pong.
  const auto meet = [&] { hopper::sync_named<128>(11 + group); };
  const bool is_whole = to.has_map() && left % 8 == 0 && (cols >= 64 || cols % 8 == 0);
  Staging<Warps> staging;
#pragma unroll
  for (int first = 0; first < Shape::across; first += 4) {
    if (at.row + 16 * first >= to.rows()) break;
    const Box<T>& own = staging.template take<T>();
    meet();
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      Box<T>& box = staging.template taken_by<T>(4 * group + j);
      const auto values = fragment_of(tile, 0, first + j);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const Pack<T, 2> pair{values[Shape::Atom::index(0, i)], values[Shape::Atom::index(1, i)]};
        const Place place{lane_id() % 4 * 2 + i % 2, warp % 4 * 16 + lane_id() / 4 * 2};
        store_pack(box.at(Box<T>::offset(place, {i / 2 * 8, 0})), pair);
      }
    }
    hopper::publish_writes();
    meet();
    const Coord place = at.at(at.row + 16 * (first + warp % 4), left);
    const Matrix<T> matrix = to.matrix(at);
    if (is_whole && place.row < to.rows()) {
      if (lane_id() == 0) hopper::store_tile(to.map(), corner(place), hopper::shared_address(&own));
    } else if (place.row < int(matrix.rows)) {
      send_elements(own, {&matrix(place.row, left), unsigned(min(16, to.rows() - place.row)),
                          unsigned(min(64, cols)), matrix.row_stride, matrix.col_stride});
    }
    hopper::end_store_group();
  }
}

}  // namespace tilekit::detail::sm90
