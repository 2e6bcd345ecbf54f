// What the threads of a block do together. The block is a line of whole waves, and every thread
// makes each call. Each call has its own barriers and shared memory, so one may follow another.
#pragma once

#include "../warp/collectives.hpp"

namespace tilekit {

/// One thread's share of a scan.
template <class T> struct Scanned {
  /// The values of the threads before this one.
  T exclusive;
  /// Those and its own.
  T inclusive;
  /// The values of all threads.
  T total;
};

namespace detail {

inline constexpr int max_waves = 1024 / wave_size;

/// Lane `i` of every wave gets what the last lane of wave `i` gave, or `identity` past the last
/// wave. Each row of a block has its own.
template <class T> __device__ __forceinline__ T gather_waves(const T& value, T identity) {
  struct alignas(T) Slot {
    char bytes[sizeof(T)];
  };
  // Plain bytes, as shared memory takes no type with a constructor.
  __shared__ Slot storage[max_waves];
  const unsigned lane = lane_id(), waves = blockDim.x / wave_size;
  T* const slots = reinterpret_cast<T*>(storage) + threadIdx.y * waves;
  if (lane == wave_size - 1) slots[threadIdx.x / wave_size] = value;
  __syncthreads();
  T gathered = identity;
  if (lane < waves) gathered = slots[lane];
  __syncthreads();
  return gathered;
}

}  // namespace detail

/// The block's values combined in the order of their threads. Every thread gets it.
template <class T, class Op>
__device__ __forceinline__ T block_reduce(const T& value, const Op& op, T identity) {
  return wave_reduce(detail::gather_waves(wave_reduce(value, op), identity), op);
}

/// The block's values combined in the order of their threads, up to each thread.
template <class T, class Op>
__device__ __forceinline__ Scanned<T> block_scan(const T& value, const Op& op, T identity) {
  const T inclusive = wave_scan(value, op), previous = shuffle_up(inclusive, 1);
  const T waves = wave_scan(detail::gather_waves(inclusive, identity), op);
  const int wave = threadIdx.x / wave_size;
  const T earlier_waves = shuffle(waves, wave == 0 ? 0 : wave - 1);
  const T before = wave == 0 ? identity : earlier_waves;
  return {lane_id() == 0 ? before : op(before, previous), op(before, inclusive),
          shuffle(waves, wave_size - 1)};
}

/// `block_reduce` for an operator that knows its identity, as `Sum`, `Min` and `Max` do.
template <class T, class Op>
__device__ __forceinline__ T block_reduce(const T& value, const Op& op) {
  return block_reduce(value, op, Op::template identity<T>());
}

/// `block_scan` for an operator that knows its identity.
template <class T, class Op>
__device__ __forceinline__ Scanned<T> block_scan(const T& value, const Op& op) {
  return block_scan(value, op, Op::template identity<T>());
}

}  // namespace tilekit
