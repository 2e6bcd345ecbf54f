// Sorting in a thread's registers and across a team. `less` is a strict order. Items that tie come
// out in a fixed order but not in their own, so for a stable sort give each its index.
#pragma once

#include "../core/args.hpp"
#include "team.hpp"

namespace tilekit {
namespace detail {

/// By value: of a choice between two references, a compiler makes an address, and then a stack.
template <class T> __device__ __forceinline__ T pick(bool second, T a, T b) {
  return second ? b : a;
}

template <class T, class Less> __device__ __forceinline__ void order(T& a, T& b, const Less& less) {
  const bool swaps = less(b, a);
  const T low = pick(swaps, a, b);
  b = pick(swaps, b, a), a = low;
}

/// Batcher's merge of the two sorted halves of every `Step`th item, of `Len` from `First`.
template <int First, int Len, int Step, class T, size_t N, class Less>
__device__ __forceinline__ void merge_network(Array<T, N>& items, const Less& less) {
  if constexpr (2 * Step >= Len) {
    order(items[First], items[First + Step], less);
  } else {
    merge_network<First, Len, 2 * Step>(items, less);
    merge_network<First + Step, Len, 2 * Step>(items, less);
#pragma unroll
    for (int i = First + Step; i + Step < First + Len; i += 2 * Step)
      order(items[i], items[i + Step], less);
  }
}

template <int First, int Len, class T, size_t N, class Less>
__device__ __forceinline__ void sort_network(Array<T, N>& items, const Less& less) {
  if constexpr (Len > 1) {
    sort_network<First, Len / 2>(items, less);
    sort_network<First + Len / 2, Len / 2>(items, less);
    merge_network<First, Len, 1>(items, less);
  }
}

/// A barrier for each run of so many threads.
__device__ __forceinline__ void sync_among(unsigned threads) {
  if (threads > wave_size) {
    __syncthreads();
  } else if (threads > 1) {
    __syncwarp();
  }
}

}  // namespace detail

/// Sorts one thread's items, of which there is a power of two.
template <class T, size_t N, class Less>
__device__ __forceinline__ void thread_sort(Array<T, N>& items, const Less& less) {
  static_assert((N & (N - 1)) == 0, "the number of items must be a power of two");
  detail::sort_network<0, int(N)>(items, less);
}

/// A team's shared memory for `N` items a thread, by rank. A spare slot after each `N` keeps the
/// threads in different banks.
template <class T, size_t N> struct SortRoom {
  T* slots;

  /// This team's part of `N + 1` slots for each thread of the block.
  __device__ __forceinline__ explicit SortRoom(void* block_slots)
      : slots(static_cast<T*>(block_slots) + threadIdx.y * blockDim.x * (N + 1)) {}

  __device__ __forceinline__ T& operator[](unsigned rank) const {
    return slots[rank + rank / unsigned(N)];
  }
};

/// Sorts the items of a team, which is a power of two of threads, by merge path. Thread `t` gets
/// the ranks from `t * N`, and `room` all of them. With `threads`, which is the same in the whole
/// block, only the items of so many need sorting: those of the others are no less than any of
/// theirs.
template <class T, size_t N, class Less>
__device__ __forceinline__ void team_sort(Array<T, N>& items, const SortRoom<T, N>& room,
                                          const Less& less, unsigned threads = ~0u) {
  using detail::pick;
  constexpr unsigned n = N;
  thread_sort(items, less);
  // Each round merges pairs of runs. `span` threads have a pair.
#pragma unroll 1
  for (unsigned span = 2;; span *= 2) {
#pragma unroll
    for (unsigned i = 0; i < n; ++i) room.slots[threadIdx.x * (n + 1) + i] = items[i];
    if (span / 2 >= min(threads, blockDim.x)) break;
    detail::sync_among(span);
    const unsigned first = (threadIdx.x & -span) * n, middle = first + span / 2 * n,
                   end = first + span * n;
    // The items before this thread's are those below `a` in one run, and below `b` in the other.
    const unsigned diagonal = middle + threadIdx.x * n;
    unsigned a = max(first + end, diagonal) - end, most = min(middle, diagonal - middle);
#pragma unroll 1
    while (a < most) {
      const unsigned guess = (a + most) / 2;
      const bool is_over = less(T(room[diagonal - 1 - guess]), T(room[guess]));
      most = is_over ? guess : most, a = is_over ? a : guess + 1;
    }
    unsigned b = diagonal - a;
    T left = room[a], right = room[min(b, end - 1)];
#pragma unroll
    for (unsigned i = 0; i < n; ++i) {
      const bool takes_right = (b < end) & ((a >= middle) | less(right, left));
      items[i] = pick(takes_right, left, right);
      a += !takes_right, b += takes_right;
      const T next = room[min(takes_right ? b : a, end - 1)];
      left = pick(takes_right, next, left), right = pick(takes_right, right, next);
    }
    detail::sync_among(span);
  }
  detail::sync_among(blockDim.x);
}

}  // namespace tilekit
