// Keys of any type as unsigned numbers that rise in the order that is wanted.
#pragma once

#include <tilekit/primitives.hpp>
#include <tilekit/select.hpp>

/// What a key of this word is computed in.
template <class T>
using Rank = tilekit::primitives::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

/// A float's sign and magnitude become two's complement, so its zeros are equal; all NaNs are one.
template <class T> __device__ __forceinline__ Rank<T> encode(const KeyOrder& order, T key) {
  const Rank<T> size = key & Rank<T>(order.magnitude);
  const Rank<T> number = key & Rank<T>(order.sign) ? -size : size;
  return T((size > Rank<T>(order.infinity) ? Rank<T>(order.magnitude) : number) ^
           Rank<T>(order.flip));
}

/// An encoded key and its index, so that no two tie. Up to 32 bits of key, it is one number.
template <class T, bool = sizeof(T) == 8> struct Entry {
  uint64_t both;

  static __device__ __forceinline__ Entry of(Rank<T> key, uint32_t index) {
    return {uint64_t(key) << 32 | index};
  }
  __device__ __forceinline__ uint32_t index() const { return uint32_t(both); }
  __device__ __forceinline__ bool operator<(Entry other) const { return both < other.both; }
};

/// In words, so that it has no padding.
template <class T> struct Entry<T, true> {
  uint32_t low, high, place;

  static __device__ __forceinline__ Entry of(uint64_t key, uint32_t index) {
    return {uint32_t(key), uint32_t(key >> 32), index};
  }
  __device__ __forceinline__ uint32_t index() const { return place; }
  __device__ __forceinline__ bool operator<(Entry other) const {
    const uint64_t own = uint64_t(high) << 32 | low,
                   others = uint64_t(other.high) << 32 | other.low;
    return (own < others) | ((own == others) & (place < other.place));
  }
};

struct Less {
  template <class T> __device__ __forceinline__ bool operator()(T a, T b) const { return a < b; }
};
