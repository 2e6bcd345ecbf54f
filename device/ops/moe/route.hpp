// Top-k routing. A wave takes a token, and finds each choice as the best below the one before.
#include <tilekit/activations.hpp>
#include <tilekit/primitives.hpp>

template <class T> struct RouteTokens {
  __device__ void operator()(const RouteTokensArgs<T>& args) const {
    using namespace tilekit;
    const size_t token = thread_index() / wave_size;
    if (token >= args.scores.shape(0)) return;
    const int experts = args.scores.shape(1), top = args.ids.shape(1), lane = lane_id();
    const auto score = [&](int expert) { return float(args.scores(token, expert)); };
    const auto over_experts = [&](auto total, const auto& op, const auto& term) {
      for (int expert = lane; expert < experts; expert += wave_size)
        total = op(total, term(expert));
      return wave_reduce(total, op);
    };
    float peak = 0, total = 1;
    if (!args.sigmoid) {
      peak = over_experts(lowest<float>(), Max{}, score);
      total = over_experts(0.0f, Sum{}, [&](int expert) { return expf(score(expert) - peak); });
    }
    const auto weight = [&](int expert) {
      return args.sigmoid ? sigmoid(score(expert)) : expf(score(expert) - peak) / total;
    };

    uint64_t last = ~uint64_t(0);
    float chosen = 0;
    for (int choice = 0; choice < top; ++choice) {
      last = over_experts(uint64_t(0), Max{}, [&](int expert) {
        const uint64_t own =
            rank(args.bias ? weight(expert) + (*args.bias)[expert] : score(expert), expert);
        return own < last ? own : 0;
      });
      const int expert = ~uint32_t(last);
      const float own = weight(expert);
      chosen += own;
      if (lane == choice % wave_size)
        args.ids(token, choice) = expert, args.weights(token, choice) = own;
    }
    if (!args.renormalizes || chosen == 0) return;
    for (int choice = lane; choice < top; choice += wave_size)
      args.weights(token, choice) /= chosen;
  }

 private:
  /// No two tie: NaN is the greatest, and of equals the lower expert.
  static __device__ __forceinline__ uint64_t rank(float key, int expert) {
    const uint32_t size = __float_as_uint(fabsf(key));
    const uint32_t order = key != key ? 0xff800001u : 0x80000000u + (key < 0 ? -size : size);
    return uint64_t(order) << 32 | ~uint32_t(expert);
  }
};
