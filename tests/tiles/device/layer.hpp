#include <tilekit/tilekit.hpp>

/// Each value is the map `x → high · x + low` on 16 bits. Composing two depends on their order.
struct Compose {
  __device__ void operator()(const ComposeArgs& args) const {
    using namespace tilekit;
    const auto then = [](uint32_t first, uint32_t second) {
      const uint32_t factor = second >> 16;
      return (first >> 16) * factor << 16 | (first * factor + second) & 0xffff;
    };
    const uint32_t identity = 1 << 16, i = threadIdx.x;
    const bool is_inside = i < args.x.size();
    const uint32_t value = is_inside ? args.x[i] : identity;
    const Scanned<uint32_t> scanned = block_scan(value, then, identity);
    const uint32_t results[] = {scanned.exclusive,
                                scanned.inclusive,
                                scanned.total,
                                block_reduce(value, then, identity),
                                team_reduce(value, then, identity),
                                wave_reduce(value, then, 8),
                                wave_scan(value, then, 8),
                                block_reduce(is_inside ? i + 1 : 0, Sum{})};
    for (int k = 0; k < 8 && is_inside; ++k) args.y[8 * i + k] = results[k];
  }
};

/// `y = xᵀ - 2 z`.
struct TurnAndSubtract {
  __device__ void operator()(const TurnArgs& args) const {
    using namespace tilekit;
    using Shape = TileShape<64, 64, 256, 8>;
    __shared__ SharedTile<bf16, Shape> shared;
    const size_t row = blockIdx.y * 64, col = blockIdx.x * 64;
    const auto x = shared.transpose(window<Shape>(matrix(args.x), col, row).load());
    const auto z = cast<float>(window<Shape>(matrix(args.z), row, col).load());
    const auto y = map([](bf16 x, float z) { return float(x) - 2 * z; }, x, z);
    window<Shape>(matrix(args.y), row, col).store(cast<bf16>(y));
  }
};

struct Choose {
  __device__ float operator()(float scale, uint8_t flag, f16 yes, float no) const {
    return flag ? scale * float(yes) : no;
  }
};
