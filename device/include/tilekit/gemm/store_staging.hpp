// How a warp's results leave a Hopper kernel while it goes on to its next tile.
#pragma once

#include "../core/pack.hpp"
#include "../platform/sm90/tma.hpp"
#include "../tile/matrix.hpp"

namespace tilekit::detail {

/// Two boxes of 16 rows of 128 bytes, in shared memory. One is filled while the other is sent.
template <class O> class StoreStaging {
 public:
  static constexpr int box_bytes = 16 * 128, box_cols = 128 / sizeof(O);

  __device__ __forceinline__ explicit StoreStaging(char* boxes) : boxes_(boxes) {}

  /// Sends 16 × 64 results, in the order of the accumulators, to `c` from `at` and up to the column
  /// `end`. Without a map, `c` may have any strides.
  __device__ __forceinline__ void send(const Pack<O, 32>& results, const Matrix<O>& c,
                                       const Optional<TensorMapMut<O>>& map, hopper::Corner at,
                                       int end) {
    const int lane = lane_id();
#pragma unroll
    for (int first = 0; first < 64; first += box_cols, at.col += box_cols, turn_ ^= box_bytes) {
      hopper::await_store_groups<1>();
      __syncwarp();
#pragma unroll
      for (int i = 0; i < box_cols / 2; i += 2) {
        const Pack<O, 2> pair{results[first / 2 + i], results[first / 2 + i + 1]};
        store_pack(cell(lane / 4 + i / 2 % 2 * 8, i / 4 * 8 + lane % 4 * 2), pair);
      }
      hopper::publish_writes();
      __syncwarp();
      if (map && at.col + box_cols <= end) {
        if (lane == 0) hopper::store_tile(*map, at, hopper::shared_address(boxes_ + turn_));
      } else if (map && end % pack_len == 0) {
        send_packs(c, at, end);
      } else if (at.col < end) {
        send_by_hand(c, at, end);
      }
      hopper::end_store_group();
    }
  }

  __device__ __forceinline__ void close() const { hopper::await_store_groups<0>(); }

 private:
  static constexpr int pack_len = max_pack_bytes / sizeof(O);

  __device__ __forceinline__ O* cell(int row, int col) const {
    return reinterpret_cast<O*>(boxes_ + turn_ + row * 128 + (col * sizeof(O) ^ row % 8 * 16));
  }

  /// For the front of a box. The map would write all of it, over the next tile.
  __device__ __forceinline__ void send_packs(const Matrix<O>& c, hopper::Corner at, int end) const {
    const int col = lane_id() % 8 * pack_len;
#pragma unroll
    for (int i = 0, row = lane_id() / 8; i < 4; ++i, row += 4) {
      const auto pack = load_pack<pack_len>(cell(row, col));
      if (at.row + row >= int(c.rows) || at.col + col >= end) continue;
      store_pack(c.data + (at.row + row) * c.row_stride + at.col + col, pack);
    }
  }

  /// Neighbouring lanes take neighbours in memory, whichever way `c` lies.
  __device__ __forceinline__ void send_by_hand(const Matrix<O>& c, hopper::Corner at,
                                               int end) const {
    const int rows = min(16, int(c.rows) - at.row), cols = min(box_cols, end - at.col);
    const int lane = lane_id();
    if (c.row_stride == 1 && c.col_stride != 1) {
#pragma unroll 1
      for (int row = lane % 16, col = lane / 16; row < rows && col < cols; col += 2) {
        c(at.row + row, at.col + col) = *cell(row, col);
      }
      return;
    }
    O* to = &c(at.row, at.col + lane);
    if (c.col_stride == 1 && rows == 16) {
      // With so few warps, only loads that are all in flight at once hide their wait.
      O held[box_cols / 2];
#pragma unroll
      for (int i = 0; i < box_cols / 2; ++i) held[i] = *cell(i % 16, lane + i / 16 * 32);
#pragma unroll
      for (int row = 0; row < 16; ++row, to += c.row_stride) {
#pragma unroll
        for (int col = 0; col < box_cols; col += 32) {
          if (lane + col < cols) to[col] = held[row + col / 2];
        }
      }
      return;
    }
#pragma unroll 1
    for (int row = 0; row < rows; ++row, to += c.row_stride) {
#pragma unroll
      for (int col = 0; col < box_cols; col += 32) {
        if (lane + col < cols) to[col * c.col_stride] = *cell(row, lane + col);
      }
    }
  }

  char* boxes_;
  unsigned turn_ = 0;
};

}  // namespace tilekit::detail
