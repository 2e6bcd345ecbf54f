// What device code takes from hip/hip_runtime.h, beyond the device words.
#pragma once

#include "hip_vectors.hpp"

#ifdef TILEKIT_PLATFORM_CUDA
#define __HIP_PLATFORM_NVIDIA__ 1
#else
// A file for both vendors keeps its PTX under this macro, and has other code for the rest.
#undef __CUDA_ARCH__
#endif

#ifndef __HIP_DEVICE_COMPILE__
#define __HIP_DEVICE_COMPILE__ 1
#endif

#ifndef hipThreadIdx_x
#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z
#endif

#ifndef HIP_DYNAMIC_SHARED
#define HIP_DYNAMIC_SHARED(Type, name) extern __shared__ Type name[];
#endif

#define __lane_id() unsigned(::tilekit::lane_id())
#define unsafeAtomicAdd atomicAdd

#if !defined(TILEKIT_PLATFORM_HIP) || !defined(TILEKIT_DETAIL_HAS_VENDOR_WORDS)
__device__ __forceinline__ unsigned __bitextract_u32(unsigned bits, unsigned first, unsigned len) {
  return bits >> first % 32 & ((1u << len % 32) - 1);
}
#endif

#ifndef TILEKIT_PLATFORM_HIP
#define __builtin_nontemporal_load(address) (*(address))
#define __builtin_nontemporal_store(value, address) void(*(address) = (value))
#endif
