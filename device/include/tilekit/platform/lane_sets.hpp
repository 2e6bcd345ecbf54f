// What some lanes of a wave do together.
#pragma once

#include "wave.hpp"

namespace tilekit::detail {

/// The value of a lane among `lanes`, for any type that is plain bytes.
template <class T> __device__ __forceinline__ T shuffle_among(LaneMask lanes, T value, int source) {
#ifndef TILEKIT_PLATFORM_CUDA
  return __shfl_sync(lanes, value, source);
#else
  unsigned words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(T));
#pragma unroll
  for (unsigned& word : words) word = __shfl_sync(lanes, word, source);
  memcpy(static_cast<void*>(&value), words, sizeof(T));
  return value;
#endif
}

__device__ __forceinline__ LaneMask ballot_among(LaneMask lanes, bool predicate) {
  return __ballot_sync(lanes, predicate) & lanes;
}

__device__ __forceinline__ int first_lane(LaneMask lanes) { return __ffsll(lanes) - 1; }

/// Those of `lanes` whose value has the bits of this one's.
template <class T> __device__ __forceinline__ LaneMask match_among(LaneMask lanes, T value) {
  conditional_t<sizeof(T) == 8, uint64_t, uint32_t> bits = 0;
  static_assert(sizeof(T) <= sizeof(bits), "a match takes up to 64 bits");
  memcpy(&bits, &value, sizeof(T));
  LaneMask own = 0;
  for (LaneMask left = lanes; left != 0;) {
    const bool is_same = shuffle_among(lanes, bits, first_lane(left)) == bits;
    const LaneMask same = ballot_among(lanes, is_same);
    own = is_same ? same : own, left &= ~same;
  }
  return own;
}

/// Any lanes, which count from 0 in the order of the wave.
struct LaneSet {
  LaneMask mask;

  /// `count` neighbours, from the `first`.
  static __device__ __forceinline__ LaneSet run(int first, int count) {
    return {LaneMask(~LaneMask(0) >> (wave_size - count) << first)};
  }

  __device__ __forceinline__ int size() const { return __popcll(mask); }
  __device__ __forceinline__ int rank() const {
    return __popcll(mask & ((LaneMask(1) << lane_id()) - 1));
  }

  __device__ __forceinline__ int lane_of(int rank) const {
    const int first = first_lane(mask);
    if (((mask >> first) & ((mask >> first) + 1)) == 0) return first + rank;
    LaneMask left = mask;
    for (; rank > 0; --rank) left &= left - 1;
    return first_lane(left);
  }

  /// From that rank, or from this lane if there is none.
  template <class T> __device__ __forceinline__ T from(int source, const T& value) const {
    return shuffle_among(mask, value,
                         unsigned(source) < unsigned(size()) ? lane_of(source) : lane_id());
  }

  /// A mask of the wave as one of ranks.
  __device__ __forceinline__ LaneMask by_rank(LaneMask lanes) const {
    LaneMask ranks = 0, bit = 1;
    for (LaneMask left = mask; left != 0; left &= left - 1, bit <<= 1) {
      if (lanes >> first_lane(left) & 1) ranks |= bit;
    }
    return ranks;
  }

  /// The values up to this lane's, combined in order.
  template <class T, class Op> __device__ __forceinline__ T scan(T value, Op op) const {
    const int own = rank();
    for (int step = 1; step < size(); step *= 2) {
      const T earlier = from(own - step, value);
      if (own >= step) value = op(earlier, value);
    }
    return value;
  }

  /// The values of the first `count` ranks, combined in order. Only the first gets it.
  template <class T, class Op>
  __device__ __forceinline__ T reduce_to_first(T value, Op op, int count) const {
    const int own = rank();
    for (int step = 1; step < size(); step *= 2) {
      const T later = from(own + step, value);
      if (own + step < count) value = op(value, later);
    }
    return value;
  }

  template <class T, class Op> __device__ __forceinline__ T reduce(const T& value, Op op) const {
    return from(0, reduce_to_first(value, op, size()));
  }
};

/// The lanes that CUDA's mask names, of those that exist.
template <class Lanes> __device__ __forceinline__ LaneSet lanes_of(Lanes mask) {
  return {LaneMask(__ballot_sync(mask, true))};
}

}  // namespace tilekit::detail

#ifndef TILEKIT_DETAIL_HAS_VENDOR_WORDS
template <class Lanes, class T>
__device__ __forceinline__ tilekit::LaneMask __match_any_sync(Lanes mask, T value) {
  return tilekit::detail::match_among(tilekit::detail::lanes_of(mask).mask, value);
}

template <class Lanes, class T>
__device__ __forceinline__ tilekit::LaneMask __match_all_sync(Lanes mask, T value, int* is_same) {
  const tilekit::LaneMask lanes = tilekit::detail::lanes_of(mask).mask;
  *is_same = tilekit::detail::match_among(lanes, value) == lanes;
  return *is_same ? mask : 0;
}
#endif

// Templates, which yield to the vendor's from sm_80 on.
#define TILEKIT_LANE_REDUCTION(name, combined)                                     \
  template <class Lanes, class T, class Integer = decltype(+T()),                  \
            class = tilekit::detail::enable_if_t<sizeof(Integer) == 4 &&           \
                                                 tilekit::detail::is_integral<T>>> \
  __device__ __forceinline__ Integer __reduce_##name##_sync(Lanes mask, T value) { \
    const auto combine = [](Integer a, Integer b) { return Integer(combined); };   \
    return tilekit::detail::lanes_of(mask).reduce(Integer(value), combine);        \
  }
#if !defined(TILEKIT_PLATFORM_CUDA) || __CUDA_ARCH__ < 800
TILEKIT_LANE_REDUCTION(add, unsigned(a) + unsigned(b))
TILEKIT_LANE_REDUCTION(min, b < a ? b : a)
TILEKIT_LANE_REDUCTION(max, b > a ? b : a)
TILEKIT_LANE_REDUCTION(and, a& b)
TILEKIT_LANE_REDUCTION(or, a | b)
TILEKIT_LANE_REDUCTION(xor, a ^ b)
#endif
#undef TILEKIT_LANE_REDUCTION

// HIP's words with no mask, which CUDA had before Volta, are for the lanes that are there. Macros
// displace the vendors' declarations.
#ifdef TILEKIT_PLATFORM_CPU
#define TILEKIT_ACTIVE \
  tilekit::detail::cpu::Active {}
#else
#define TILEKIT_ACTIVE __activemask()
#endif
#define TILEKIT_UNSYNCED(name, synced)                                                \
  template <class... Values> __device__ __forceinline__ auto name(Values... values) { \
    return synced(TILEKIT_ACTIVE, values...);                                         \
  }
#define __shfl __tilekit_shfl
#define __shfl_up __tilekit_shfl_up
#define __shfl_down __tilekit_shfl_down
#define __shfl_xor __tilekit_shfl_xor
#define __ballot __tilekit_ballot
#define __any __tilekit_any
#define __all __tilekit_all
TILEKIT_UNSYNCED(__shfl, __shfl_sync)
TILEKIT_UNSYNCED(__shfl_up, __shfl_up_sync)
TILEKIT_UNSYNCED(__shfl_down, __shfl_down_sync)
TILEKIT_UNSYNCED(__shfl_xor, __shfl_xor_sync)
TILEKIT_UNSYNCED(__ballot, __ballot_sync)
TILEKIT_UNSYNCED(__any, __any_sync)
TILEKIT_UNSYNCED(__all, __all_sync)
#undef TILEKIT_UNSYNCED
#undef TILEKIT_ACTIVE
