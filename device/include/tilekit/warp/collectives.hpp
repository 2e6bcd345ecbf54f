// What the lanes of a wave do together, at either width. Every lane of the wave makes each call.
#pragma once

#include "../core/operators.hpp"

namespace tilekit {
namespace detail {

inline constexpr unsigned whole_wave = 0xffffffffu;

/// Passes a value of any trivial type through `move`, 32 bits at a time.
template <class T, class Move> __device__ __forceinline__ T map_words(const T& value, Move move) {
  constexpr int count = (sizeof(T) + 3) / 4;
  union Words {
    uint32_t words[count];
    T value;
    __device__ Words() : words{} {}
  } bits;
  bits.value = value;
#pragma unroll
  for (int i = 0; i < count; ++i) bits.words[i] = move(bits.words[i]);
  return bits.value;
}

/// On a CPU each shuffle is a switch of fibers, and takes any size.
template <class T, class Move> __device__ __forceinline__ T exchange(const T& value, Move move) {
  if constexpr (shuffles_any_size) {
    return move(value);
  } else {
    return map_words(value, move);
  }
}

}  // namespace detail

// `width` is a power of two. It cuts the wave into groups of that many lanes, which act apart.

/// The `value` of lane `source` of this lane's group.
template <class T>
__device__ __forceinline__ T shuffle(const T& value, int source, int width = wave_size) {
  return detail::exchange(
      value, [=](auto word) { return __shfl_sync(detail::whole_wave, word, source, width); });
}

/// The `value` of the lane `delta` below this one, or this lane's own if its group has none.
template <class T>
__device__ __forceinline__ T shuffle_up(const T& value, int delta, int width = wave_size) {
  return detail::exchange(
      value, [=](auto word) { return __shfl_up_sync(detail::whole_wave, word, delta, width); });
}

/// The `value` of the lane whose index is this one's with the bits of `flip` inverted.
template <class T> __device__ __forceinline__ T shuffle_xor(const T& value, int flip) {
  return detail::exchange(
      value, [=](auto word) { return __shfl_xor_sync(detail::whole_wave, word, flip); });
}

/// The group's values combined in the order of their lanes. Every lane gets it.
template <class T, class Op>
__device__ __forceinline__ T wave_reduce(T value, const Op& op, int width = wave_size) {
#pragma unroll
  for (int step = 1; step < wave_size; step *= 2) {
    if (step >= width) break;
    const T other = shuffle_xor(value, step);
    const bool is_later = !detail::is_commutative<Op> && (lane_id() & step);
    value = op(is_later ? other : value, is_later ? value : other);
  }
  return value;
}

/// The values of the group's lanes up to and including this one, combined in order.
template <class T, class Op>
__device__ __forceinline__ T wave_scan(T value, const Op& op, int width = wave_size) {
  const int place = lane_id() & (width - 1);
#pragma unroll
  for (int step = 1; step < wave_size; step *= 2) {
    if (step >= width) break;
    const T earlier = shuffle_up(value, step, width);
    if (place >= step) value = op(earlier, value);
  }
  return value;
}

}  // namespace tilekit
