// A choice that no compiler turns into a branch.
#pragma once

#include "platform.hpp"

namespace tilekit::detail {

/// nvcc would copy the shuffles around plain choices into branches, where lanes take turns.
__device__ __forceinline__ uint32_t select_word(bool takes_first, uint32_t first, uint32_t second) {
#ifdef TILEKIT_PLATFORM_CUDA
  return __byte_perm(first, second, takes_first ? 0x3210 : 0x7654);
#else
  return takes_first ? first : second;
#endif
}

}  // namespace tilekit::detail
