#include <tilekit/tilekit.hpp>

struct ChainedScan {
  __device__ void operator()(const ChainedScanArgs& args) const {
    __shared__ uint32_t block, earlier;
    if (threadIdx.x == 0) {
      block = args.order == Order::Ticket ? atomicAdd(&args.flags[gridDim.x], 1) : blockIdx.x;
    }
    __syncthreads();
    const size_t i = size_t(block) * blockDim.x + threadIdx.x;
    // These have returned, and hold up no barrier.
    if (i >= (args.x.size() + 63) / 64 * 64) return;
    __shared__ uint32_t values[256];
    values[threadIdx.x] = i < args.x.size() ? args.x[i] : 0;
    __syncthreads();
    uint32_t sum = 0;
    for (unsigned k = 0; k <= threadIdx.x; ++k) sum += values[k];

    if (threadIdx.x == 0) {
      if (block > 0) wait_for(args, &args.flags[block - 1]);
      __threadfence();
      earlier = block > 0 ? args.y[i - 1] : 0;
    }
    __syncthreads();
    if (i < args.y.size()) args.y[i] = earlier + sum;
    if (threadIdx.x == blockDim.x - 1) {
      __threadfence();
      atomicExch(&args.flags[block], 1);
    }
  }

  static __device__ void wait_for(const ChainedScanArgs& args, uint32_t* flag) {
    if (args.by_atomic) {
      while (atomicAdd(flag, 0) == 0) continue;
    } else {
      while (*static_cast<volatile uint32_t*>(flag) == 0) continue;
    }
  }
};
