// A row in shared memory, for operands at any address.
#pragma once

#include "caches.hpp"

namespace tilekit::skeletons::rows {

/// The words stay as they lay in `x`. A fold shifts them into the packs that `Resident` has, so it
/// gives the same bits. No order matters in a store, so there the packs are the aligned ones of
/// `y`.
template <class T> struct Shifted {
  static constexpr int N = max_pack_bytes / sizeof(T);

  uint4* slots;
  /// The elements in the slots before the stretch. They go on for a pack after it, if the row does.
  int lead;
  Stretch<int> stretch;
  int cols;
  T *sum, *y;

  __device__ __forceinline__ OtherRow<T> other_row(Line<const T> line, T absent) const {
    return {line, absent};
  }

  template <class Value, class Op, class Function>
  __device__ __forceinline__ Value fold(Value total, const Op& op, const Function& function) const {
    const int step = blockDim.x * N, tail = stretch.start + ((stretch.end - stretch.start) & -N);
    const auto fold_packs = [&](unsigned bytes) {
      const uint4* slot = slots + threadIdx.x;
#pragma unroll 1
      for (int col = stretch.start + threadIdx.x * N; col < tail; col += step, slot += blockDim.x) {
        const auto pack = bit_cast<Pack<T, N>>(shift_down(slot[0], slot[1], bytes));
        total = op(total, function(Chunk<T, N>(pack, col)));
      }
    };
    if constexpr (sizeof(T) == 2) {
      // With eight elements to a pack, no time is left to select its words in the loop.
      const unsigned odd = lead % 2u * 2;
      if (lead < 4) {
        lead < 2 ? fold_packs(odd) : fold_packs(4 | odd);
      } else {
        lead < 6 ? fold_packs(8 | odd) : fold_packs(12 | odd);
      }
    } else {
      fold_packs(lead * sizeof(T));
    }
#pragma unroll 1
    for (int col = tail + threadIdx.x; col < stretch.end; col += blockDim.x) {
      total = op(total, function(single(col)));
    }
    return total;
  }

  /// Parts meet at a word of `y`. What one stores of the next one's stretch, that one has read: it
  /// has taken part in a reduction, or else it has no use for those columns.
  template <class Function> __device__ __forceinline__ void store(const Function& function) const {
    const int head = -misalignment(y, max_pack_bytes) % max_pack_bytes / sizeof(T);
    const int start = stretch.start == 0 ? 0 : min(cols, stretch.start + head);
    const int end = min(cols, stretch.end + head);
    if (sum) {
      const StagedLine<T> staged{slots, 0, int(threadIdx.x), int(blockDim.x)};
      staged.flush(sum + start, place_of(start), end - start);
    }

    if (!Function::has_others && !y) return;

    // The packs stay one clear of the row's ends, for other operands to be read in shifted words.
    const int body = min(end, max(stretch.start, N) + head);
    const int packed = max(0, min(end, cols - N) - body) & -N;
    // The last threads have the fewest packs.
#pragma unroll 1
    for (int i = start + blockDim.x - 1 - threadIdx.x; i < end - packed; i += blockDim.x) {
      const int col = i < body ? i : i + packed;
      const auto results = function(single(col));
      if (!Function::has_others || y) store_pack(y + col, results);
    }
    store_packs(function, body, body + packed);
  }

 private:
  __device__ __forceinline__ unsigned place_of(int col) const { return lead + col - stretch.start; }

  __device__ __forceinline__ Chunk<T, 1> single(int col) const {
    return {Pack<T, 1>{reinterpret_cast<const T*>(slots)[place_of(col)]}, col};
  }

  template <class Function>
  __device__ __forceinline__ void store_packs(const Function& function, int body, int tail) const {
    const auto chunk = [&](uint4 word, int col) {
      return Chunk<T, N, Sides::with_margins>(bit_cast<Pack<T, N>>(word), col, body);
    };
    const int step = blockDim.x * N, bytes = place_of(body) % N * sizeof(T);
    const uint4* slot = slots + place_of(body) / N + threadIdx.x;
    int col = body + threadIdx.x * N;
    if (bytes == 0) {
      // Two packs at a time, so that the loads of their weights overlap.
#pragma unroll 1
      for (; col + step < tail; col += 2 * step, slot += 2 * blockDim.x) {
        const auto first = function(chunk(slot[0], col)),
                   second = function(chunk(slot[blockDim.x], col + step));
        // Under a branch, those would wait for each other.
        if (!Function::has_others || y)
          store_pack(y + col, first), store_pack(y + col + step, second);
      }
    }
#pragma unroll 1
    for (; col < tail; col += step, slot += blockDim.x) {
      const auto results = function(chunk(shift_down(slot[0], slot[1], bytes), col));
      if (!Function::has_others || y) store_pack(y + col, results);
    }
  }
};

}  // namespace tilekit::skeletons::rows
