// RoPE. A block has a token, and a few threads have each of its heads of q, k and v.
#include "rope_slots.hpp"

template <class T> struct Rotate {
  using Args = RotateArgs<T>;
  using Four = tilekit::Pack<float, 4>;

  __device__ void operator()(const Args& args) const {
    using namespace tilekit;
    const size_t token = args.tokens[0] + blockIdx.x;
    const unsigned position = args.rotation.positions[token];
    const int slot = cache_slot(args, token);
    const unsigned queries = args.out.shape(1), keys = args.k->shape(1);
    const unsigned heads = queries + (args.k_out ? keys : slot >= 0 ? 2 * keys : 0);
#pragma unroll 1
    for (unsigned first = 0; first < heads; first += blockDim.x / HEAD_THREADS) {
      const unsigned head = first + threadIdx.x / HEAD_THREADS;
      const Head own =
          head_of(primitives::reloaded(args), token, slot, head < heads ? head : 0, head < heads);
      const Scaling by = args.weights ? scaling(args, own) : Scaling{1, 1};
      each_run(own, [&](Run a, Run b) {
        Four x = own.load(a), y = own.load(b);
        if (own.weights) x = own.normalized(x, a, by), y = own.normalized(y, b, by);
        if (a.col < 2 * own.pairs) turn(primitives::reloaded(args).rotation, position, a.col, x, y);
        own.store(a, x), own.store(b, y);
      });
    }
  }

 private:
  /// Up to four columns from `col`, and none from `end` on.
  struct Run {
    int col, end;
  };

  /// A head is multiplied by both, so that neither overflows.
  struct Scaling {
    float unit, scale;
  };

  struct Head {
    tilekit::Line<const T> from;
    /// One of these two has data.
    tilekit::Line<T> to;
    tilekit::Line<tilekit::e4m3> codes;
    float code_scale;
    const T* weights;
    int pairs;
    bool by_halves;

    /// From the start of a line no neighbour is read, which in place is another thread's.
    __device__ __forceinline__ Four load(Run run) const {
      const tilekit::Line<const T> rest{&from[run.col], run.end - run.col, from.stride};
      return tilekit::cast<float>(rest.template load<4>(0));
    }

    __device__ __forceinline__ Four normalized(Four x, Run run, Scaling by) const {
      const auto factors = tilekit::Line<const T>{weights, run.end, 1}.template load<4>(run.col);
      return map([=](float x, float weight) { return x * by.unit * by.scale * weight; }, x,
                 factors);
    }

    __device__ __forceinline__ void store(Run run, Four x) const {
      using namespace tilekit;
      if (to.data) return Line<T>{to.data, run.end, to.stride}.store(run.col, cast<T>(x));
      const auto quotient = [&](float x) {
        return x != x ? x : fminf(fmaxf(x / code_scale, -448), 448);
      };
      Line<e4m3>{codes.data, run.end, codes.stride}.store(run.col, cast<e4m3>(map(quotient, x)));
    }
  };

  /// The heads of q come first, then those of k, and then those of v.
  static __device__ __forceinline__ Head head_of(const Args& args, size_t token, int slot,
                                                 unsigned head, bool exists) {
    using namespace tilekit;
    const auto line = [](const auto& view, int axis, auto... index) {
      return Line<primitives::remove_pointer_t<decltype(view.data())>>{
          &view(index...), int64_t(view.shape(axis)), view.stride(axis)};
    };
    Head own{};
    const auto take = [&](const auto& view) {
      own.from = {&view(token, head), int64_t(view.shape(2)), view.stride(2)};
    };
    const auto append = [&](int part) {
      const Divisor size = Divisor::of(args.page_size);
      const unsigned page = unsigned(slot) / size, row = unsigned(slot) % size;
      if (args.cache) own.to = line((*args.cache)[part], 3, page, head, row);
      if (args.codes) own.codes = line((*args.codes)[part], 3, page, head, row);
      own.code_scale = args.code_scales[part];
    };
    const unsigned queries = args.out.shape(1), keys = args.k->shape(1);
    own.pairs = args.rotation.table.shape(1),
    own.by_halves = args.rotation.pairing == Pairing::Halves;
    if (head < queries) {
      args.q ? take(*args.q) : take(args.out);
      own.to = line(args.out, 2, token, head), own.weights = (*args.weights)[0].data();
    } else if ((head -= queries) < keys) {
      take(*args.k), own.weights = (*args.weights)[1].data();
      if (args.k_out) own.to = line(*args.k_out, 2, token, head);
      if (!args.k_out) append(0);
    } else {
      head -= keys, take(*args.v), append(1), own.pairs = 0;
    }
    if (!exists) own.from.len = own.pairs = 0;
    return own;
  }

  /// Calls `visit(a, b)` for this thread's share: four pairs at a time, and then the other columns.
  template <class Visit>
  static __device__ __forceinline__ void each_run(const Head& head, const Visit& visit) {
    const int turned = (head.pairs + 3) / 4, rest = 2 * head.pairs, len = head.from.len;
#pragma unroll 1
    for (int i = threadIdx.x % HEAD_THREADS; i < turned + (len - rest + 7) / 8; i += HEAD_THREADS) {
      const int col = i < turned ? 8 * i : rest + 8 * (i - turned), end = i < turned ? rest : len;
      const bool is_apart = i < turned && head.by_halves;
      visit(Run{is_apart ? 4 * i : col, is_apart ? head.pairs : end},
            Run{is_apart ? head.pairs + 4 * i : col + 4, end});
    }
  }

  /// The squares are those of the head over a power of two near its peak.
  static __device__ __forceinline__ Scaling scaling(const Args& args, const Head& head) {
    using namespace tilekit;
    const auto over_head = [&](const auto& op, const auto& term) {
      float total = 0;
      each_run(head, [&](Run a, Run b) {
        total = op(total, op(fold(map(term, head.load(a)), op), fold(map(term, head.load(b)), op)));
      });
      return wave_reduce(total, op, HEAD_THREADS);
    };
    const float peak = over_head(Max{}, [](float x) { return fabsf(x); });
    int exponent = 0;
    if (isfinite(peak)) frexpf(fmaxf(peak, sqrtf(args.epsilon)), &exponent);
    const float unit = ldexpf(1, -max(-126, min(exponent, 126)));
    const float squares = over_head(Sum{}, [=](float x) { return x * unit * (x * unit); });
    return {unit, rsqrtf(squares / float(head.from.len) + args.epsilon * unit * unit)};
  }

  /// The four pairs of the runs from the column `col`.
  static __device__ __forceinline__ void turn(const Rotation& rotation, unsigned position, int col,
                                              Four& x, Four& y) {
    using namespace tilekit;
    const auto& table = rotation.table;
    const bool by_halves = rotation.pairing == Pairing::Halves,
               is_known = position < table.shape(0);
    const int first = by_halves ? col : col / 2;
    const Four a = by_halves ? x : Four{x[0], x[2], y[0], y[2]};
    const Four b = by_halves ? y : Four{x[1], x[3], y[1], y[3]};
    Four left, right;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      float cosine = NAN, sine = NAN;
      if (is_known && first + i < int(table.shape(1)))
        cosine = table(position, first + i, 0),
        sine = table(position, first + i, 1) * rotation.sign;
      left[i] = fmaf(a[i], cosine, -b[i] * sine), right[i] = fmaf(b[i], cosine, a[i] * sine);
    }
    x = by_halves ? left : Four{left[0], right[0], left[1], right[1]};
    y = by_halves ? right : Four{left[2], right[2], left[3], right[3]};
  }
};
