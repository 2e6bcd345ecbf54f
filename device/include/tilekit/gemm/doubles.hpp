// The GEMM kernel for doubles on sm_90a, with split-K. wgmma has no doubles, so mma.sync multiplies
// what TMA has loaded.
#pragma once

#include "../pipeline.hpp"
#include "epilogue.hpp"
#include "partials.hpp"

namespace tilekit::skeletons::gemm {

/// Each operand comes as it lies: with k last if it is K-major, and else with k first.
template <class Epilogue, class Args, bool IsLarge, class Target> struct Doubles {
  static constexpr int m = IsLarge ? 128 : 64, n = m, k = IsLarge ? 16 : 32;
  using Multipliers = tilekit::Warps<Portable, 4, 2>;
  using Sums = Accumulator<m, n, Multipliers, double>;

  struct Policy : BasePolicy {
    static constexpr bool is_built = is_same<typename decltype(Args::a)::Element, double>;
    static constexpr int m = Doubles::m, n = Doubles::n, k = Doubles::k, stages = 5, box_rows = 16;
    using Warps = tilekit::Warps<Target, Multipliers::count>;
  };

  union Factor {
    SharedTile<double, Extent<m, k>> k_last;
    SharedTile<double, Extent<k, m>> k_first;
  };
  struct Factors {
    Factor a, b;
  };

  __device__ __forceinline__ void warm(const Args& args) const {
    prefetch(args.a), prefetch(args.b);
  }

  __device__ __forceinline__ auto channels(const Args& args, Work work) const {
    const auto steps = work.share((args.k + k - 1) / k);
    const auto load = [&args, work, steps](auto& copy, Factors& stage, int step) {
      const int depth = (steps.first + step) * k;
      const auto fetch = [&](Factor& to, const Tiled<double>& from, bool is_k_major, int first) {
        is_k_major ? copy(to.k_last, from, work.at(first, depth))
                   : copy(to.k_first, from, work.at(depth, first));
      };
      fetch(stage.a, args.a, args.are_k_major[0], work.row);
      fetch(stage.b, args.b, args.are_k_major[1], work.col);
    };
    return tilekit::channels(channel<Factors, Policy::stages>(steps.count, load));
  }

  template <class Stages>
  __device__ __forceinline__ void consume(const Args& args, Work work, Stages& stages) const {
    const int rows = min(m, args.c.rows() - work.row), cols = min(n, args.c.cols() - work.col);
    Sums sums;
    if (args.are_k_major[0]) {
      args.are_k_major[1] ? multiply<true, true>(sums, stages, rows, cols)
                          : multiply<true, false>(sums, stages, rows, cols);
    } else {
      args.are_k_major[1] ? multiply<false, true>(sums, stages, rows, cols)
                          : multiply<false, false>(sums, stages, rows, cols);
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

 private:
  template <bool IsKMajor>
  static __device__ __forceinline__ auto with_k_last(const Factor& factor, int used) {
    if constexpr (IsKMajor) {
      return used_rows(factor.k_last, used);
    } else {
      return transposed(first_columns<m>(factor.k_first, used));
    }
  }

  template <bool AIsKMajor, bool BIsKMajor, class Stages>
  static __device__ __forceinline__ void multiply(Sums& sums, Stages& stages, int rows, int cols) {
#pragma unroll 1
    for (int step = 0; step < stages.steps(); ++step) {
      const Factors& stage = stages.wait();
      mma(sums, with_k_last<AIsKMajor>(stage.a, rows),
          transposed(with_k_last<BIsKMajor>(stage.b, cols)));
      // One lane frees the stage for all.
      __syncwarp();
      stages.release(awaited);
    }
  }
};

}  // namespace tilekit::skeletons::gemm
