// What one thread moves at a time: a few neighbouring elements in one access.
#pragma once

#include "../platform/narrow_pair.hpp"
#include "../platform/words.hpp"

namespace tilekit {

/// The widest access that a thread can make.
inline constexpr int max_pack_bytes = 16;

/// `N` neighbouring elements, aligned so that they move as one.
template <class T, int N>
struct alignas(sizeof(T) * N < max_pack_bytes ? sizeof(T) * N : max_pack_bytes) Pack {
  T values[N];

  __device__ __forceinline__ T& operator[](int i) { return values[i]; }
  __device__ __forceinline__ const T& operator[](int i) const { return values[i]; }
};

namespace detail {

/// Of a choice between two loads, clang 15 makes one load from a chosen address, and then `fill`
/// has to live on the stack.
template <class T>
__device__ __forceinline__ void load_or(T& to, const T* from, bool is_inside, T fill) {
  to = fill;
  if (is_inside) to = *from;
}

/// The 16 bytes that start `offset` bytes into the 32 of `low` and `high`. It selects rather than
/// indexes, which keeps everything in registers.
__device__ __forceinline__ uint4 shift_down(uint4 low, uint4 high, unsigned offset) {
  // Of a choice between two elements of an array, clang would make an index.
  const auto pick = [](bool second, uint32_t a, uint32_t b) { return second ? b : a; };
  const auto join = [&](uint32_t a, uint32_t b) {
    return uint32_t((uint64_t(b) << 32 | a) >> (offset % 4 * 8));
  };
  const bool two = offset & 8, one = offset & 4;
  const uint32_t a = pick(two, low.x, low.z), b = pick(two, low.y, low.w);
  const uint32_t c = pick(two, low.z, high.x), d = pick(two, low.w, high.y);
  const uint32_t e = pick(two, high.x, high.z), f = pick(two, high.y, high.w);
  const uint32_t x = pick(one, a, b), y = pick(one, b, c), z = pick(one, c, d), w = pick(one, d, e);
  return make_uint4(join(x, y), join(y, z), join(z, w), join(w, pick(one, e, f)));
}

}  // namespace detail

/// Converts each element. Floats narrow to 16 or 8 bits in pairs, which is several times as fast.
template <class To, class From, int N>
__device__ __forceinline__ Pack<To, N> cast(const Pack<From, N>& pack) {
  if constexpr (detail::is_same<To, From>) {
    return pack;
  } else if constexpr (detail::is_float16<To> && detail::is_same<From, float> && N % 2 == 0) {
    Pack<uint32_t, N / 2> pairs;
#pragma unroll
    for (int i = 0; i < N / 2; ++i)
      pairs[i] = detail::narrow_pair<To>(pack[2 * i], pack[2 * i + 1]);
    return detail::bit_cast<Pack<To, N>>(pairs);
  } else if constexpr (detail::is_float8<To> && detail::is_same<From, float> && N % 2 == 0) {
    Pack<uint16_t, N / 2> pairs;
#pragma unroll
    for (int i = 0; i < N / 2; ++i) pairs[i] = To::narrow_pair(pack[2 * i], pack[2 * i + 1]);
    return detail::bit_cast<Pack<To, N>>(pairs);
  } else if constexpr (detail::is_same<From, bf16> && detail::is_same<To, float> && N % 2 == 0) {
    const auto pairs = detail::bit_cast<Pack<uint32_t, N / 2>>(pack);
    Pack<float, N> result;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      result[i] = __uint_as_float(i % 2 == 0 ? pairs[i / 2] << 16 : pairs[i / 2] & 0xffff0000u);
    }
    return result;
  } else {
    Pack<To, N> result;
#pragma unroll
    for (int i = 0; i < N; ++i) result[i] = To(pack[i]);
    return result;
  }
}

