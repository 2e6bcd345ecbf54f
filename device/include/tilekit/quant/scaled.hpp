// The GEMM kernel for operands with scales, and for groups of rows that each have their own B.
#pragma once

#include "../gemm/results.hpp"

namespace tilekit::skeletons::gemm {

/// The operands are matrices, but that `a` is repeated and `b` has one for each group.
template <class Epilogue, class Args, class Target> struct ScaledTiles {
  using T = typename decltype(Args::a)::Element;
  using O = typename decltype(Args::c)::Element;
  using Usual = GemmPolicy<Target>;
  static constexpr bool has_bytes = sizeof(T) == 1;

  struct Policy : Usual {
    /// A longer step of 8-bit floats spills where ptxas has to widen them.
    static constexpr int k = has_bytes ? Target::pick(128, 64, 64) : Usual::k, n_step = 64;
    /// Stores of 32 bits leave no registers for promotion beside the widest tile.
    static constexpr int n = Target::is_sm90 && has_bytes && is_same<O, float> ? 192 : Usual::n;
    /// Promotion doubles the sums that a lane holds.
    using Warps = conditional_t<has_bytes && !Target::is_sm90, tilekit::Warps<Target, 4, 2>,
                                typename Usual::Warps>;
    static constexpr int min_blocks = has_bytes ? 1 : Usual::min_blocks;
  };
  using Warps = typename Policy::Warps;
  template <class Value> using Sums = Accumulator<Policy::m, Policy::n, Warps, Value>;
  using Shape = typename Sums<float>::Shape;
  using Rows = EachRow<Policy::m, Warps>;

  __device__ __forceinline__ auto operands(const Args& args) const {
    return tilekit::operands(args.a, args.b);
  }

  __device__ __forceinline__ auto groups(const Args& args) const { return *args.groups; }

  template <class Mainloop>
  __device__ __forceinline__ void consume(const Args& args, FittedWork work,
                                          Mainloop& mainloop) const {
    // Rows past the last group have no B, and any scales will do.
    const int group = min(work.corner.inner, args.b.k_last.shape(1) - 1);
    prepare(args, work, group);
    if constexpr (is_same<O, int>) {
      finish(args, multiply<int>(mainloop), work);
    } else {
      auto tile = sums(args, work, group, mainloop);
      if (mainloop.steps.count > 0) scale(tile, reloaded(args), work, group);
      finish(reloaded(args), tile, work);
    }
  }

 private:
  /// A step's scales, dealt to the lanes: those of the warp's rows, and then of the blocks of
  /// columns.
  struct BlockScales {
    static constexpr int rows = Rows::per_warp, each = (rows + 2 + wave_size - 1) / wave_size;
    const float* from[each];
    float values[each];

    __device__ __forceinline__ BlockScales(const Args& args, Coord at, int group) {
      static_assert(rows <= wave_size && Policy::n <= 2 * SCALE_BLOCK);
      const unsigned thread = unhoisted(threadIdx.x), lane = thread % wave_size;
      const unsigned below = (lane / 16 * Warps::down + thread / wave_size % Warps::down) * 16;
      const unsigned row = min(at.row + below + lane % 16, args.c.rows() - 1u);
      const unsigned col = min(at.col + lane % 2 * SCALE_BLOCK, args.c.cols() - 1u) / SCALE_BLOCK;
#pragma unroll
      for (int i = 0; i < each; ++i) {
        from[i] = nullptr, values[i] = 1;
        if (is_row(i) && args.a_blocks) from[i] = &(*args.a_blocks)(row, 0);
        if (!is_row(i) && args.b_blocks) from[i] = &(*args.b_blocks)(group, 0, col);
      }
    }

    static __device__ __forceinline__ bool is_row(int i) { return i == 0 && lane_id() < rows; }

    __device__ __forceinline__ void fetch(const Args& args, int step) {
      const unsigned block = unsigned(step) / (SCALE_BLOCK / Policy::k);
      const int64_t strides[] = {args.a_blocks->stride(1), args.b_blocks->stride(1)};
#pragma unroll
      for (int i = 0; i < each; ++i) {
        if (from[i]) values[i] = from[i][block * (is_row(i) ? strides[0] : strides[1])];
      }
    }

    __device__ __forceinline__ auto operator()(int first_col) const {
      Tile<float, Rows> all;
      const float of_cols = shuffle(values[each - 1], rows % wave_size + first_col / SCALE_BLOCK);
#pragma unroll
      for (int i = 0; i < Rows::packs_per_thread; ++i) {
        const int lane = Rows::offset(i) / (16 * Warps::down) * 16 + Rows::index(i) % 16;
        all.packs[i][0] = shuffle(values[0], lane) * of_cols;
      }
      return all;
    }
  };

  /// After the last block of columns. Only wgmma leaves the registers for it.
  template <class B> static __device__ __forceinline__ bool fetches_ahead(const B&, int col) {
    if constexpr (Target::is_sm90) {
      return col + SCALE_BLOCK >= B::len;
    } else {
      return false;
    }
  }

  /// This thread's `i`th, or the last that there is.
  static __device__ __forceinline__ int row(const Args& args, Coord at, int i) {
    return min(at.row + Rows::index(i), args.c.rows() - 1);
  }

  static __device__ __forceinline__ void prepare(const Args& args, FittedWork work, int group) {
    const int col = work.corner.col + 8 * lane_id();
    if (threadIdx.x == 0) prefetch(args.c);
    warm_epilogue<Epilogue>(0, args.functor, col);
    if (args.row_scales) prefetch(&(*args.row_scales)(row(args, work.corner, 0)));
    if (args.column_scales && col < args.c.cols())
      prefetch(args.column_scales->data() + size_t(group) * args.c.cols() + col);
  }

  template <class Value, class Mainloop>
  static __device__ __forceinline__ auto multiply(Mainloop& mainloop) {
    Sums<Value> sums;
    mainloop([&](int, const auto& a, const auto& b)
                 __attribute__((always_inline)) { mma(sums, a, b); });
    return sums.tile();
  }

  template <class Mainloop>
  static __device__ __forceinline__ Tile<float, Shape> sums(const Args& args, FittedWork work,
                                                            int group, Mainloop& mainloop) {
    if constexpr (has_bytes) {
      if constexpr (is_same<T, int8_t>) {
        if (!args.a_blocks && !args.b_blocks) return cast<float>(multiply<int>(mainloop));
      }
      Sums<float> sums;
      if (Target::is_sm90 && !args.a_blocks && !args.b_blocks) {
        const auto ones = [](int) { return filled<Rows>(1.0f); };
        const auto add = [&](int, const auto& a, const auto& b)
                             __attribute__((always_inline)) { scaled_mma(sums, a, b, ones); };
        mainloop(add, awaited);
        return sums.tile();
      }
      const int last = mainloop.steps.first + mainloop.steps.count - 1;
      BlockScales blocks(reloaded(args), work.corner, group);
      if (Target::is_sm90 && mainloop.steps.count > 0) blocks.fetch(args, mainloop.steps.first);
      const auto add = [&](int step, const auto& a, const auto& b) __attribute__((always_inline)) {
        // The next step's are fetched while this one's product runs.
        const auto scales = [&](int first_col) __attribute__((always_inline)) {
          const auto all = blocks(first_col);
          if (fetches_ahead(b, first_col)) blocks.fetch(reloaded(args), min(step + 1, last));
          return all;
        };
        if (!Target::is_sm90) blocks.fetch(reloaded(args), step);
        scaled_mma(sums, a, b, scales);
      };
      mainloop(add, awaited);
      return sums.tile();
    } else {
      return multiply<float>(mainloop);
    }
  }

  static __device__ __forceinline__ void scale(Tile<float, Shape>& tile, const Args& args,
                                               FittedWork work, int group) {
    if (args.row_scales || args.group_scales) {
      auto rows = filled<Rows>(args.group_scales ? (*args.group_scales)(group) : 1.0f);
#pragma unroll
      for (int i = 0; i < Rows::packs_per_thread; ++i) {
        if (args.row_scales) rows.packs[i][0] *= (*args.row_scales)(row(args, work.corner, i));
      }
      tile *= rows;
    }
    if (args.column_scales) {
      const size_t first = size_t(group) * args.c.cols() + work.corner.col;
      tile *= tilekit::load<EachColumn<Policy::n, Warps>>(*args.column_scales, first);
    }
  }

  template <class Value>
  static __device__ __forceinline__ void finish(const Args& args, const Tile<Value, Shape>& tile,
                                                FittedWork work) {
    work.corner.inner = 0;
    // The rows below are another group's.
    const auto c = args.c.matrix(work.corner).rows_from(0, work.corner.row + work.rows);
    finish_tile<Epilogue, Target::pick(64, 32, 16)>(args, c, tile, work);
  }
};

}  // namespace tilekit::skeletons::gemm
