#include <tilekit/gemm.hpp>
#include <tilekit/mma.hpp>

/// `c = a · bᵀ`, by a wave for each 32 × 32.
template <class Layout> struct ProductIn {
  using Unit = tilekit::Mma<bf16, Layout>;
  using Stored = typename Unit::Stored;

  struct alignas(16) Step {
    Stored elements[32 * 16];

    __device__ Stored* operator()(int row, int k) {
      return elements + (Unit::is_plain ? k * 32 + row : row * 16 + k);
    }

    __device__ void fill(const tilekit::Matrix<const bf16>& from, size_t top, size_t left) {
      for (int i = threadIdx.x; i < 32 * 16; i += blockDim.x) {
        const size_t row = top + i / 16, k = left + i % 16;
        *(*this)(i / 16, i % 16) =
            Stored(row < from.rows && k < from.cols ? from(row, k) : bf16(0));
      }
    }
  };

  __device__ void operator()(const ProductArgs& args) const {
    using namespace tilekit;
    __shared__ Step a, b;
    const auto c = matrix(args.c);
    const unsigned down = (c.rows + 31) / 32;
    const auto tile = gemm::TileOrder{down, gridDim.x / down, 2}[blockIdx.x];
    for (int piece = 0; piece < 32 / Unit::rows * 32 / Unit::cols; ++piece) {
      const int top = piece % (32 / Unit::rows) * Unit::rows,
                left = piece / (32 / Unit::rows) * Unit::cols;
      typename Unit::Sum sum{};
      for (size_t first = 0; first < args.a.shape(1); first += 16) {
        __syncthreads();
        a.fill(matrix(args.a), 32 * tile.row, first), b.fill(matrix(args.b), 32 * tile.col, first);
        __syncthreads();
        for (int step = 0; step < 16; step += Unit::depth) {
          const auto x = Unit::load_a([&](int row, int k) { return a(top + row, step + k); });
          const auto y = Unit::load_b([&](int col, int k) { return b(left + col, step + k); });
          Unit::multiply(sum, x, y);
        }
      }
      for (int i = 0; i < Layout::sum_len; ++i) {
        const size_t row = 32 * tile.row + top + Unit::place(i).row,
                     col = 32 * tile.col + left + Unit::place(i).col;
        if (row < c.rows && col < c.cols) c(row, col) = sum[i];
      }
    }
  }
};

using Native = ProductIn<tilekit::NativeLayout<bf16>>;
