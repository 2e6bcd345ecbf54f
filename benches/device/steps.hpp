// A transpose of a square matrix whose side is a multiple of 64, in the steps of
// docs/optimizing.md.
#include <tilekit/tilekit.hpp>

template <unsigned Step> struct TransposeStep {
  __device__ void operator()(const TransposeStepArgs& args) const {
    const auto x = tilekit::matrix(args.x);
    const auto y = tilekit::matrix(args.y);
    if constexpr (Step == 1) {
      const size_t row = blockIdx.y, col = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
      if (col < y.cols) y(row, col) = x(col, row);
    } else if constexpr (Step == 2) {
      __shared__ bf16 tile[64][64];
      const size_t row = blockIdx.y * 64, col = blockIdx.x * 64;
      const int c = threadIdx.x % 64;
#pragma unroll
      for (int i = 0, r = threadIdx.x / 64; i < 16; ++i, r += 4) tile[r][c] = x(col + r, row + c);
      __syncthreads();
#pragma unroll
      for (int i = 0, r = threadIdx.x / 64; i < 16; ++i, r += 4) y(row + r, col + c) = tile[c][r];
    } else {
      using Shape = tilekit::TileShape<64, 64, 256, Step == 3 ? 1 : 8>;
      __shared__ tilekit::SharedTile<bf16, Shape> shared;
      const size_t row = blockIdx.y * 64, col = blockIdx.x * 64;
      const auto tile = tilekit::window<Shape>(x, col, row).load();
      tilekit::window<Shape>(y, row, col).store(shared.transpose(tile));
    }
  }
};
