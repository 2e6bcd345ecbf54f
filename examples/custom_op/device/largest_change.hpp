#include <tilekit/tilekit.hpp>

struct LargestChange {
  __device__ void operator()(const LargestChangeArgs& args) const {
    const tilekit::Max max;
    float change = 0;
    for (const size_t i : tilekit::grid_stride(args.before.size())) {
      change = max(change, fabsf(args.after[i] - args.before[i]));
    }
    change = tilekit::block_reduce(change, max);
    // Floats that are not negative are ordered as their bits are.
    if (threadIdx.x == 0) atomicMax(&args.bits[0], __float_as_uint(fabsf(change)));
  }
};
