#include <tilekit/tilekit.hpp>

struct Increment {
  __device__ void operator()(const IncrementArgs& args) const {
    for (const size_t i : tilekit::grid_stride(args.x.size())) args.x[i] += 1;
  }
};
