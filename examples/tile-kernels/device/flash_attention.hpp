// Causal FlashAttention: out = softmax(scale · q · kᵀ) · v, in which query i sees keys 0 to i.
#include <tilekit/pipeline.hpp>

using namespace tilekit;

template <class T, unsigned Width, class Target> struct FlashTiles {
  using Policy = AttentionPolicy<Target, Width>;
  using Warps = typename Policy::Warps;
  using Args = FlashArgs<T>;
  static constexpr int m = Policy::m, n = Policy::keys;

  using Queries = SharedTile<T, Extent<m, Width>>;
  using Keys = SharedTile<T, Extent<n, Width>>;
  using Scores = Tile<float, Fragments<m, n, Warps>>;
  using Rows = Tile<float, EachRow<m, Warps>>;

  // The steps go backward from the diagonal, so only the first ones need the mask.
  __device__ auto channels(const Args& args, Coord work) const {
    const int steps = (min(work.row + m, args.k.rows()) + n - 1) / n;
    const auto backward = [=](const Tiled<T>* from) {
      return channel<Keys, Policy::stages>(steps, [=](auto& copy, Keys& tile, int step) {
        copy(tile, *from, work.at((steps - 1 - step) * n, 0));
      });
    };
    const auto queries = [&args, work](auto& copy, Queries& tile, int) {
      copy(tile, args.q, work);
    };
    return tilekit::channels(channel<Queries, 1>(1, queries), backward(&args.k), backward(&args.v));
  }

  // Online softmax, in powers of two.
  struct Softmax {
    float scale;
    Rows top = filled<EachRow<m, Warps>>(lowest_finite), total = filled<EachRow<m, Warps>>(0.0f);
    // What the earlier weights must be multiplied by.
    Rows rescale;

    // Turns scores into weights. `diagonal` is the column of the first row's own key.
    __device__ __forceinline__ void weigh(Scores& s, int diagonal) {
      if (diagonal < n - 1) {
        s = mask(s, [=](int row, int col) { return col <= row + diagonal; }, -INFINITY);
      }
      const Rows peak = max(top, row_max(s) * scale);
      rescale = exp2(top - peak), top = peak;
      s = exp2(s * scale - peak);
      total = total * rescale + row_parts(s, Sum{});
    }
  };
  static constexpr float lowest_finite = -0x1.fffffep127f, log2_e = 0x1.715476p0f;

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

    // The softmax of each step runs beside the product with the last step's values.
    for (int step = 1; step < k.steps(); ++step) {
      const Keys& keys = k.wait();
      in_turn<Policy>([&] {
        matmul(scores, queries, transposed(keys));
        mma(out, weights, v.wait());
      });
      k.template release<1>();
      Scores& s = scores.template tile<1>();
      softmax.weigh(s, diagonal += n);
      v.release();
      out.tile() *= softmax.rescale;
      weights = cast<T>(s);
    }
    q.release();
    mma(out, weights, v.wait());
    v.release();
    store(args.out, out.tile() * (1.0f / combine(softmax.total, Sum{})), work);
  }
};
