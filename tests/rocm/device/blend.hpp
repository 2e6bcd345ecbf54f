#include <tilekit/tilekit.hpp>

__constant__ uint32_t spare[3];

// The stand-in HIP library computes the same on the host.
struct Blend {
  __device__ void operator()(const BlendArgs& args) const {
    const size_t stride = size_t(gridDim.x) * blockDim.x;
    for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < args.x.size(); i += stride) {
      args.y[i] = args.y[i] * args.keep + args.x[i] + args.offset;
    }
  }
};
