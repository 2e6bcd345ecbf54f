// Attention for up to 16 queries, as in decoding. It is bound by its reads, so each warp takes
// every so manyth step of the keys straight into its registers, with a softmax of its own.
#pragma once

#include "../direct.hpp"
#include "decode_floats.hpp"
#include "join.hpp"
#include "results.hpp"
#include "stretches.hpp"

namespace tilekit::skeletons::attention {

/// With 16-bit inputs, on the tensor cores.
template <class T, unsigned Width> struct WarpShares {
  using Own = EachWarp<Portable>;
  static constexpr int m = DECODE_ROWS, n = STEP_BYTES / sizeof(T) / Width, per_warp = 1;
  using Keys = DirectOperand<T, n, Width / 32>;
  using Values = DirectRows<T, n, Width>;
  /// A page is whole bands of 16 keys. An entry of a cache that is not paged counts as one.
  using Pages = Pack<unsigned, n / 16>;

  /// Leaves the share of the steps from `first`, `stride` apart, as `Joined` takes it.
  template <class Args, class Head>
  static __device__ __forceinline__ void attend(const Args& args, const Head& head, int first,
                                                int stride, int limit, float* statistics,
                                                float* terms, int pitch) {
    const auto& problem = head.problem;
    const auto& serving = args.serving;
    const Divisor size = Divisor::of(serving.page_size);
    const auto page_at = [&](unsigned key) { return &(*serving.pages)(head.entry, key / size); };
    int key = first * n;
    if (serving.pages && key < int(problem.keys)) prefetch(page_at(key));
    const auto queries =
        DirectOperand<T, m, Width / 32>::of(head.of(args.q, head.entry, head.index));
    const int end = min(head.seen_by(problem.queries - 1).end, limit * n);
    const int common = head.seen_by(0).end, step = stride * n, key_head = head.key_head();
    const auto pages_at = [&](int key) {
      Pages pages;
#pragma unroll
      for (int i = 0; i < n / 16; ++i)
        pages[i] = serving.pages && key + 16 * i < end ? *page_at(key + 16 * i) : head.entry;
      return pages;
    };
    const auto bands = [&](const View<T>& cache, const Pages& pages, int key) {
      return [&, key](int i) {
        const int own = key + 16 * i, rows = pages[i] < serving.key_batch ? max(end - own, 0) : 0;
        return Matrix<const T>{&cache(pages[i], unsigned(key_head), unsigned(own) % size),
                               size_t(rows), cache.shape(3), cache.stride(2), 1};
      };
    };
    OnlineSoftmax<T, m, Own> softmax{exponent_unit(head)};
    Accumulator<m, Width, Own> sums;
    Pages pages = pages_at(key), next = pages_at(key + step);
    // Pages are a server's, whose L2 has the next product's operands.
    streaming_if(bool(serving.pages), [&](auto... hint) __attribute__((always_inline)) {
      Keys keys = Keys::of_bands(bands(args.k, pages, key), hint...);
      Values values = Values::of_bands(bands(args.v, pages, key), hint...);
      // Each operand's registers are asked to be filled again as soon as they are free.
#pragma unroll 1
      for (; key < end; key += step) {
        pages = next, next = pages_at(key + 2 * step);
        Accumulator<m, n, Own> scores;
        mma(scores, queries, keys);
        keys = Keys::of_bands(bands(args.k, pages, key + step), hint...);
        adjust<T>(scores.tile(), head, key + n > common, 0, key);
        if (softmax.weigh(scores.tile())) sums.tile() *= softmax.rescale;
        const auto weights = cast<T>(scores.tile());
        mma(sums, weights, values);
        values = Values::of_bands(bands(args.v, pages, key + step), hint...);
      }
    });
    softmax.totals = combine(softmax.totals, Sum{});
    const bool goes_slowly = is_doubtful(head, {{}, 0, 2}, softmax, sums.tile());
    store_interleaved<Values::run, false>(terms, pitch, sums.tile(), problem.rows);
    save_statistics(statistics, softmax, goes_slowly, problem.rows);
  }
};

/// Along x, a block for each head of each entry or unit. The inputs lie in packs.
template <class T, unsigned Width> struct Decode {
  using Shares = conditional_t<is_float16<T>, WarpShares<T, Width>, FloatShares<Width>>;
  static constexpr int pitch = Width + SUMS_PADDING, step_keys = STEP_BYTES / sizeof(T) / Width;

  /// A server's memory would else be idle during RoPE, and while the pages are looked up. The
  /// lengths and the table may not have been written yet, and then the wrong pages are fetched.
  template <class Args> __device__ __forceinline__ void read_ahead(const Args& args) const {
    if constexpr (is_float16<T>) {
      if (!args.serving.pages) return;
      const auto heads = Divisor::of(args.heads), size = Divisor::of(args.serving.page_size);
      const auto& problem = args.problem;
      const auto len = [&](unsigned entry) {
        return problem.key_lens ? __ldcv(&(*problem.key_lens)[entry]) : problem.keys;
      };
      each_stretch<step_keys>(args, blockIdx.x / heads, len, [&](const Stretch& stretch) {
        const unsigned step = stretch.first + threadIdx.x / wave_size;
        const unsigned own = lane_id() / 2u * 16, key = step * step_keys + own;
        if (own >= step_keys || step >= stretch.end) return false;
        if (key >= min(len(stretch.entry), problem.keys)) return false;
        const unsigned page = __ldcv(&(*args.serving.pages)(stretch.entry, key / size));
        const auto fetch = [&](const View<T>& cache) {
          const unsigned head = blockIdx.x % heads / Divisor::of(problem.group);
          if (page < args.serving.key_batch && size_t(cache.stride(2)) == cache.shape(3))
            prefetch(&cache(page, head, key % size), 16 * cache.shape(3) * sizeof(T));
        };
        lane_id() % 2 ? fetch(args.v) : fetch(args.k);
        return false;
      });
    }
  }

  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    const auto heads = Divisor::of(args.heads);
    const unsigned index = blockIdx.x % heads;
    const auto visit = [&](const Stretch& stretch) __attribute__((always_inline)) {
      const Head<Args, DenseOrPaged<Width>> head(args, stretch.entry, index);
      attend(args, head, stretch);
      if (!args.joins) return false;
      if (index == 0 && stretch.split == 0 && threadIdx.x == 0) {
        const Piece whole{
            head.entry,       0, int(head.queries()), 0, head.keys, 0, 0, int(stretch.splits),
            int(stretch.slot)};
        (*args.joins)[stretch.entry] = bit_cast<PieceWords>(whole);
      }
      __syncthreads();
      return true;
    };
    const auto len = [&](unsigned entry) { return (*args.problem.key_lens)[entry]; };
    each_stretch<step_keys>(args, blockIdx.x / heads, len, visit);
  }

