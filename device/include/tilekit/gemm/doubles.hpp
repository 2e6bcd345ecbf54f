// The GEMM kernel for doubles on sm_90a, with split-K. wgmma has no doubles, so mma.sync multiplies
// what TMA has loaded.
#pragma once

#include "../pipeline.hpp"
#include "epilogue.hpp"
#include "partials.hpp"

namespace tilekit::skeletons::gemm {

/// `b` comes with k last, as `a` does.
template <class Epilogue, class Args, class Target, bool IsLarge> struct Doubles {
  static constexpr int m = IsLarge ? 128 : 64, n = m, k = IsLarge ? 16 : 32;
  using Multipliers = tilekit::Warps<Portable, 4, 2>;

  struct Policy : BasePolicy {
    static constexpr bool is_built = is_same<typename decltype(Args::a)::Element, double>;
    static constexpr int m = Doubles::m, n = Doubles::n, k = Doubles::k, stages = 5;
    using Warps = tilekit::Warps<Target, Multipliers::count>;
  };

  struct Factors {
    SharedTile<double, Extent<m, k>> a;
    SharedTile<double, Extent<n, k>> b;
  };

  __device__ __forceinline__ void warm(const Args& args) const {
    prefetch(args.a), prefetch(args.b);
  }

  __device__ __forceinline__ auto channels(const Args& args, Work work) const {
    const auto steps = work.share((args.a.cols() + k - 1) / k);
    const auto load = [&args, work, steps](auto& copy, Factors& stage, int step) {
      copy(stage.a, args.a, work.at(work.row, (steps.first + step) * k));
      copy(stage.b, args.b, work.at(work.col, (steps.first + step) * k));
    };
    return tilekit::channels(channel<Factors, Policy::stages>(steps.count, load));
  }

  template <class Stages>
  __device__ __forceinline__ void consume(const Args& args, Work work, Stages& stages) const {
    const int rows = min(m, args.c.rows() - work.row), cols = min(n, args.c.cols() - work.col);
    Accumulator<m, n, Multipliers, double> sums;
#pragma unroll 1
    for (int step = 0; step < stages.steps(); ++step) {
      const Factors& stage = stages.wait();
      mma(sums, used_rows(stage.a, rows), transposed(used_rows(stage.b, cols)));
      // One lane frees the stage for all.
      __syncwarp();
      stages.release(awaited);
    }
    const auto c = args.c.matrix(work);
    const size_t batch = size_t(work.outer) * args.c.shape(1) + work.inner;
    const auto put = [&](const auto& part, int below, int after) __attribute__((always_inline)) {
      const size_t row = work.row + below, col = work.col + after;
      if (work.splits == 1) {
        return store(c, finish_part<Epilogue>(args.functor, part, c, batch, row, col, c.cols), row,
                     col);
      }
      const Partials<double> partials(*args.partials, c.rows, c.cols);
      store(partials.matrix(batch * work.splits + work.split), part, row, col);
    };
    if (work.splits == 1 && is_identity<Epilogue>(0, args.functor))
      return store(c, sums.tile(), work.row, work.col);
    each_part<16>(sums.tile(), rows, cols, put);
  }
};

template <class Epilogue, class Args, class Target>
using LargeDoubles = Doubles<Epilogue, Args, Target, true>;
template <class Epilogue, class Args, class Target>
using SmallDoubles = Doubles<Epilogue, Args, Target, false>;

}  // namespace tilekit::skeletons::gemm
