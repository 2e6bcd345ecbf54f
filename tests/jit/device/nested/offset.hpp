#include <tilekit/tilekit.hpp>

// The build's compiler for the CPU never opens the first, yet the binary must carry it.
#ifndef TILEKIT_PLATFORM_CPU
#include "../../shared/gpu_step.hpp"
#else
#include "../../shared/cpu_step.hpp"
#endif

struct Offset {
  __device__ void operator()(const OffsetArgs& args) const {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < args.x.size()) args.x[i] += step;
  }
};
