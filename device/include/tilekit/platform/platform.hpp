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

#ifndef TILEKIT_DETAIL_HAS_VENDOR_WORDS
#include "cache_hints.hpp"
#include "packed_integers.hpp"
#include "roundings.hpp"
#endif

#include "dialect.hpp"
#include "float16.hpp"
#include "float8.hpp"
#include "global_names.hpp"
#include "lane_sets.hpp"
#include "wave.hpp"

// As the C library has them, which nvcc includes.
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;

// Code under this macro must not vanish. sm_80 is the first card with all the words of these
// headers.
#if !defined(TILEKIT_PLATFORM_CUDA) && !defined(__CUDA_ARCH__)
#ifdef TILEKIT_DETAIL_CPU_POSING
#define __CUDA_ARCH__ 900
#else
#define __CUDA_ARCH__ 800
#endif
#define CUDART_VERSION 12000
#endif

#ifdef TILEKIT_PLATFORM_CUDA
#include "cuda/float16_overloads.hpp"
#endif

// Where a field lies in a type, which comes last as it may have commas. NVRTC has no `offsetof`.
#ifdef __CUDACC_RTC__
#define TILEKIT_DETAIL_OFFSET_OF(field, ...) __INTADDR__(&((__VA_ARGS__*)0)->field)
#else
#define TILEKIT_DETAIL_OFFSET_OF(field, ...) __builtin_offsetof(__VA_ARGS__, field)
#endif
