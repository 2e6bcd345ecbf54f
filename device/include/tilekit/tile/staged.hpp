// Neighbouring elements at any address, on their way through shared memory.
#pragma once

#include "../core/pack.hpp"
#include "../platform/sm80/cp_async.hpp"

namespace tilekit::detail {

/// Global memory is read and written in aligned words, and no element outside the line is touched.
///
/// A team calls `fetch`, `await_copies` and `__syncthreads`. After `realign`, the packs start at
/// the first element, so that what is done with them does not depend on an address.
template <class T> struct StagedLine {
  static constexpr int N = max_pack_bytes / sizeof(T);

  /// One more than the packs that cover `len` elements.
  uint4* slots;
  int len, lane, team;

  __device__ __forceinline__ T* elements() const { return reinterpret_cast<T*>(slots); }

  /// Starts to copy the aligned words that hold the elements, with zeros around them.
  __device__ __forceinline__ void fetch(const T* from) const {
    const int lead = misalignment(from, max_pack_bytes) / sizeof(T);
    const int first = lead > 0, end = max(first, (lead + len) / N);
#pragma unroll 1
    for (int i = first + lane; i < end; i += team) copy_async(slots + i, from + (i * N - lead));
    // The words that are not whole: one before those, and two after.
#pragma unroll 1
    for (int edge = 1 - first + lane; edge < 3; edge += team) {
      const int slot = edge == 0 ? 0 : end + edge - 1, start = slot * N - lead;
      if (slot * N >= len + N) break;
      Pack<T, N> pack;
#pragma unroll
      for (int i = 0; i < N; ++i) {
        load_or(pack[i], from + start + i, unsigned(start + i) < unsigned(len), T(0));
      }
      slots[slot] = bit_cast<uint4>(pack);
    }
  }

  /// The `i`th pack of what was fetched from `from`.
  __device__ __forceinline__ Pack<T, N> fetched(const T* from, int i) const {
    return shifted(i, misalignment(from, max_pack_bytes));
  }

  /// Sets each slot `i` to `pack(i)`, which may read that slot and the next. The whole block calls
  /// it, with one `most_packs` that covers every team's `len`.
  template <class Make>
  __device__ __forceinline__ void realign(int most_packs, const Make& pack) const {
#pragma unroll 1
    for (int i = lane; i < most_packs + lane; i += team) {
      uint4 word{};
      if (i * N < len) word = bit_cast<uint4>(pack(i));
      __syncthreads();
      if (i * N < len) slots[i] = word;
    }
    __syncthreads();
  }

  /// Copies out `count` elements from the `first`. A barrier comes between this and any write to
  /// the slots.
  __device__ __forceinline__ void flush(T* to, int first, int count) const {
    const int head =
        min(count, int(-misalignment(to, max_pack_bytes) % max_pack_bytes / sizeof(T)));
    const int words = (count - head) / N, slot = (first + head) / N,
              bytes = (first + head) % N * sizeof(T);
    if (bytes == 0) {
#pragma unroll 1
      for (int i = lane; i < words; i += team) {
        store_pack(to + head + i * N, load_pack<N>(elements() + (slot + i) * N));
      }
    } else {
#pragma unroll 1
      for (int i = lane; i < words; i += team)
        store_pack(to + head + i * N, shifted(slot + i, bytes));
    }
#pragma unroll 1
    for (int i = lane; i < count - words * N; i += team) {
      const int place = i < head ? i : i + words * N;
      to[place] = elements()[first + place];
    }
  }

 private:
  __device__ __forceinline__ Pack<T, N> shifted(int slot, unsigned bytes) const {
    return bit_cast<Pack<T, N>>(shift_down(slots[slot], slots[slot + 1], bytes));
  }
};

}  // namespace tilekit::detail
