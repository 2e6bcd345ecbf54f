#include <tilekit/gemm.hpp>

/// `c = a · bᵀ` in tiles of another shape than the built-in kernel's.
template <class Layout> struct ProductIn {
  __device__ void operator()(const ProductArgs& args) const {
    using namespace tilekit;
    using Product = gemm::BlockProduct<bf16, gemm::BlockShape<128, 64, 2, 1>, Layout>;
    __shared__ typename Product::Shared shared;
    const auto a = matrix(args.a), b = matrix(args.b);
    const auto c = matrix(args.c);
    const unsigned down = (c.rows + 127) / 128;
    const auto tile = gemm::TileOrder{down, gridDim.x / down, 2}[blockIdx.x];
    const size_t top = tile.row * 128, left = tile.col * 64;
    Product product(shared, a.rows_from(top, 128), b.rows_from(left, 64));
    product.template each_pack<1>(
        [&](int row, int col, Pack<float, 1> sum) { c(top + row, left + col) = sum[0]; });
  }
};

using Native = ProductIn<tilekit::NativeLayout<bf16>>;
