// The gated product of a few rows, which is bound by its reads. A team has some columns, and each
// of its warps takes every so manyth step of k straight into its registers.
#include <tilekit/direct.hpp>

#include "gating.hpp"

template <class T> struct GatedFew {
  /// The block's teams lie along y.
  static __device__ __forceinline__ size_t first_col() {
    return (size_t(blockIdx.x) * blockDim.y + threadIdx.y) * GATED_TILE;
  }

  __device__ void read_ahead(const GatedFewArgs<T>& args) const {
    const size_t col = first_col() + threadIdx.x / 2;
    const auto& weights = threadIdx.x % 2 ? args.up : args.gate;
    if (threadIdx.x < 2 * GATED_TILE && col < weights.shape(0))
      tilekit::prefetch(&weights(col, 0), args.ahead * sizeof(T));
  }

  __device__ void operator()(const GatedFewArgs<T>& args) const {
    using namespace tilekit;
    using Operand = DirectOperand<T, GATED_TILE, 2>;
    using Sums = Accumulator<GATED_TILE, GATED_TILE, EachWarp<Portable>>;
    const int warp = threadIdx.x / wave_size, warps = blockDim.x / wave_size;
    const size_t col = first_col(), len = col < args.c.shape(1) ? args.a.shape(1) : 0;
    const auto from = [&](const View<T>& view, size_t row, size_t k) {
      return Matrix<const T>{&view(row, k), view.shape(0) - row, len - k, view.stride(0), 1};
    };
    Sums gate, up;
    streaming_if(args.streams, [&](auto... hint) __attribute__((always_inline)) {
#pragma unroll 1
      for (size_t k = warp * Operand::depth; k < len; k += warps * Operand::depth) {
        const auto of_gate = Operand::of(from(args.gate, col, k), hint...);
        const auto of_up = Operand::of(from(args.up, col, k), hint...);
        const auto a = Operand::of(from(args.a, 0, k));
        mma(gate, a, of_gate), mma(up, a, of_up);
      }
    });

    using Tile = tilekit::Tile<float, typename Sums::Shape>;
    extern __shared__ __align__(32) char gated_shares[];
    auto* const shares =
        reinterpret_cast<Tile(*)[2][wave_size]>(gated_shares) + threadIdx.y * warps;
    shares[warp][0][lane_id()] = gate.tile(), shares[warp][1][lane_id()] = up.tile();
    __syncthreads();
    if (warp > 0 || len == 0) return;
    for (int other = 1; other < warps; ++other)
      gate.tile() += shares[other][0][lane_id()], up.tile() += shares[other][1][lane_id()];
    store(matrix(args.c), gating::gated<T>(args.activation, gate.tile(), up.tile()), 0, col);
  }
};
