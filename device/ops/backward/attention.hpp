// FlashAttention's backward pass. One launch gives `dq`, and one `OfKeys` gives `dk` and `dv`. Each
// sum then belongs to one block, so its order is fixed, at the price of seven products for five.
//
// They mirror each other: a block holds a tile of one side, `q` and `d_out` or `k` and `v`, and the
// other side passes by. For keys the scores are transposed.
#pragma once

#include "attention_task.hpp"
#include "attention_units.hpp"

namespace attention_gradients {

template <class T, int Width, bool OfKeys, class Target> struct Policy : BasePolicy {
  static constexpr int row_bytes = Width * sizeof(T);
  static constexpr bool is_built = sizeof(T) == 2 || !Target::is_sm90;
  static constexpr int m = Target::pick(128, 64, row_bytes > 256 ? 32 : 64);
  /// The gradients that a block makes. With few registers, `dk` and `dv` take a block each.
  static constexpr int n = Target::pick(2, sizeof(T) == 2 ? 2 : 1, 1);
  static constexpr int k = Target::pick(OfKeys ? 64 : 128,
                                        sizeof(T) == 4         ? 16
                                        : OfKeys && Width > 64 ? 32
                                                               : 64,
                                        row_bytes > 128 ? 16 : 32);
  static constexpr int stages = Target::pick(k * Width > 8192 ? 2 : 4, 2, 2);
  /// In registers, the tile costs the products no reads of shared memory.
  static constexpr bool holds_tile = Target::is_sm90 && Width == 64;
  static constexpr bool holds_next = false;
  using Warps = tilekit::Warps<Target, m / 16>;
  using Scheduler = PairedOrder;
};

}  // namespace attention_gradients