/// The pack of `function(a, b, ...)` over the elements at each place of packs of one length.
template <class Function, int N, class First, class... Rest>
__device__ __forceinline__ auto map(const Function& function, const Pack<First, N>& first,
                                    const Pack<Rest, N>&... rest) {
  Pack<decltype(function(first[0], rest[0]...)), N> results;
#pragma unroll
  for (int i = 0; i < N; ++i) results[i] = function(first[i], rest[i]...);
  return results;
}

/// The elements combined as a tree, by an operator that is commutative.
template <class T, int N, class Op>
__device__ __forceinline__ T fold(const Pack<T, N>& pack, const Op& op) {
  static_assert((N & (N - 1)) == 0, "the length must be a power of two");
  if constexpr (N == 1) {
    return pack[0];
  } else {
    Pack<T, N / 2> half;
    TILEKIT_DETAIL_KEEP_VECTORS
    for (int i = 0; i < N / 2; ++i) half[i] = op(pack[i], pack[i + N / 2]);
    return fold(half, op);
  }
}

/// How many bytes `address` lies past a multiple of `alignment`, a power of two.
__device__ __forceinline__ unsigned misalignment(const void* address, unsigned alignment) {
  return unsigned(reinterpret_cast<size_t>(address)) & (alignment - 1);
}

/// Loads `N` elements from an address that is aligned for the pack.
template <int N, class T> __device__ __forceinline__ Pack<T, N> load_pack(const T* from) {
  using Word = detail::Word<sizeof(T) * N>;
  const Word word = *TILEKIT_TEST_ALIGNMENT(reinterpret_cast<const Word*>(from));
  return detail::bit_cast<Pack<T, N>>(word);
}

/// Loads `N` elements from any address. It may read up to `N - 1` elements on either side.
template <int N, class T> __device__ __forceinline__ Pack<T, N> load_pack_unaligned(const T* from) {
  if constexpr (sizeof(T) * N == max_pack_bytes) {
    const unsigned offset = misalignment(from, max_pack_bytes);
    const auto* words =
        reinterpret_cast<const uint4*>(reinterpret_cast<const char*>(from) - offset);
    // The second word is the next thread's first, so it costs a cache hit and no more traffic.
    const uint4 low = words[0], high = words[offset != 0];
    return detail::bit_cast<Pack<T, N>>(detail::shift_down(low, high, offset));
  } else {
    Pack<T, N> pack;
#pragma unroll
    for (int i = 0; i < N; ++i) pack[i] = from[i];
    return pack;
  }
}

/// Stores a pack at an address that is aligned for it.
template <class T, int N>
__device__ __forceinline__ void store_pack(T* to, const Pack<T, N>& pack) {
  using Word = detail::Word<sizeof(T) * N>;
  detail::store_word(reinterpret_cast<Word*>(to), detail::bit_cast<Word>(pack));
}

namespace detail {

/// `store_pack`, which no compiler cuts into smaller stores.
template <class T, int N>
__device__ __forceinline__ void store_whole(T* to, const Pack<T, N>& pack) {
  store_whole_word(reinterpret_cast<Word<sizeof pack>*>(to), bit_cast<Word<sizeof pack>>(pack));
}

/// As `load_pack` and `store_pack`, for a pack that may take several of the widest accesses.
template <int N, class T> __device__ __forceinline__ Pack<T, N> load_packs(const T* from) {
  constexpr int each = sizeof(T) * N < max_pack_bytes ? N : max_pack_bytes / sizeof(T);
  Pack<Pack<T, each>, N / each> packs;
#pragma unroll
  for (int i = 0; i < N / each; ++i) packs[i] = load_pack<each>(from + i * each);
  return bit_cast<Pack<T, N>>(packs);
}

template <class T, int N>
__device__ __forceinline__ void store_packs(T* to, const Pack<T, N>& pack) {
  constexpr int each = sizeof(T) * N < max_pack_bytes ? N : max_pack_bytes / sizeof(T);
  const auto packs = bit_cast<Pack<Pack<T, each>, N / each>>(pack);
#pragma unroll
  for (int i = 0; i < N / each; ++i) store_pack(to + i * each, packs[i]);
}

}  // namespace detail
}  // namespace tilekit
