#include "attention_units.hpp"

/// A team has a query. It leaves the exponent that makes a score a weight, and `Σ out · d_out`.
template <class T> struct QueryTerms {
  __device__ void operator()(const QueryTermsArgs<T>& args) const {
    using namespace tilekit;
    using namespace attention_gradients;
    constexpr int len = max_pack_bytes / sizeof(T);
    const size_t index = team_index();
    const bool exists = index < args.terms.size() - TERMS_MARGIN;
#pragma unroll 1
    for (unsigned i = threadIdx.x; index == 0 && i < TERMS_MARGIN; i += blockDim.x)
      args.terms[i] = {};
    const auto in_heads = primitives::divide(exists ? index : 0, args.out.shape(2));
    const auto in_batch = primitives::divide(in_heads.quotient, args.out.shape(1));
    const auto start = [&](const auto& view) {
      return &view(in_batch.quotient, in_batch.remainder, in_heads.remainder);
    };
    const int64_t width = exists ? args.out.shape(3) : 0;
    const float log_sum = *start(args.log_sum_exp);
    const Line<const T> out{start(args.out), width, args.out.stride(3)};
    const Line<const T> d_out{start(args.d_out), width, args.d_out.stride(3)};
    float sum = 0;
#pragma unroll 1
    for (int col = threadIdx.x * len; col < width; col += blockDim.x * len) {
      const auto a = out.template load<len>(col), b = d_out.template load<len>(col);
      sum +=
          fold(map([](float x, float y) { return x * y; }, cast<float>(a), cast<float>(b)), Sum{});
    }
    sum = team_reduce(sum, Sum{});
    if (!exists || threadIdx.x != 0) return;
    // With no finite score, no key has any weight.
    const float exponent = log_sum == -INFINITY ? -INFINITY : boost_bits<T> - log_sum * log2_e;
    args.terms[TERMS_MARGIN + index] = {exponent, sum * unboost<T>};
  }
};
