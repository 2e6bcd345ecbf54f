// The gated product of a few rows, which is bound by its reads. A team has some columns, and each
// of its warps takes every so manyth step of k straight into its registers.
#include <tilekit/direct.hpp>

#include "gating.hpp"

template <class T, unsigned Rows> struct GatedFew {
  /// The block's teams lie along y.
  static __device__ __forceinline__ size_t first_col() {
    return (size_t(blockIdx.x) * blockDim.y + threadIdx.y) * GATED_TILE;
  }

  /// Whole rows, so that the memory is busy with the others while these come from L2.
  __device__ void read_ahead(const GatedFewArgs<T>& args) const {
    const size_t col = first_col() + threadIdx.x / 2, len = args.a.shape(1);
    const auto& weights = threadIdx.x % 2 ? args.up : args.gate;
    const size_t before = threadIdx.x * len;
    if (blockIdx.x < args.early_blocks && threadIdx.x < 2 * GATED_TILE && before < args.ahead &&
        col < weights.shape(0))
      tilekit::prefetch(&weights(col, 0), min(args.ahead - before, len) * sizeof(T));
  }

  __device__ void operator()(const GatedFewArgs<T>& args) const {
    using namespace tilekit;
    using Operand = DirectOperand<T, GATED_TILE, 2>;
    using Sums = Accumulator<Rows, GATED_TILE, EachWarp<Portable>>;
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
        const auto a = DirectOperand<T, Rows, 2>::of(from(args.a, 0, k));
        mma(gate, a, of_gate), mma(up, a, of_up);
      }
    });

    // By warp, then by pair of a lane's sums, and then by lane. The warps share out the pairs.
    using Shape = typename Sums::Shape;
    constexpr int pairs = Shape::packs_per_thread;
    extern __shared__ __align__(16) char gated_shares[];
    auto* const shares =
        reinterpret_cast<Pack<float, 4>(*)[pairs][wave_size]>(gated_shares) + threadIdx.y * warps;
#pragma unroll
    for (int i = 0; i < pairs; ++i) {
      const auto of_gate = gate.tile().packs[i], of_up = up.tile().packs[i];
      shares[warp][i][lane_id()] = {of_gate[0], of_gate[1], of_up[0], of_up[1]};
    }
    __syncthreads();
#pragma unroll 1
    for (int i = warp; i < pairs; i += warps) {
      Pack<float, 4> sums{};
#pragma unroll 4
      for (int other = 0; other < warps; ++other)
        sums = map(Sum{}, sums, shares[other][i][lane_id()]);
      if (size_t(Shape::row(i)) >= args.c.shape(0)) continue;
      const auto results = gating::gated<T>(args.activation, Pack<float, 2>{sums[0], sums[1]},
                                            Pack<float, 2>{sums[2], sums[3]});
      const Line<T> line{&args.c(Shape::row(i)), int64_t(args.c.shape(1)), args.c.stride(1)};
      line.store(col + Shape::col(i), cast<T>(results));
    }
  }
};
