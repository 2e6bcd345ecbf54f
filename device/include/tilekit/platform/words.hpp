// Words: what a few elements are moved as, so that they stay one access.
#pragma once

#include "platform.hpp"

namespace tilekit::detail {

/// An integer or vector of `Bytes` bytes. A compiler would split a copy of a struct of small
/// elements into one access for each.
template <int Bytes>
using Word =
    conditional_t<Bytes == 16, uint4,
                  conditional_t<Bytes == 8, uint64_t,
                                conditional_t<Bytes == 4, uint32_t,
                                              conditional_t<Bytes == 2, uint16_t, uint8_t>>>>;

// For loops over a pack. g++ vectorizes only a loop that is still rolled, and keeps a pack in
// registers only if it then unrolls the vectors.
#if defined(TILEKIT_PLATFORM_CPU) && !defined(TILEKIT_DETAIL_CPU_CHECKED) && !defined(__clang__)
#define TILEKIT_DETAIL_UNROLL_VECTORS _Pragma("GCC unroll 4")
#define TILEKIT_DETAIL_KEEP_VECTORS _Pragma("GCC unroll 1")
#else
#define TILEKIT_DETAIL_UNROLL_VECTORS _Pragma("unroll")
#define TILEKIT_DETAIL_KEEP_VECTORS _Pragma("unroll")
#endif

/// Whether a word can be loaded from any address. The checked devices are as strict as a GPU.
#if defined(TILEKIT_PLATFORM_CPU) && !defined(TILEKIT_DETAIL_CPU_CHECKED)
inline constexpr bool loads_at_any_address = true;
#else
inline constexpr bool loads_at_any_address = false;
#endif

// Gives an address back. The checked devices refuse one that is not aligned for its word, also in a
// unit with no cast of the user's, where g++ adds no such tests. It is a macro, as even an empty
// call changes nvcc's code.
#if defined(TILEKIT_DETAIL_CPU_CHECKED) && !defined(__clang__)
#define TILEKIT_TEST_ALIGNMENT(...) ::tilekit::detail::test_alignment(__VA_ARGS__)

extern "C" void __ubsan_check_alignment(const void* address, uint64_t alignment);

template <class Word> __forceinline__ Word* test_alignment(Word* address) {
  if (uintptr_t(address) % alignof(Word) != 0) __ubsan_check_alignment(address, alignof(Word));
  return address;
}
#else
#define TILEKIT_TEST_ALIGNMENT(...) (__VA_ARGS__)
#endif

template <class To, class From> __device__ __forceinline__ To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  union {
    From from;
    To to;
  } bits{from};
  return bits.to;
}

/// The lower or the upper 16 bits of two words.
__device__ __forceinline__ uint32_t join_halves(uint32_t first, uint32_t second, bool upper) {
#ifdef TILEKIT_PLATFORM_CUDA
  return __byte_perm(first, second, upper ? 0x7632 : 0x5410);
#else
  return upper ? first >> 16 | (second & 0xffff0000) : (first & 0xffff) | second << 16;
#endif
}

template <class Word> __device__ __forceinline__ void store_word(Word* to, const Word& word) {
  *TILEKIT_TEST_ALIGNMENT(to) = word;
}

#ifdef TILEKIT_PLATFORM_HIP
/// As a vector: clang 15 takes a struct apart, and may not find all of its pieces again.
__device__ __forceinline__ void store_word(uint4* to, const uint4& word) {
  using Vector = uint32_t __attribute__((ext_vector_type(4)));
  *reinterpret_cast<Vector*>(to) = Vector{word.x, word.y, word.z, word.w};
}
#endif

/// `store_word`, which nvcc cannot cut up in global memory, as it does where the address has been
/// tested.
template <class Word> __device__ __forceinline__ void store_whole_word(Word* to, const Word& word) {
#ifdef TILEKIT_PLATFORM_CUDA
  if constexpr (sizeof(Word) >= 8) {
    using Vector = conditional_t<sizeof(Word) == 16, uint4, uint2>;
    if (__isGlobal(to)) return __stwb(reinterpret_cast<Vector*>(to), bit_cast<Vector>(word));
  }
#endif
  store_word(to, word);
}

}  // namespace tilekit::detail
