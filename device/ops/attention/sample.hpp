// Sampling, with a block for each row. Probabilities are whole numbers, so that their sums are
// exact and rise with every token.
#include <tilekit/random.hpp>

#include "ranking.hpp"

template <class T> struct DrawTokens {
  using Args = DrawTokensArgs<T>;
  using Rank = sampling::Rank;

  __device__ void operator()(const Args& args) const {
    using namespace sampling;
    const auto& logits = args.logits;
    const Settings settings(args, blockIdx.x);
    Ranking<T> ranking({&logits(blockIdx.x), int64_t(logits.shape(1)), logits.stride(1)});
    const bool is_greedy = !(settings.temperature > 0) || logit_of(ranking.top()) == -INFINITY;
    const Rank chosen = is_greedy ? ranking.top() : draw(ranking, settings, logits.shape(1));
    if (threadIdx.x == 0) args.tokens[blockIdx.x] = token_of(chosen);
  }

 private:
  /// The first token's weight, and how many nats below it one is 0.
  static constexpr float whole = 0x1p40f, faintest = 28;

  struct Settings {
    float temperature, top_p, min_p;
    unsigned top_k;
    double uniform = 0;

    __device__ __forceinline__ Settings(const Args& args, size_t row) {
      const auto of = [&](const auto& each, auto absent) {
        if (each) absent = (*each)[each->size() == 1 ? 0 : row];
        return absent;
      };
      temperature = of(args.temperature, args.seeds || args.uniforms ? 1.0f : 0.0f);
      top_k = of(args.top_k, 0u), top_p = of(args.top_p, 1.0f), min_p = of(args.min_p, 0.0f);
      if (args.uniforms) uniform = fminf(fmaxf((*args.uniforms)[row], 0), 1);
      if (!args.seeds) return;
      const auto [seeds, offsets] = *args.seeds;
      const uint4 words = tilekit::philox(seeds[row], offsets[row], 0);
      uniform = tilekit::to_uniform(uint64_t(words.y) << 32 | words.x);
    }
  };

  static __device__ __forceinline__ Rank draw(sampling::Ranking<T>& ranking,
                                              const Settings& settings, unsigned tokens) {
    using namespace sampling;
    // Tokens whose logits lie within so many nats of the first.
    const float top = logit_of(ranking.top()), temperature = fminf(settings.temperature, 1e30f);
    const auto within = [&](float nats) { return last_of(top - nats * temperature); };
    const bool has_k = settings.top_k - 1 < tokens - 1, has_p = settings.top_p < 1;
    const Rank likely = settings.min_p > 0 ? within(fmaxf(-logf(settings.min_p), 0)) : 0;
    // Those below this have too little between them to be needed for that share of the total.
    const auto enough_for = [&](double share) {
      return within(fminf(logf(tokens) - logf(float(1 - share)) + 1, faintest));
    };
    // What is kept so far, and what the next search has to look through.
    Rank least = within(faintest);
    const Rank first_bound = has_k
                                 ? ranking.reached_by(settings.top_k)
                                 : enough_for(has_p ? fmaxf(settings.top_p, 0) : settings.uniform);
    ranking.gather(first_bound);

    // The three searches share their code: for top-k, for top-p, and for the draw.
#pragma unroll 1
    for (int search = 0; search < 3; ++search) {
      if (search == 0 ? !has_k : search == 1 && !has_p) continue;
      const auto measure = [&](Rank rank) -> uint64_t {
        const float logit = logit_of(rank);
        if (search == 0) return 1;
        return uint64_t(whole * (logit == top ? 1 : fast_exp((logit - top) / temperature)));
      };
      uint64_t wanted = settings.top_k;
      if (search == 2) least = max(least, likely);
      if (search > 0) {
        const uint64_t total = ranking.total(least, measure);
        // A share that is reached but for the roundings of the weights counts as reached.
        const double share =
            search == 1 ? fmax(settings.top_p * (1 - 0x1p-21), 0.0) : settings.uniform;
        wanted = min(uint64_t(share * double(total)) + 1, total);
      }
      const Rank found = ranking.find(max(search == 0 ? 0 : least, first_bound), wanted, measure);
      least = search == 2 ? found : max(least, found);
    }
    return least;
  }
};