 private:
  template <class Args, class Head>
  static __device__ __forceinline__ void attend(const Args& args, const Head& head,
                                                const Stretch& stretch) {
    const unsigned rows = args.problem.rows, warps = blockDim.x / wave_size;
    const unsigned warp = uniform(threadIdx.x / wave_size);
    extern __shared__ __align__(16) float decode_sums[];
    const unsigned shares = warps * Shares::per_warp, first = warp * Shares::per_warp * rows;
    float* const statistics = decode_sums + shares * rows * pitch;
    Shares::attend(args, head, stretch.first + warp, stretch.stride, stretch.end,
                   statistics + 2 * first, decode_sums + first * pitch, pitch);
    __syncthreads();
    const size_t top =
        first_line(stretch.slot, args.heads[0], head.index, stretch.splits, stretch.split) * rows;
#pragma unroll 1
    for (unsigned row = warp; row < rows; row += warps) {
      Joined<Width> joined(statistics + 2 * row, decode_sums + row * pitch, shares, rows, pitch,
                           Width);
      if (stretch.splits == 1) {
        joined.template finish<T>(head, row);
      } else {
        joined.save(&args.statistics[2 * (top + row)], &args.sums[(top + row) * args.width],
                    args.width);
      }
    }
  }
};

}  // namespace tilekit::skeletons::attention
