// What device code takes from cuda_runtime.h, beyond the device words.
#pragma once

#include "../platform/platform.hpp"

#ifndef CUDART_VERSION
#define CUDART_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)
#endif

#ifndef CUDA_VERSION
#define CUDA_VERSION CUDART_VERSION
#endif

#ifndef __CUDACC__
// A header that kernels share with the host declares functions with these.
typedef struct CUstream_st* cudaStream_t;
enum cudaError_t { cudaSuccess };
#endif

// A launch waits for the one before it in its entry, or does not start early.
#define cudaGridDependencySynchronize() void()
#define cudaTriggerProgrammaticLaunchCompletion() void()
