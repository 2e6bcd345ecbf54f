// The device words that mean the same on CUDA, HIP and the CPU.
#pragma once

#include "traits.hpp"

#if defined(__HIP__) || defined(__HIPCC_RTC__)
#define TILEKIT_PLATFORM_HIP 1
#include "hip/all.hpp"
#elif defined(__CUDACC__) || defined(__CUDACC_RTC__)
#define TILEKIT_PLATFORM_CUDA 1
#include "cuda/all.hpp"
#else
#define TILEKIT_PLATFORM_CPU 1
#include "cpu/all.hpp"
#endif

#include "float16.hpp"
#include "wave.hpp"

#ifdef TILEKIT_PLATFORM_CUDA
#include "cuda/float16_overloads.hpp"
#endif
