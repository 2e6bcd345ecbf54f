// Arithmetic on two 16-bit floats in a word, and their making from bytes.
#pragma once

#include "narrow_pair.hpp"
#include "words.hpp"

namespace tilekit::detail {

template <class T> __device__ __forceinline__ float half_of(uint32_t pair, int i) {
  return T::from_bits(uint16_t(pair >> 16 * i));
}

/// `a * b + c` in each half. Callers keep to cases in which the product or the sum is exact, so it
/// does not matter which targets fuse them.
template <class T>
__device__ __forceinline__ uint32_t multiply_add_pairs(uint32_t a, uint32_t b, uint32_t c) {
#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 800
  if constexpr (is_same<T, f16>) asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  if constexpr (is_same<T, bf16>) asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  return a;
#else
#ifdef TILEKIT_PLATFORM_HIP
  if constexpr (is_same<T, f16>) {
    typedef _Float16 Pair __attribute__((ext_vector_type(2)));
    return bit_cast<uint32_t>(bit_cast<Pair>(a) * bit_cast<Pair>(b) + bit_cast<Pair>(c));
  }
#endif
  const auto half = [&](int i) { return half_of<T>(a, i) * half_of<T>(b, i) + half_of<T>(c, i); };
  return narrow_pair<T>(half(0), half(1));
#endif
}

template <class T> __device__ __forceinline__ uint32_t multiply_pairs(uint32_t a, uint32_t b) {
  return multiply_add_pairs<T>(a, b, 0x80008000);
}

template <class T> __device__ __forceinline__ uint32_t add_pairs(uint32_t a, uint32_t b) {
  return multiply_add_pairs<T>(a, is_same<T, f16> ? 0x3c003c00 : 0x3f803f80, b);
}

/// One half of a word, in both. NVIDIA's instructions take that as it is.
__device__ __forceinline__ uint32_t repeat_half(uint32_t word, bool upper) {
#ifdef TILEKIT_PLATFORM_CUDA
  const uint16_t half = uint16_t(upper ? word >> 16 : word);
  asm("mov.b32 %0, {%1, %1};" : "=r"(word) : "h"(half));
  return word;
#else
  return join_halves(word, word, upper);
#endif
}

/// `word & mask | bits`, which nvcc makes two instructions of if the last two are constants.
__device__ __forceinline__ uint32_t masked_or(uint32_t word, uint32_t mask, uint32_t bits) {
#ifdef TILEKIT_PLATFORM_CUDA
  asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(word) : "r"(mask), "r"(bits));
  return word;
#else
  return (word & mask) | bits;
#endif
}

/// The lower or the upper two 8-bit floats of a word as a pair of `To`, which holds them exactly.
template <class To, class From>
__device__ __forceinline__ uint32_t widen_pair(uint32_t word, bool upper) {
  uint32_t pair = __byte_perm(word, 0, upper ? 0x3424 : 0x1404);
  if constexpr (is_same<From, e4m3>) {
    uint32_t bytes = word >> 16 * upper;
    const uint32_t size = pair >> 1 & 0x3f803f80, nan = (size + 0x00800080) & 0x40004000;
    // As halves, those bits have an exponent that is 8 too low.
    pair = float8::widens_at_once(bytes)
               ? bytes
               : multiply_pairs<f16>((pair & 0x80008000) | size | nan, 0x5c005c00);
  }
  if constexpr (is_same<To, f16>) return pair;
  return join_halves(__float_as_uint(half_of<f16>(pair, 0)), __float_as_uint(half_of<f16>(pair, 1)),
                     true);
}

}  // namespace tilekit::detail
