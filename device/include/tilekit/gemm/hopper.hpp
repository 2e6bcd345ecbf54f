// The GEMM kernel for sm_90a, whose tile the launch chooses, with split-K.
#pragma once

#include "../hopper.hpp"
#include "../pipeline.hpp"
#include "epilogue.hpp"
#include "partials.hpp"

namespace tilekit::skeletons::gemm {

template <class Epilogue, class Args, class Target> struct FittedTiles {
  /// Floats come here only if the caller has asked for TF32.
  struct Policy : GemmPolicy<Target> {
    static constexpr int k = 128 / sizeof(typename decltype(Args::a)::Element);
    static constexpr bool tf32 = true;
    /// The epilogue of a wider output has no registers to spare.
    static constexpr bool shifts = sizeof(typename decltype(Args::c)::Element) == 2;
  };
  using State = Accumulator<Policy::m, Policy::n, typename Policy::Warps>;

  __device__ __forceinline__ auto operands(const Args& args) const {
    return tilekit::operands(args.a, args.b);
  }

  __device__ __forceinline__ void prepare(const Args& args, FittedWork work) const {
    if (threadIdx.x == 0) prefetch(args.c);
    warm_epilogue<Epilogue>(0, args.functor, work.corner.col + 8 * lane_id());
  }

  template <class A, class B>
  __device__ __forceinline__ void compute(State& sums, const A& a, const B& b) const {
    mma(sums, a, b);
  }

  __device__ __forceinline__ void finish(State& sums, const Args& args, FittedWork work) const {
    const auto c = args.c.matrix(work.corner);
    const int rows = min(work.rows, args.c.rows() - work.corner.row);
    const int cols = min(work.cols, args.c.cols() - work.corner.col);
    const auto& tile = sums.tile();
    if (EachRow<Policy::m, typename Policy::Warps>::of_warp(0) >= rows) return;
    // Taking the tile apart is slow beside a short k.
    if (work.corner.splits == 1 && is_identity<Epilogue>(0, args.functor)) {
      return store(args.c, tile, work);
    }
    const size_t batch = size_t(work.corner.outer) * args.c.shape(1) + work.corner.inner;
    const auto put = [&](const auto& part, int, int after) __attribute__((always_inline)) {
      const Work at = work.from(0, after).corner;
      const size_t end = work.corner.col + cols;
      if (at.splits == 1) {
        const auto results =
            finish_part<Epilogue>(args.functor, part, c, batch, at.row, at.col, end);
        return store(args.c, results, work.from(0, after));
      }
      auto split =
          Partials<float>(*args.partials, c.rows, c.cols).matrix(batch * at.splits + at.split);
      split.cols = min(split.cols, size_t(work.corner.col + work.cols));
      store(split, part, at.row, at.col);
    };
    each_part<64>(tile, rows, cols, put);
  }
};

}  // namespace tilekit::skeletons::gemm