template <class T, unsigned Width, unsigned OfKeys, class Target> struct AttentionGradients {
  using Policy = attention_gradients::Policy<T, Width, OfKeys, Target>;
  using Warps = typename Policy::Warps;
  using Args = GradientArgs<T>;
  static constexpr int m = Policy::m, n = Policy::k;
  static constexpr bool makes_both = OfKeys && Policy::n == 2;
  using Task = attention_gradients::Task<m, n, OfKeys>;

  /// Rows of `q` and `d_out`, or of `k` and `v`.
  template <int Rows> struct Pair {
    tilekit::SharedTile<T, tilekit::Extent<Rows, Width>> first, second;
  };
  using Scores = tilekit::Accumulator<m, n, Warps>;
  using Sums = tilekit::Accumulator<m, Width, Warps>;
  using Rows = tilekit::EachRow<m, Warps>;
  using Cols = tilekit::EachColumn<n, Warps>;

  __device__ __forceinline__ Task task(const Args& args, tilekit::Work work) const {
    return Task::of(args, work);
  }

  __device__ __forceinline__ auto channels(const Args& args, const Task& task) const {
    using namespace attention_gradients;
    const auto own = [&args, &task](auto& copy, Pair<m>& stage, int) {
      const Args& all = reloaded(args);
      copy(stage.first, all.held[0], task.own), copy(stage.second, all.held[1], task.own);
    };
    const auto other = [&args, &task](auto& copy, Pair<n>& stage, int step) {
      const Args& all = reloaded(args);
      Coord at = task.step(all, step);
      at.row += task.other.row;
      copy(stage.first, all.passing[0], at), copy(stage.second, all.passing[1], at);
    };
    return tilekit::channels(channel<Pair<m>, 1>(min(task.steps, 1), own),
                             channel<Pair<n>, Policy::stages>(task.steps, other));
  }

  template <class Own, class Other>
  __device__ __forceinline__ void consume(const Args& args, const Task& task, Own& own,
                                          Other& other) const {
    using namespace attention_gradients;
    Sums sums, value_sums;
    if (task.steps > 0) {
      Tile<float, Rows> own_terms[2] = {};
      if (!OfKeys) own_terms[0] = of_rows(args, task, 0), own_terms[1] = of_rows(args, task, 1);
      const Pair<m>& tile = own.wait();
      const auto first = held(tile.first), second = held(tile.second);
      if constexpr (Policy::holds_tile) own.release();
#pragma unroll 1
      for (int step = 0; step < task.steps; ++step) {
        const Args& all = reloaded(args);
        const Coord at = task.step(all, step);
        const Pair<n>& stage = other.wait();
        // Those rows are another entry's, where a NaN would pass a weight of 0.
        if (at.row < 0 && task.other.row > 0) clear_rows<Warps>(-at.row, stage.first, stage.second);

        Scores scores, slopes;
        matmul(scores, first, transposed(stage.first));
        matmul(slopes, second, transposed(stage.second));
        const auto of_queries = [&](int term) {
          if constexpr (OfKeys) {
            return of_columns(all, at.at(task.other.row + at.row, 0), term);
          } else {
            return own_terms[term];
          }
        };
        const auto weigh = [&](Tile<float, typename Scores::Shape>& p, const auto& exponents) {
          p = exp2(p * all.exponent_unit + exponents);
        };

        const auto exponents = of_queries(0);
        auto& p = scores.tile(in_flight<1>);
        if (all.is_capped) {
          const auto bent = [](float x) { return sizeof(T) == 2 ? fast_tanh(x) : tanhf(x); };
          p = each(bent, p * all.scale_over_cap);
        } else {
          weigh(p, exponents);
        }
        const auto dots = of_queries(1);
        auto& ds = slopes.tile();
        ds = ds * float(unboost<T>) - dots;
        if (all.is_capped) {
          ds *= 1.0f - p * p;
          weigh(p, of_queries(0));
        }
        ds *= p;
        if (task.needs_mask(at.row)) {
          const auto rows = indices<Rows>(0);
          const auto hide = [&](float x, int row, int col) {
            return col >= max(row + task.low, 0) && col < row + task.high ? x : 0.0f;
          };
          ds = each(hide, ds, rows, indices<Cols>(at.row));
          if (OfKeys) p = each(hide, p, rows, indices<Cols>(at.row));
        }

        const bool is_of_values = OfKeys && !makes_both && task.output == 1;
        if (is_of_values) ds = p;
        const auto factors = cast<T>(ds);
        mma(sums, factors, is_of_values ? stage.second : stage.first);
        if constexpr (makes_both) mma(value_sums, cast<T>(p), stage.second);
        sums.tile();
        other.release(in_flight<0>);
      }
      if constexpr (!Policy::holds_tile) own.release();
    }
    const Args& all = reloaded(args);
    finish(all, task, task.output, sums.tile());
    if constexpr (makes_both) finish(all, task, 1, value_sums.tile());
  }

 private:
  template <class Shared> static __device__ __forceinline__ auto held(const Shared& tile) {
    if constexpr (Policy::holds_tile) {
      return tilekit::load<Warps>(tile);
    } else {
      return tilekit::first_columns<Width>(tile);
    }
  }

  /// The terms of the query at `at`. A query's two lie together, so the second is found in L1.
  static __device__ __forceinline__ const tilekit::Array<float, 2>* terms_of(const Args& args,
                                                                             tilekit::Coord at) {
    const size_t head = size_t(at.outer) * args.heads + at.inner;
    return args.terms.data() + (TERMS_MARGIN + head * (OfKeys ? args.other.len : args.own.len)) +
           at.row;
  }

  static __device__ __forceinline__ auto of_rows(const Args& args, const Task& task, int term) {
    const auto first = terms_of(args, task.own);
    return each([&](int row) { return first[min(row, task.count - 1)][term]; },
                tilekit::indices<Rows>(0));
  }

  /// What lies before the entry is masked later.
  static __device__ __forceinline__ auto of_columns(const Args& args, tilekit::Coord at, int term) {
    static_assert(n <= TERMS_MARGIN);
    const auto own = terms_of(args, at) + Cols::index(0);
    tilekit::Tile<float, Cols> vector;
#pragma unroll
    for (int i = 0; i < Cols::packs_per_thread; ++i)
      vector.packs[i][0] = own[Cols::offset(i)][term];
    return vector;
  }

  template <class Tile>
  static __device__ __forceinline__ void finish(const Args& args, const Task& task, int output,
                                                Tile& sums) {
    using namespace attention_gradients;
    if (task.stored <= 0) return;
    const float scale = task.has_lost_keys ? NAN : output == 0 ? args.scale : unboost<T>;
    const auto scaled = [&](float sum, int row) { return row < task.count ? sum * scale : 0.0f; };
    store(*args.gradients[output], each(scaled, sums, indices<Rows>(0)),
          FittedWork{{task.own}, task.stored, Width});
  }
};
