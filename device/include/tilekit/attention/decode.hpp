// Attention for up to 16 queries, as in decoding. It is bound by its reads, so each warp takes
// every so manyth step of the keys straight into its registers, with a softmax of its own.
#pragma once

#include "../direct.hpp"
#include "decode_floats.hpp"
#include "join.hpp"
#include "results.hpp"

namespace tilekit::skeletons::attention {

/// With 16-bit inputs, on the tensor cores.
template <class T, unsigned Width> struct WarpShares {
  using Own = EachWarp<Portable>;
  static constexpr int m = DECODE_ROWS, n = STEP_BYTES / sizeof(T) / Width, per_warp = 1;
  using Keys = DirectOperand<T, n, Width / 32>;
  using Values = DirectRows<T, n, Width>;

  /// Leaves the `share`th of so many shares, as `Joined` takes them.
  template <class Args, class Head>
  static __device__ __forceinline__ void attend(const Args& args, const Head& head, int share,
                                                int shares, float* statistics, float* terms,
                                                int pitch) {
    const auto& problem = head.problem;
    const int end = head.seen_by(problem.queries - 1).end, common = head.seen_by(0).end;
    const auto k = head.of(args.k, head.entry, head.key_head()),
               v = head.of(args.v, head.entry, head.key_head());
    const auto queries =
        DirectOperand<T, m, Width / 32>::of(head.of(args.q, head.entry, head.index));
    OnlineSoftmax<T, m, Own> softmax{exponent_unit(head)};
    Accumulator<m, Width, Own> sums;
    const auto from = [&](const Matrix<const T>& all, int key) {
      return Matrix<const T>{&all(key, 0), size_t(max(end - key, 0)), all.cols, all.row_stride, 1};
    };
    Keys keys = Keys::of(from(k, share * n));
    Values values = Values::of(from(v, share * n));
    // Each operand's registers are asked to be filled again as soon as they are free.
#pragma unroll 1
    for (int key = share * n; key < end; key += shares * n) {
      Accumulator<m, n, Own> scores;
      mma(scores, queries, keys);
      keys = Keys::of(from(k, key + shares * n));
      adjust<T>(scores.tile(), head, key + n > common, 0, key);
      if (softmax.weigh(scores.tile())) sums.tile() *= softmax.rescale;
      const auto weights = cast<T>(scores.tile());
      mma(sums, weights, values);
      values = Values::of(from(v, key + shares * n));
    }
    softmax.totals = combine(softmax.totals, Sum{});
    const bool goes_slowly = is_doubtful(head, {{}, 0, 2}, softmax, sums.tile());
    store_interleaved<Values::run, false>(terms, pitch, sums.tile(), problem.rows);
    save_statistics(statistics, softmax, goes_slowly, problem.rows);
  }
};

/// A block for each matrix along x, and for each split along y. The inputs lie in packs.
template <class T, unsigned Width> struct Decode {
  using Shares = conditional_t<is_float16<T>, WarpShares<T, Width>, FloatShares<Width>>;
  static constexpr int pitch = Width + SUMS_PADDING;

  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    const auto& problem = args.problem;
    const auto heads = Divisor::of(args.heads);
    const Head<Args, Dense<Width>> head(args, blockIdx.x / heads, blockIdx.x % heads);
    const unsigned rows = problem.rows, warps = blockDim.x / wave_size;
    const unsigned warp = uniform(threadIdx.x / wave_size);
    extern __shared__ __align__(16) float decode_sums[];
    const unsigned shares = warps * Shares::per_warp, first = warp * Shares::per_warp * rows;
    float* const statistics = decode_sums + shares * rows * pitch;
    Shares::attend(args, head, blockIdx.y * warps + warp, gridDim.y * warps, statistics + 2 * first,
                   decode_sums + first * pitch, pitch);
    __syncthreads();
#pragma unroll 1
    for (unsigned row = warp; row < rows; row += warps) {
      Joined<Width> joined(statistics + 2 * row, decode_sums + row * pitch, shares, rows, pitch,
                           Width);
      const size_t line = (size_t(blockIdx.x) * gridDim.y + blockIdx.y) * rows + row;
      if (gridDim.y == 1) {
        joined.template finish<T>(head, row);
      } else {
        joined.save(&args.statistics[2 * line], &args.sums[line * args.width], args.width);
      }
    }
  }
};

}  // namespace tilekit::skeletons::attention
