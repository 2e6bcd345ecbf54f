// What a kernel that fills its registers must know of the target.
#pragma once

#include "platform.hpp"

namespace tilekit::detail {

/// Keeps a value that all lanes share out of AMD's scalar registers, of which a wave has only 100.
template <class T> __device__ __forceinline__ T in_each_lane(T value) {
#ifdef TILEKIT_PLATFORM_HIP
  asm("" : "+v"(value));
#endif
  return value;
}

/// The same, and what is computed from the result stays in its loop, and holds no register outside.
template <class T> __device__ __forceinline__ T afresh(T value) {
#ifdef TILEKIT_PLATFORM_HIP
  asm volatile("" : "+v"(value));
#endif
  return value;
}

/// The same on every GPU, for addresses that are cheaper to work out than to keep.
__device__ __forceinline__ int64_t unhoisted(int64_t value) {
#ifdef TILEKIT_PLATFORM_CUDA
  asm volatile("" : "+l"(value));
#endif
  return afresh(value);
}

/// Tells the compiler that all lanes of the warp, which all call it, have the same value.
__device__ __forceinline__ int uniform(int value) {
#if defined(TILEKIT_PLATFORM_CUDA)
  return __shfl_sync(0xffffffffu, value, 0);
#elif defined(TILEKIT_PLATFORM_HIP)
  return __builtin_amdgcn_readfirstlane(value);
#else
  return value;
#endif
}

/// Takes back what `in_each_lane` gave.
__device__ __forceinline__ unsigned from_lanes(unsigned value) {
#ifdef TILEKIT_PLATFORM_HIP
  return uniform(afresh(value));
#else
  return value;
#endif
}

/// The entry's whole arguments, to be loaded from here on. Else clang loads all at the start.
template <class Args> __device__ __forceinline__ const Args& reloaded(const Args& args) {
#ifdef TILEKIT_PLATFORM_HIP
  auto segment = __builtin_amdgcn_kernarg_segment_ptr();
  asm volatile("" : "+s"(segment));
  return *(const Args*)segment;
#else
  return args;
#endif
}

}  // namespace tilekit::detail
