// Attention for tiles of 16 rows, as in decoding, from a cache of any form. A block has a warp for
// each part of a value, and many blocks share a multiprocessor.
#pragma once

#include "join.hpp"
#include "results.hpp"
#include "task.hpp"

namespace tilekit::skeletons::attention {

template <class Functor, class Args, class Target> struct StagedDecode {
  using T = typename decltype(Args::out)::Element;
  static constexpr int width = Functor::width, m = 16;
  /// With MLA, the values are the keys' first columns.
  static constexpr bool is_latent = width == LATENT_WIDTH;
  static constexpr int most_cols = (lacks_registers<Target> && !is_latent ? 128 : 256) / sizeof(T);
  static constexpr int cols = width < most_cols ? width : most_cols;
  static constexpr int parts = value_width<width> / cols;
  static constexpr int n = Target::has_cp_async && sizeof(T) == 2 && width != 256 ? 32 : 16;

  template <int Rows> struct Parts {
    SharedTile<T, Extent<Rows, cols>> part[parts];
  };
  template <int Rows> struct LatentParts : Parts<Rows> {
    SharedTile<T, Extent<Rows, ROTARY_WIDTH>> rotary;
  };
  using Queries = conditional_t<is_latent, LatentParts<m>, Parts<m>>;
  struct KeysAndValues : Parts<n> {
    Parts<n> values;
  };
  using Step = conditional_t<is_latent, LatentParts<n>, KeysAndValues>;

  struct Policy : BasePolicy {
    static constexpr int m = StagedDecode::m, n = width, k = StagedDecode::n;
    static constexpr bool is_built = width > 32 && width != UNEVEN_WIDTH, scatters = true;
    static constexpr bool holds_next = !lacks_registers<Target> || sizeof(Step) <= 16 << 10;
    static constexpr int stages = Target::has_cp_async ? (sizeof(Step) <= 8 << 10 ? 3 : 2)
                                                       : (sizeof(Step) <= 18 << 10 ? 2 : 1);
    /// As many as an H100 has the shared memory and the registers for.
    static constexpr int fit = (220 << 10) / (stages * sizeof(Step) + sizeof(Queries));
    static constexpr int min_blocks = Target::pick(0, fit < 8 / parts ? fit : 8 / parts, 1);
    using Warps = tilekit::Warps<Target, parts>;
  };

  using Own = EachWarp<Target>;
  using Scores = Tile<float, Fragments<m, n, Own>>;
  using Softmax = OnlineSoftmax<T, m, Own>;
  using OwnTask = Task<Args, Functor, m, n>;

  __device__ __forceinline__ OwnTask task(const Args& args, Work work) const {
    return OwnTask::of(args, work);
  }

  __device__ __forceinline__ auto channels(const Args& args, const OwnTask& task) const {
    const auto queries = [&](auto& copy, Queries& tiles, int) __attribute__((always_inline)) {
      const auto find = [&](unsigned row) {
        return row < task.head.rows() ? task.head.line(args.q, row).data : nullptr;
      };
      each_part(tiles, [&](auto& tile, int col) __attribute__((always_inline)) {
        copy(tile, scattered(find, args.q.shape(3)), task.work.at(task.work.row, col));
      });
    };
    const auto keys = [&](auto& copy, Step& stage, int step) __attribute__((always_inline)) {
      each_part(stage, [&](auto& tile, int col) __attribute__((always_inline)) {
        task.template copy_keys<false>(copy, tile, step, col);
      });
      if constexpr (!is_latent) {
        each_part(values(stage), [&](auto& tile, int col) __attribute__((always_inline)) {
          task.template copy_keys<true>(copy, tile, step, col);
        });
      }
    };
    return tilekit::channels(channel<Queries, 1>(min(task.steps.count, 1), queries),
                             channel<Step, Policy::stages>(task.steps.count, keys));
  }

  template <class Q, class K>
  __device__ __forceinline__ void consume(const Args&, const OwnTask& task, Q& q, K& k) const {
    if (task.head.rows() == 0) return;
    const int part = parts == 1 ? 0 : uniform(Policy::Warps::index());
    Softmax softmax{exponent_unit(task.head)};
    Accumulator<m, cols, Own> sums;
    const Queries& queries = q.wait(k.steps() > 0);
#pragma unroll 1
    for (int step = 0; step < k.steps(); ++step) {
      const Step& stage = k.wait();
      Accumulator<m, n, Own> scores;
      mma(scores, queries.part[part], transposed(stage.part[part]));
      k.release();
      if constexpr (parts > 1) add_parts(scores.tile(), part);
      if constexpr (is_latent) mma(scores, queries.rotary, transposed(stage.rotary));
      const int key = task.steps.key(step);
      adjust<T>(scores.tile(), task.head.again(), task.steps.needs_mask(key), task.work.row, key);
      if (softmax.weigh(scores.tile())) sums.tile() *= softmax.rescale;
      mma(sums, cast<T>(scores.tile()), values(stage).part[part]);
    }
    softmax.totals = combine(softmax.totals, Sum{});
    finish(task, softmax, sums.tile(), part);
  }

 private:
  template <class Tiles, class Visit>
  static __device__ __forceinline__ void each_part(Tiles& tiles, const Visit& visit) {
#pragma unroll
    for (int i = 0; i < parts; ++i) visit(tiles.part[i], i * cols);
    if constexpr (is_latent) visit(tiles.rotary, parts * cols);
  }

  template <class Stage> static __device__ __forceinline__ auto& values(Stage& stage) {
    if constexpr (is_latent) {
      return stage;
    } else {
      return stage.values;
    }
  }

  /// Gives each warp the sum of all their products. The next step's wait frees the slots.
  static __device__ __forceinline__ void add_parts(Scores& scores, int part) {
    using Four = Pack<float, 4>;
    constexpr int count = sizeof(Scores) / sizeof(Four);
    __shared__ Four slots[parts][count][wave_size];
    auto fours = bit_cast<Array<Four, count>>(scores);
#pragma unroll
    for (int i = 0; i < count; ++i) slots[part][i][lane_id()] = fours[i];
    __syncthreads();
    fours = {};
#pragma unroll 2
    for (int other = 0; other < parts; ++other) {
#pragma unroll
      for (int i = 0; i < count; ++i) fours[i] = map(Sum{}, fours[i], slots[other][i][lane_id()]);
    }
    scores = bit_cast<Scores>(fours);
  }

  template <class Sums>
  static __device__ __forceinline__ void finish(const OwnTask& task, const Softmax& softmax,
                                                const Sums& sums, int part) {
    using Rows = typename Softmax::Rows;
    const auto head = task.head.again();
    const Args& args = head.args;
    const Work work = task.work;
    const int rows = min(m, int(head.rows()) - work.row);
    bool goes_slowly = is_doubtful(head, work, softmax, sums);
    if constexpr (parts > 1) goes_slowly = __syncthreads_or(goes_slowly);
    if (work.splits > 1) {
      const size_t line =
          first_line(task.slot, args.heads[0], head.index, work.splits, work.split) * args.rows[0];
      const Matrix<float> terms{&args.sums[line * args.width], size_t(rows), args.width, args.width,
                                1};
      if (part * cols < int(args.width)) store(terms, sums, 0, part * cols);
      if (part == 0) save_statistics(&args.statistics[2 * line], softmax, goes_slowly, rows);
    } else if (__builtin_expect(goes_slowly, false)) {
#pragma unroll 1
      for (int row = part; row < rows; row += parts) attend_slowly<T>(head, work.row + row);
    } else {
      const auto line = [&](int row) {
        return row < rows ? head.line(args.out, work.row + row).data : nullptr;
      };
      const auto put = [&](T value, T* line, int col) {
        if (line && col < int(args.out.shape(3))) line[col * args.out.stride(3)] = value;
        return 0;
      };
      each(put, cast<T>(sums * close_rows<T>(head, work.row, softmax, part == 0)),
           each(line, indices<Rows>(0)), indices<EachColumn<cols, Own>>(part * cols));
    }
  }
};

}  // namespace tilekit::skeletons::attention
