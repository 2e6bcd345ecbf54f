// Causal FlashAttention: out = softmax(scale · q · kᵀ) · v, in which query i sees keys 0 to i.
#include <tilekit/pipeline.hpp>

using namespace tilekit;

template <class T, unsigned Width, class Target> struct FlashTiles {
  using Policy = AttentionPolicy<Target, Width>;
  using Warps = typename Policy::Warps;
  using Args = FlashArgs<T>;
  static constexpr int m = Policy::m, n = Policy::k;
  static constexpr float lowest_finite = -0x1.fffffep127f, log2_e = 0x1.715476p0f;

  using Queries = SharedTile<T, Extent<m, Width>>;
  using Keys = SharedTile<T, Extent<n, Width>>;
  using Scores = Tile<float, Fragments<m, n, Warps>>;
  using Rows = Tile<float, EachRow<m, Warps>>;

  // The steps go backward from the diagonal, so only the first ones need the mask.
  __device__ __forceinline__ auto channels(const Args& args, Coord work) const {
    const int steps = (min(work.row + m, args.k.rows()) + n - 1) / n;
    const auto backward = [=](const Tiled<T>* from) {
      return channel<Keys, Policy::stages>(steps, [=](auto& copy, Keys& tile, int step) {
        copy(tile, *from, work.at((steps - 1 - step) * n, 0));
      });
    };
    const auto once = [&args, work](auto& copy, Queries& tile, int) { copy(tile, args.q, work); };
    return tilekit::channels(channel<Queries, 1>(1, once), backward(&args.k), backward(&args.v));
  }

  // Online softmax, in powers of two.
  struct Softmax {
    float scale;
    Rows top = filled<EachRow<m, Warps>>(lowest_finite), total = {}, rescale = {};

    // Turns scores into weights. `diagonal` is the column of the first row's own key. If it returns
    // true, the earlier weights must be multiplied by `rescale`.
    __device__ __forceinline__ bool weigh(Scores& s, int diagonal) {
      if (diagonal < n - 1) {
        s = mask(s, [=](int row, int col) { return col <= row + diagonal; }, -INFINITY);
      }
      // A row's top moves only when a score passes it by far, which is rare after one step.
      const Rows peaks = row_parts(s, Max{});
      const bool moves = any_in_warp((peaks - top) * scale > 8);
      if (moves) {
        const Rows higher = max(top, combine(peaks, Max{}));
        rescale = exp2((top - higher) * scale), top = higher, total *= rescale;
      }
      // Scaling last keeps the top's own exponent at 0, however large it is.
      s = exp2((s - top) * scale);
      total += row_parts(s, Sum{});
      return moves;
    }
  };

  template <class Q, class K, class V>
  __device__ __forceinline__ void consume(const Args& args, Coord work, Q& q, K& k, V& v) const {
    Accumulator<m, n, Warps> scores;
    Accumulator<m, Width, Warps> out;
    Softmax softmax{args.scale * log2_e};
    int diagonal = work.row - (k.steps() - 1) * n;

    const Queries& queries = q.wait();
    matmul(scores, queries, transposed(k.wait()));
    k.release();
    softmax.weigh(scores.tile(), diagonal);
    auto weights = cast<T>(scores.tile());

    // Each step's softmax runs beside the product of the last step's weights and values.
    for (int step = 1; step < k.steps(); ++step) {
      matmul(scores, queries, transposed(k.wait()));
      mma(out, weights, v.wait());
      k.release(in_flight<1>);
      Scores& s = scores.tile(in_flight<1>);
      const bool has_moved = softmax.weigh(s, diagonal += n);
      v.release();
      auto& sums = out.tile();
      if (has_moved) sums *= softmax.rescale;
      weights = cast<T>(s);
    }
    q.release();
    mma(out, weights, v.wait());
    v.release();
    store(args.out, out.tile() * (1.0f / combine(softmax.total, Sum{})), work);
  }
};
