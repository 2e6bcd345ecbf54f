// Counters in shared memory.
#pragma once

#include <tilekit/primitives.hpp>

/// Each has several copies side by side, one for each lane or few, so that lanes seldom meet in a
/// bank whatever they count. All threads of the block make and drain it.
struct SharedCounts {
  unsigned* slots;
  unsigned len, copies;

  /// `copies` is a power of two.
  __device__ __forceinline__ SharedCounts(unsigned len, unsigned copies)
      : len(len), copies(copies) {
    extern __shared__ __align__(16) unsigned shared_counts[];
    slots = shared_counts;
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < len * copies; i += blockDim.x) slots[i] = 0;
    __syncthreads();
  }

  __device__ __forceinline__ void count(unsigned which) const {
    unsigned* const slot = slots + which * copies + (threadIdx.x & (copies - 1));
    // On the plain CPU a block is one thread.
    tilekit::primitives::loads_at_any_address ? ++*slot : atomicAdd(slot, 1u);
  }

  /// Calls `take(which, total)` for each that is not zero.
  template <class Take> __device__ __forceinline__ void drain(const Take& take) const {
    __syncthreads();
#pragma unroll 1
    for (unsigned which = threadIdx.x; which < len; which += blockDim.x) {
      unsigned total = 0;
#pragma unroll 4
      for (unsigned i = 0; i < copies; ++i)
        total += slots[which * copies + ((i + which) & (copies - 1))];
      if (total != 0) take(which, total);
    }
  }
};

/// Calls `visit` on each of the `len` elements from `x`, which the block shares, in no order.
template <class T, class Visit>
__device__ __forceinline__ void visit_all(const T* x, unsigned len, const Visit& visit) {
  using namespace tilekit;
  constexpr unsigned N = max_pack_bytes / sizeof(T);
  const unsigned head =
      min(len, unsigned(-misalignment(x, max_pack_bytes) % max_pack_bytes / sizeof(T)));
  const unsigned packs = (len - head) / N;
  const auto* const words = reinterpret_cast<const uint4*>(x + head);
  // Two more packs are on their way while one is visited.
  uint4 next{}, later{};
  if (threadIdx.x < packs) next = words[threadIdx.x];
  if (threadIdx.x + blockDim.x < packs) later = words[threadIdx.x + blockDim.x];
#pragma unroll 3
  for (unsigned i = threadIdx.x; i < packs; i += blockDim.x) {
    const auto pack = primitives::bit_cast<Pack<T, N>>(next);
    next = later;
    if (i + 2 * blockDim.x < packs) later = words[i + 2 * blockDim.x];
#pragma unroll
    for (unsigned j = 0; j < N; ++j) visit(pack[j]);
  }
#pragma unroll 1
  for (unsigned i = threadIdx.x; i < len - packs * N; i += blockDim.x)
    visit(x[i < head ? i : i + packs * N]);
}
