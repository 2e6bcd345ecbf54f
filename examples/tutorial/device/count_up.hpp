#include <tilekit/tilekit.hpp>

struct CountUp {
  __device__ void operator()(const CountUpArgs& args) const {
    // The threads of the earlier blocks, then this thread's place in its own.
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    args.numbers[i] = i;
  }
};
