// The GEMM kernel for packed weights. Only a product's A can come from registers, so this is the
// transposed product: a tile's rows are columns of `c`, and its columns are `Tokens` rows of `a`.
#pragma once

#include "../gemm/epilogue.hpp"
#include "../gemm/partials.hpp"
#include "../pipeline.hpp"

namespace tilekit::skeletons::gemm {

template <class Epilogue, class Args, unsigned Tokens, class Target> struct PackedTiles {
  using T = typename decltype(Args::a)::Element;
  using O = typename decltype(Args::c)::Element;
  /// Each waits for its own products, so that some decode while others multiply.
  using Warps = tilekit::Warps<Target, Target::pick(16, 8, 8)>;

  struct Policy : BasePolicy {
    static constexpr bool is_built =
        is_float16<T> && !is_float8<O> && Tokens <= Target::pick(128, 64, 64);
    using Warps = PackedTiles::Warps;
    static constexpr int m = 16 * Warps::count, n = Tokens, box_rows = 16;
    static constexpr int stages = Target::pick(160 / int(20 + Tokens / 4), 3, 2);
  };
  using Sums = Accumulator<Policy::m, Tokens, Warps>;
  using Weights = PackedTile<T, Warps>;

  struct Step {
    Weights weights;
    SharedTile<T, Extent<Tokens, 64>> tokens[2];
  };

  __device__ __forceinline__ void warm(const Args& args) const {
    prefetch(args.codes), prefetch(args.groups), prefetch(args.a);
    if (Tokens >= 64) prefetch(args.c);
  }

  __device__ __forceinline__ auto channels(const Args& args, Work work) const {
    const auto steps = work.share(args.codes.cols() / Weights::step_bytes);
    const auto load = [&args, work, steps](auto& copy, Step& stage, int own) {
      const int step = steps.first + own, k = 64 * args.parts * step, strip = work.row / 16;
      streaming_if(Target::is_sm90 && args.streams,
                   [&](auto... hint) __attribute__((always_inline)) {
                     copy(stage.weights.codes, args.codes,
                          work.at(strip, step * Weights::step_bytes), hint...);
                   });
      copy(stage.weights.groups, args.groups,
           work.at(strip, (k >> args.group_bits) * Weights::group_bytes));
      copy(stage.tokens[0], args.a, work.at(work.col, k));
      // Past the edge, nothing is read.
      copy(stage.tokens[1], args.a, work.at(work.col, args.parts > 1 ? k + 64 : 1 << 30));
    };
    return tilekit::channels(channel<Step, Policy::stages>(steps.count, load));
  }

  template <class Stages>
  __device__ __forceinline__ void consume(const Args& args, Work work, Stages& stages) const {
    using Given = decltype(args.format);
    warm_epilogue<Epilogue>(0, args.functor, work.row + 16 * Warps::index());
    Sums sums;
    if (args.format == Given::U4) {
      multiply<Codes::u4>(sums, stages, args.group_bits);
    } else if (args.format == Given::U8) {
      multiply<Codes::u8>(sums, stages, args.group_bits);
    } else if (args.format == Given::E2m1) {
      multiply<Codes::e2m1>(sums, stages, args.group_bits);
    } else {
      multiply<Codes::e4m3>(sums, stages, args.group_bits);
    }
    finish(reloaded(args), sums.tile(), work);
  }

 private:
  template <Codes Of, class Stages>
  static __device__ __forceinline__ void multiply(Sums& sums, Stages& stages, int group_bits) {
#pragma unroll 1
    for (int step = 0; step < stages.steps(); ++step) {
      const Step& stage = stages.wait();
#pragma unroll
      for (int part = 0; part < 8 / Weights::Lane::bits(Of); ++part) {
        mma(sums, stage.weights.template decode<Of>(part, group_bits),
            transposed(stage.tokens[part]));
      }
      stages.release(awaited);
    }
  }

  /// A lane has neighbours in each of its rows of `c`, and the lanes that share a row fill a
  /// sector.
  template <class Shape>
  static __device__ __forceinline__ void finish(const Args& args, const Tile<float, Shape>& tile,
                                                Work work) {
    if (work.splits == 1 && is_identity<Epilogue>(0, args.functor))
      return store_packed_product(args.c, tile, work.at(work.col, work.row));
    constexpr int count = Shape::Atom::cols;
    const Matrix<O> c = args.c.matrix(work);
    const size_t col = work.row + 16 * Warps::index() + Weights::Lane::first_row();
    const auto put = [&](const auto& part, int, int after) __attribute__((always_inline)) {
      auto runs = columns_of(part);
      const auto row = [&](int i) {
        return size_t(work.col + after + EachColumn<16, Warps>::index(i));
      };
      // The sums of splits are read in whole packs.
      if (col >= (work.splits > 1 ? Partials<float>(*args.partials, c.rows, c.cols).pitch : c.cols))
        return;
#pragma unroll 1
      for (int i = 0; i < count && row(i) < c.rows; ++i) {
        if (work.splits == 1) {
          finish_pack<Epilogue>(args.functor, runs[0], c, 0, row(i), col);
        } else {
          store_pack(Partials<float>(*args.partials, c.rows, c.cols).at(work.split, row(i), col),
                     runs[0]);
        }
#pragma unroll
        for (int later = 1; later < count; ++later) runs[later - 1] = runs[later];
      }
    };
    each_part<16>(tile, Shape::rows, int(c.rows) - work.col, put);
  }
};

}  // namespace tilekit::skeletons::gemm
