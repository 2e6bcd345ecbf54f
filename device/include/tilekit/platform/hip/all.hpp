// AMD GPUs, on clang's built-ins alone, so that one definition serves every ROCm release.
#pragma once

#include "../integers.hpp"

#ifndef __HIP_PLATFORM_AMD__
#define __HIP_PLATFORM_AMD__ 1
#endif

// A build never gets here, but hipRTC may.
#if __clang_major__ < 19 && defined(__GFX12__)
#error \
    "clang 18 gives gfx12's atomics no scope, so blocks would lose updates; use clang 19 or later"
#endif

#ifdef __device__
// hipRTC, or a compiler run without -nogpuinc, has brought in HIP's own words.
#define TILEKIT_DETAIL_HAS_VENDOR_WORDS
#ifndef __HIPCC_RTC__
#include <hip/hip_runtime.h>
#endif
#include "../wide_atomics.hpp"
#else
#include "../vector_types.hpp"
#include "atomics.hpp"
#include "block.hpp"
#include "diagnostics.hpp"
#include "intrinsics.hpp"
#include "maths.hpp"
#include "qualifiers.hpp"
#endif

#include "../constants.hpp"
#include "entry.hpp"
#include "lanes.hpp"

#ifndef assert
#define assert(condition) ((condition) ? void() : __builtin_trap())
#endif

// HIP has it for the built-in types alone.
template <class T> __device__ __forceinline__ T __ldg(const T* address) { return *address; }

// Macros, as some releases of HIP declare these names and others do not.
#define __trap() __builtin_trap()
#define __nanosleep(nanoseconds) ::tilekit::detail::hip::sleep(nanoseconds)

namespace tilekit::detail::hip {

/// Like CUDA's, it sleeps for anything from no time to about twice the time asked for.
__device__ __forceinline__ void sleep(unsigned nanoseconds) {
  // Two units are 128 cycles, some 64 ns.
  for (unsigned steps = nanoseconds / 64 + 1; steps != 0; --steps) __builtin_amdgcn_s_sleep(2);
}

}  // namespace tilekit::detail::hip
