// Shuffles and votes. The lanes of a wave run in lockstep, so a mask only selects who votes.
#pragma once

#include "../traits.hpp"
#include "wave_size.hpp"

namespace tilekit::detail::hip {

using Mask = conditional_t<wave_size == 64, unsigned long long, unsigned>;

__device__ __forceinline__ int lane() {
  const unsigned low = __builtin_amdgcn_mbcnt_lo(~0u, 0);
  return wave_size == 64 ? __builtin_amdgcn_mbcnt_hi(~0u, low) : low;
}

/// The active lanes for which `predicate` holds.
__device__ __forceinline__ Mask vote(bool predicate) {
#if __clang_major__ >= 17
  // Clang 17 and 18 refuse the form of the other wave size.
  if constexpr (wave_size == 64) {
    return Mask(__builtin_amdgcn_ballot_w64(predicate));
  } else {
    return __builtin_amdgcn_ballot_w32(predicate);
  }
#else
  constexpr int not_equal = 33;
  return Mask(__builtin_amdgcn_uicmp(predicate, 0, not_equal));
#endif
}

template <class Lanes> __device__ __forceinline__ Mask ballot(Lanes mask, int predicate) {
  return vote(predicate != 0) & widened<Mask>(mask);
}
template <class Lanes> __device__ __forceinline__ int any(Lanes mask, int predicate) {
  return ballot(mask, predicate) != 0;
}
template <class Lanes> __device__ __forceinline__ int all(Lanes mask, int predicate) {
  return !any(mask, !predicate);
}

__device__ __forceinline__ void sync(Mask = ~Mask(0)) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

template <class T> __device__ __forceinline__ T read_lane(T value, int source) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
#pragma unroll
  for (int& word : words) word = __builtin_amdgcn_ds_bpermute(source * 4, word);
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}

template <class T>
__device__ __forceinline__ T shuffle(Mask, T value, int source, int width = wave_size) {
  return read_lane(value, (lane() & -width) | (source & (width - 1)));
}

template <class T>
__device__ __forceinline__ T shuffle_up(Mask, T value, unsigned delta, int width = wave_size) {
  const int self = lane();
  return read_lane(value, delta <= unsigned(self & (width - 1)) ? self - delta : self);
}

template <class T>
__device__ __forceinline__ T shuffle_down(Mask, T value, unsigned delta, int width = wave_size) {
  const int self = lane();
  return read_lane(value, delta < unsigned(width - (self & (width - 1))) ? self + delta : self);
}

/// As in CUDA, a lane may read from an earlier group of `width` lanes but not from a later one.
template <class T>
__device__ __forceinline__ T shuffle_xor(Mask, T value, int flip, int width = wave_size) {
  const int self = lane();
  const int source = (self ^ flip) & (wave_size - 1);
  return read_lane(value, width == wave_size || source <= (self | (width - 1)) ? source : self);
}

}  // namespace tilekit::detail::hip

// Macros, to displace those of newer HIP headers, which refuse a mask of 0xffffffff.
#define __syncwarp ::tilekit::detail::hip::sync
#define __ballot_sync ::tilekit::detail::hip::ballot
#define __any_sync ::tilekit::detail::hip::any
#define __all_sync ::tilekit::detail::hip::all
#define __shfl_sync ::tilekit::detail::hip::shuffle
#define __shfl_up_sync ::tilekit::detail::hip::shuffle_up
#define __shfl_down_sync ::tilekit::detail::hip::shuffle_down
#define __shfl_xor_sync ::tilekit::detail::hip::shuffle_xor
#define __activemask() ::tilekit::detail::hip::vote(true)
