// The GEMM kernel for every device, with split-K.
#pragma once

#include "../pipeline.hpp"
#include "epilogue.hpp"
#include "partials.hpp"

namespace tilekit::skeletons::gemm {

/// Plain arithmetic takes shorter steps, and `double` a smaller tile.
template <class T, class Target> struct Policy : GemmPolicy<Target> {
  static constexpr int m = sizeof(T) == 8 ? 64 : 128, n = m;
  static constexpr int k = sizeof(T) == 2 ? GemmPolicy<Target>::k : 64 / sizeof(T);
  using Scheduler = SwizzledOrder<16>;
  using Value = Wide<T>;
};

/// Floats have half the traffic, and so can afford small tiles, of which more are resident.
template <class T, class Target> struct DoubleCoresPolicy : BasePolicy {
  static constexpr bool is_float = sizeof(T) == 4;
  static constexpr int m = is_float ? 64 : 128, n = 64, k = 128 / sizeof(T);
  static constexpr int stages = is_float ? 4 : 3, min_blocks = is_float ? 3 : 2;
  using Warps = tilekit::Warps<Target, is_float ? 2 : 4, is_float ? 2 : 1>;
  using Scheduler = SwizzledOrder<is_float ? 16 : 8>;
  using Value = double;
};

/// For doubles, where the usual tiles are too few to fill the device.
template <class T, class Target> struct SmallPolicy : BasePolicy {
  static constexpr bool is_built = sizeof(T) == 8;
  static constexpr int m = 64, n = 32, k = 128 / sizeof(T), stages = 4, min_blocks = 4;
  using Warps = tilekit::Warps<Target, 4, 1>;
  using Scheduler = SwizzledOrder<16>;
  using Value = double;
};

/// A quarter fewer copies for each product, where a multiprocessor has the shared memory for it.
template <class T, class Target> struct WidePolicy : BasePolicy {
  static constexpr int m = 128, n = 256, k = 64, stages = 3;
  static constexpr bool large_stages = true, is_built = is_float16<T>;
  using Warps = tilekit::Warps<Target, 2, 4>;
  using Scheduler = SwizzledOrder<8>;
  using Value = Wide<T>;
};

enum class Size { usual, wide, small };

/// The inputs are views, as they may have any rank and length. `b` comes with k last, as `a` does.
template <class Epilogue, class Args, class Target, Size TileSize = Size::usual> struct Tiles {
  using T = typename decltype(Args::a)::Element;
  using O = typename decltype(Args::c)::Element;
  static_assert(is_same<Wide<T>, Wide<O>>, "an f64 goes only with an f64");

  static constexpr bool is_on_double_cores =
      sizeof(T) == 8 ? Target::has_cp_async : sizeof(T) == 4 && Target::has_fast_doubles;
  static constexpr bool is_wide = TileSize == Size::wide, is_small = TileSize == Size::small;
  using Usual =
      conditional_t<is_on_double_cores, DoubleCoresPolicy<T, Target>, gemm::Policy<T, Target>>;
  using Policy = conditional_t<is_wide, WidePolicy<T, Target>,
                               conditional_t<is_small, SmallPolicy<T, Target>, Usual>>;
  static constexpr int m = Policy::m, n = Policy::n, k = Policy::k;
  template <int Rows>
  using Sums = Accumulator<Rows, n, typename Policy::Warps, typename Policy::Value>;
  using Shape = typename Sums<m>::Shape;

  struct Factors {
    SharedTile<T, Extent<m, k>> a;
    SharedTile<T, Extent<n, k>> b;
  };

  __device__ __forceinline__ auto channels(const Args& args, Work work) const {
    const auto steps = work.share((args.a.shape(args.a.rank() - 1) + k - 1) / k);
    const auto strip = [&](const View<T>& view, size_t first, int len) {
      const Matrix<const T> rows = matrix(view, work.inner).rows_from(first, len);
      return rows.t().rows_from(steps.first * k, steps.count * k).t();
    };
    const auto a = strip(args.a, top(args, work), m), b = strip(args.b, left(args, work), n);
    const auto load = [=](auto& copy, Factors& stage, int step) {
      copy(stage.a, a, {0, 0, 0, step * k}), copy(stage.b, b, {0, 0, 0, step * k});
    };
    return tilekit::channels(channel<Factors, Policy::stages>(steps.count, load));
  }

  template <class Stages>
  __device__ __forceinline__ void consume(const Args& args, Work work, Stages& stages) const {
    const int rows = matrix(args.c).rows_among(top(args, work), m);
    const int cols = matrix(args.c).t().rows_among(left(args, work), n);
    constexpr int thin = is_on_double_cores || is_wide ? m : 16 * Policy::Warps::down;
    const auto sums = rows > thin || thin == m ? multiply<m>(stages, rows, cols)
                                               : multiply<thin>(stages, rows, cols);
    Matrix<O> c = matrix(reloaded(args).c, work.inner);
    c.data = in_each_lane(c.data), c.rows = in_each_lane(c.rows), c.cols = in_each_lane(c.cols);
    c.row_stride = in_each_lane(c.row_stride), c.col_stride = in_each_lane(c.col_stride);
    const size_t first_row = in_each_lane(top(args, work)),
                 first_col = in_each_lane(left(args, work));
    const size_t batch = in_each_lane(work.inner), layer = batch * work.splits + work.split;
    const auto put = [&](const auto& part, int below, int after) __attribute__((always_inline)) {
      const Args& own = reloaded(args);
      const size_t row = first_row + below, col = first_col + after;
      if (own.splits == 1) {
        return store(c, finish_part<Epilogue>(own.functor, part, c, batch, row, col, c.cols), row,
                     col);
      }
      const Partials<Wide<O>> partials(*own.partials, c.rows, c.cols);
      store(partials.matrix(layer), part, row, col);
    };
    // No other block hides the time that taking a wide tile apart takes. Before sm_90, this spills.
    if constexpr (is_wide && sizeof(O) == 2 && has_clusters) {
      if (args.splits == 1 && is_identity<Epilogue>(0, args.functor))
        return store(c, sums, first_row, first_col);
    }
    // As many columns at a time as the registers have room for.
    each_part<sizeof(T) == 2 ? Target::pick(0, 128 / int(sizeof(O)), 16) : 16>(sums, rows, cols,
                                                                               put);
  }

 private:
  static __device__ __forceinline__ size_t top(const Args& args, Work work) {
    return work.outer * args.stretch[0] + work.row;
  }
  static __device__ __forceinline__ size_t left(const Args& args, Work work) {
    return work.outer * args.stretch[1] + work.col;
  }

  /// The mainloop, over the first `Rows` rows of the tile.
  template <int Rows, class Stages>
  static __device__ __forceinline__ auto multiply(Stages& stages, int rows, int cols) {
    Sums<Rows> sums;
    if constexpr (is_wide) {
      pipelined_mma(sums, stages);
    } else {
#pragma unroll 1
      for (int step = 0; step < stages.steps(); ++step) {
        const Factors& stage = stages.wait();
        if constexpr (is_on_double_cores) {
          mma(sums, used_rows(stage.a, rows), transposed(used_rows(stage.b, cols)));
        } else {
          mma(sums, first_rows<Rows>(stage.a), transposed(stage.b));
        }
        stages.release();
      }
    }
    return extended<Shape>(cast<Wide<T>>(sums.tile()));
  }
};

template <class Epilogue, class Args, class Target>
using WideTiles = Tiles<Epilogue, Args, Target, Size::wide>;
template <class Epilogue, class Args, class Target>
using SmallTiles = Tiles<Epilogue, Args, Target, Size::small>;

}  // namespace tilekit::skeletons::gemm
