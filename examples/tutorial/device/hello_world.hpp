#include <tilekit/tilekit.hpp>

struct Repeat {
  __device__ void operator()(const RepeatArgs& args) const {
    for (const size_t i : tilekit::grid_stride(args.text.size())) {
      args.text[i] = args.phrase[i % args.phrase.size()];
    }
  }
};
