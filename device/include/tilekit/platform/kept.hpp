// Variables that the host reads from an image.
#pragma once

#include "platform.hpp"

#ifdef TILEKIT_PLATFORM_CPU
#define TILEKIT_DETAIL_KEPT __attribute__((__visibility__("default")))
#elif defined(TILEKIT_PLATFORM_HIP)
#define TILEKIT_DETAIL_KEPT __device__ __attribute__((__used__))
#else
#define TILEKIT_DETAIL_KEPT __device__
#endif
