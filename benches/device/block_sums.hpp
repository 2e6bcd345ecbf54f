#include <tilekit/tilekit.hpp>

// The textbook tree in shared memory, with a barrier at each level.
struct BlockSums {
  __device__ void operator()(const BlockSumsArgs& args) const {
    __shared__ uint32_t partial[256];
    const size_t i = tilekit::thread_index();
    partial[threadIdx.x] = i < args.x.size() ? args.x[i] : 0;
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
      __syncthreads();
      if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    if (threadIdx.x == 0) args.sums[blockIdx.x] = partial[0];
  }
};
