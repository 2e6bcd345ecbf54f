// The least few of many items. No two items tie under `less`.
#pragma once

#include "sort.hpp"

namespace tilekit {

/// Leaves in `best` the least `N` of both arrays. All three are sorted.
template <class T, size_t N, class Less>
__device__ __forceinline__ void keep_least(Array<T, N>& best, const Array<T, N>& other,
                                           const Less& less) {
  // The lesser of each pair from opposite ends make a bitonic sequence.
#pragma unroll
  for (size_t i = 0; i < N; ++i)
    best[i] = detail::pick(less(other[N - 1 - i], best[i]), best[i], other[N - 1 - i]);
#pragma unroll
  for (size_t step = N / 2; step > 0; step /= 2) {
#pragma unroll
    for (size_t i = 0; i < N; ++i) {
      if ((i & step) == 0) detail::order(best[i], best[i | step], less);
    }
  }
}

/// Leaves in `room`, sorted, the least `k` of the items `load(0)` to `load(len - 1)`, of which at
/// least `k` are less than `bound`. Either all items fit the room, or `k` fits half of it.
///
/// Items that beat the `k`th so far collect in the room, which is sorted when it is half full. All
/// teams of the block have one `len`.
template <class T, size_t N, class Less, class Load>
__device__ __forceinline__ void team_top_k(const SortRoom<T, N>& room, unsigned k, size_t len,
                                           T bound, const Less& less, const Load& load) {
  constexpr unsigned at_once = N / 2;
  const unsigned half = blockDim.x * at_once;
  // The first of the room's spare slots counts the items in it.
  unsigned& count = reinterpret_cast<unsigned&>(room.slots[N]);
  static_assert(sizeof(T) % sizeof(count) == 0, "an item is whole words of 32 bits");
  // Where a small share is wanted, the bound may spare most items the sort.
  const bool fits = len <= 2 * half && len < 32 * size_t(k);
  // It has no branch, so that the loads overlap.
  const auto item = [&](size_t at) {
    return detail::pick(at < len, bound, load(min(at, len - 1)));
  };
  unsigned kept = 0;
#pragma unroll 1
  for (size_t next = 0; next < len; kept = k) {
    Array<T, N> items;
    unsigned threads = blockDim.x;
    if (fits) {
#pragma unroll
      for (unsigned i = 0; i < N; ++i) items[i] = item(i * blockDim.x + threadIdx.x);
      next = len;
    } else {
      if (threadIdx.x == 0) count = kept;
      __syncthreads();
      bool is_full;
#pragma unroll 1
      do {
#pragma unroll
        for (unsigned i = 0; i < at_once; ++i) items[i] = item(next + i * blockDim.x + threadIdx.x);
        is_full = false, next += half;
#pragma unroll
        for (unsigned i = 0; i < at_once; ++i) {
          if (!less(items[i], bound)) continue;
          const unsigned slot = atomicAdd(&count, 1u);
          room[slot] = items[i], is_full |= slot >= half;
        }
      } while (!__syncthreads_or(is_full) && next < len);
      const unsigned held = count;
#pragma unroll
      for (unsigned i = 0, at = threadIdx.x * N; i < N; ++i, ++at) {
        items[i] = bound;
        if (at < held) items[i] = room[at];
      }
      if (blockDim.y == 1) threads = (held + N - 1) / N;
      __syncthreads();
    }
    team_sort(items, room, less, threads);
    bound = room[k - 1];
  }
}

}  // namespace tilekit
