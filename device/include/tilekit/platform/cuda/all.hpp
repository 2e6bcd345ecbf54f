// NVIDIA GPUs, through nvcc or NVRTC. Both bring nearly all the device words themselves.
#pragma once

#define TILEKIT_DETAIL_HAS_VENDOR_WORDS

#ifdef __CUDACC_RTC__
#include "promotions.hpp"
#else
#include <assert.h>
#include <stdio.h>
#endif

#include "../constants.hpp"
#include "../integers.hpp"
#include "../wide_atomics.hpp"
#include "entry.hpp"

namespace tilekit {

/// The lanes of a wave.
inline constexpr int wave_size = 32;

}  // namespace tilekit
