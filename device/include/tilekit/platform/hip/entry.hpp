// The `__global__` function around a functor.
#pragma once

#include "wave_size.hpp"

namespace tilekit::detail::hip {

/// AMD states occupancy as waves on each of a compute unit's four SIMDs, which hold eight or more.
constexpr int waves_per_simd(int max_threads, int min_blocks) {
  const int waves = (max_threads + wave_size - 1) / wave_size * min_blocks;
  return waves < 4 ? 1 : waves > 32 ? 8 : (waves + 3) / 4;
}

}  // namespace tilekit::detail::hip

#define TILEKIT_DETAIL_ENTRY(symbol, max_threads, min_blocks, Functor, Args)                      \
  extern "C" __global__ __attribute__((                                                           \
      amdgpu_flat_work_group_size(1, max_threads),                                                \
      amdgpu_waves_per_eu(::tilekit::detail::hip::waves_per_simd(max_threads, min_blocks)))) void \
  symbol(const Args args) {                                                                       \
    Functor{}(args);                                                                              \
  }
