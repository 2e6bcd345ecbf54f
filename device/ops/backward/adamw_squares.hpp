#include "adamw.hpp"

/// Each block's sum of squares, as a double, in which none overflows.
template <class G> struct SquareGradients {
  __device__ void operator()(const SquareGradientsArgs<G>& args) const {
    using namespace tilekit;
    const adamw::Stretch stretch(args.stretches);
    const Slice<G> gradient = *args.gradients[stretch.tensor];
    double sum = 0;
#pragma unroll 4
    for (unsigned turn = 0; turn < args.stretches.packs_each; ++turn) {
      const auto pack = adamw::read(gradient, stretch.first + turn * blockDim.x * adamw::len);
      sum += fold(map([](float x) { return double(x) * x; }, cast<float>(pack)), Sum{});
    }
    sum = team_reduce(sum, Sum{});
    if (threadIdx.x == 0) args.squares[blockIdx.x] = sum;
  }
};
