// The gated product of one row. A block has a few columns, of `gate` and of `up` in turn.
#include <tilekit/direct.hpp>

#include "gating.hpp"

template <class T> struct GatedGemv {
  using Args = GatedGemvArgs<T>;
  static constexpr unsigned cols = GEMV_ROWS / 2;

  /// Past the edge, the last column again.
  static __device__ __forceinline__ const T* column(const Args& args, unsigned i) {
    const unsigned col = min(blockIdx.x * cols + i / 2, unsigned(args.gate.shape(0)) - 1);
    return i % 2 ? &args.up(col) : &args.gate(col);
  }

  __device__ void read_ahead(const Args& args) const {
    if (blockIdx.x < args.plan.early_blocks && threadIdx.x < GEMV_ROWS)
      tilekit::prefetch(column(args, threadIdx.x), args.plan.ahead_bytes);
  }

  __device__ void operator()(const Args& args) const {
    using namespace tilekit;
    Pack<const T*, GEMV_ROWS> columns;
#pragma unroll
    for (unsigned i = 0; i < GEMV_ROWS; ++i) columns[i] = column(args, i);
    const auto sums = block_dots(args.a.data(), columns, args.a.shape(1), args.plan.streams);
    if (threadIdx.x > 0) return;
    Pack<float, cols> gate, up;
#pragma unroll
    for (unsigned i = 0; i < cols; ++i) gate[i] = sums[2 * i], up[i] = sums[2 * i + 1];
    const Line<T> line{args.c.data(), int64_t(args.c.shape(1)), args.c.stride(1)};
    line.store(blockIdx.x * cols, cast<T>(gating::gated<T>(args.activation, gate, up)));
  }
};
