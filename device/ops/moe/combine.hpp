// Each token's weighted sum of its experts' rows, in the order of its choices.
#include <tilekit/primitives.hpp>

template <class T> struct CombineExperts {
  static constexpr int len = tilekit::max_pack_bytes / sizeof(T), at_once = 4;

  __device__ void operator()(const CombineExpertsArgs<T>& args) const {
    using namespace tilekit;
    const size_t top = args.weights.shape(1), packs = args.pitch / len;
    for (const size_t index : grid_stride(args.y.shape(0) * packs)) {
      const auto place = primitives::divide(index, packs);
      const size_t token = place.quotient, col = place.remainder * len;
      Pack<float, len> sums{};
#pragma unroll 1
      for (size_t first = 0; first < top; first += at_once) {
        uint4 words[at_once] = {};
        float weights[at_once] = {};
#pragma unroll
        for (int i = 0; i < at_once; ++i) {
          const int row = first + i < top ? args.places[token * top + first + i] : -1;
          if (row < 0) continue;
          words[i] = *reinterpret_cast<const uint4*>(&args.rows[row * args.pitch + col]);
          weights[i] = args.weights(token, first + i);
        }
#pragma unroll
        for (int i = 0; i < at_once; ++i) {
          const auto terms = cast<float>(primitives::bit_cast<Pack<T, len>>(words[i]));
          sums = map([&](float sum, float x) { return fmaf(weights[i], x, sum); }, sums, terms);
        }
      }
      const Line<T> y{&args.y(token), int64_t(args.y.shape(1)), args.y.stride(1)};
      y.store(col, cast<T>(sums));
    }
  }
};
