#include <tilekit/tilekit.hpp>

struct MatrixAdd {
  __device__ void operator()(const MatrixAddArgs& args) const {
    // x goes along a row, so that neighbouring threads touch neighbouring elements.
    const size_t col = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    const size_t row = size_t(blockIdx.y) * blockDim.y + threadIdx.y;
    if (row < args.c.shape(0) && col < args.c.shape(1)) {
      args.c(row, col) = args.a(row, col) + args.b(row, col);
    }
  }
};
