#include <tilekit/tilekit.hpp>

struct Stencil {
  static constexpr int width = 32, height = 8;

  __device__ void operator()(const StencilArgs& args) const {
    // A block's elements, and a halo of one around them.
    __shared__ float tile[height + 2][width + 2];

    const size_t rows = args.x.shape(0), cols = args.x.shape(1);
    // The grid is a line, as its y axis is too short for a tall matrix.
    const size_t across = (cols + width - 1) / width;
    const size_t top = blockIdx.x / across * height, left = blockIdx.x % across * width;

    for (int r = threadIdx.y; r < height + 2; r += height) {
      for (int c = threadIdx.x; c < width + 2; c += width) {
        // Before the first row or column, the index wraps around and fails the test too.
        const size_t row = top + r - 1, col = left + c - 1;
        if (row < rows && col < cols) tile[r][c] = args.x(row, col);
      }
    }
    __syncthreads();

    const size_t row = top + threadIdx.y, col = left + threadIdx.x;
    if (row >= rows || col >= cols) return;
    const int r = threadIdx.y + 1, c = threadIdx.x + 1;
    if (row == 0 || col == 0 || row == rows - 1 || col == cols - 1) {
      args.y(row, col) = tile[r][c];
    } else {
      args.y(row, col) =
          0.25f * (tile[r - 1][c] + tile[r + 1][c] + tile[r][c - 1] + tile[r][c + 1]);
    }
  }
};
