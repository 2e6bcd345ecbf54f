#include <tilekit/tilekit.hpp>

struct Add {
  __device__ void operator()(const AddArgs& args) const {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    // The last block may have more threads than there are elements left.
    if (i < args.c.size()) args.c[i] = args.a[i] + args.b[i];
  }
};
