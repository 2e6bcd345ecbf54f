// One statement for an instruction of PTX and its emulation on the checked devices.
#pragma once

#include "platform.hpp"

#ifdef TILEKIT_DETAIL_CPU_CHECKED
#include "cpu/emulation.hpp"
#endif

// The card whose instructions this target has, as `__CUDA_ARCH__` counts.
#if defined(TILEKIT_PLATFORM_CUDA) && defined(__CUDA_ARCH__)
#define TILEKIT_DETAIL_PTX_ARCH __CUDA_ARCH__
#elif defined(TILEKIT_DETAIL_CPU_CHECKED) && TILEKIT_DETAIL_CPU_WAVE_SIZE == 32
#define TILEKIT_DETAIL_PTX_ARCH 900
#else
#define TILEKIT_DETAIL_PTX_ARCH 0
#endif

/// `emulation` is an expression over the names of cpu/emulation.hpp, and the rest is the assembly.
#ifdef TILEKIT_DETAIL_CPU_CHECKED
#define TILEKIT_DETAIL_PTX(emulation, ...)  \
  do {                                      \
    using namespace ::tilekit::detail::cpu; \
    emulation;                              \
  } while (false)
#else
#define TILEKIT_DETAIL_PTX(emulation, ...) asm volatile(__VA_ARGS__)
#endif
