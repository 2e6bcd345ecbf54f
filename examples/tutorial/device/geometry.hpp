#include <tilekit/tilekit.hpp>

struct AddTwo {
  __device__ void operator()(const AddTwoArgs& args) const {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= args.numbers.size()) return;
    args.numbers[i] += 2;
    args.blocks[i] = blockIdx.x;
    args.threads[i] = threadIdx.x;
  }
};
