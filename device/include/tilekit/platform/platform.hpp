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

// Where a field lies in a type, which comes last as it may have commas. NVRTC has no `offsetof`.
#ifdef __CUDACC_RTC__
#define TILEKIT_DETAIL_OFFSET_OF(field, ...) __INTADDR__(&((__VA_ARGS__*)0)->field)
#else
#define TILEKIT_DETAIL_OFFSET_OF(field, ...) __builtin_offsetof(__VA_ARGS__, field)
#endif
