// Stores that stay one access.
#pragma once

#include "platform.hpp"

namespace tilekit::detail {

template <class Word> __device__ __forceinline__ void store_word(Word* to, const Word& word) {
  *to = word;
}

#ifdef TILEKIT_PLATFORM_HIP
/// As a vector: clang 15 takes a struct apart, and may not find all of its pieces again.
__device__ __forceinline__ void store_word(uint4* to, const uint4& word) {
  using Vector = uint32_t __attribute__((ext_vector_type(4)));
  *reinterpret_cast<Vector*>(to) = Vector{word.x, word.y, word.z, word.w};
}
#endif

}  // namespace tilekit::detail
