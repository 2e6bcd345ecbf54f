// Random fills. Element `i` is made of the `i`th piece of the generator's words.
#include <tilekit/primitives.hpp>
#include <tilekit/random.hpp>

/// Each kind names the `Bits` that an element takes, and makes `N` elements of them.
template <class T, unsigned Kind> struct Distribution;

template <class T> struct Distribution<T, UNIFORM> {
  using Bits = tilekit::primitives::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

  template <int N>
  static __device__ __forceinline__ auto of(const DrawArgs<T>& args,
                                            const tilekit::Pack<Bits, N>& bits) {
    using namespace tilekit;
    using Value = Wide<T>;
    const Value low = args.first, high = args.second;
    const auto draw = [&](Bits word) {
      const Value share = to_uniform(word);
      // The width of the range may overflow.
      return fma(share, high, fma(-share, low, low));
    };
    // Rounding may reach the end, which is not in the range.
    return map([&](T x) { return x < high && x >= low ? x : args.first; },
               cast<T>(map(draw, bits)));
  }
};

template <class T> struct Distribution<T, NORMAL> {
  using Bits = typename Distribution<T, UNIFORM>::Bits;

  template <int N>
  static __device__ __forceinline__ auto of(const DrawArgs<T>& args,
                                            const tilekit::Pack<Bits, N>& bits) {
    using Value = tilekit::Wide<T>;
    tilekit::Pack<Value, N> values;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const Value standard = tilekit::to_normal(bits[i & ~1], bits[i | 1])[i % 2];
      values[i] = fma(standard, Value(args.deviation), Value(args.mean));
    }
    return tilekit::cast<T>(values);
  }
};

template <class T> struct Distribution<T, BERNOULLI> {
  using Bits = uint32_t;

  template <int N>
  static __device__ __forceinline__ auto of(const DrawArgs<T>& args,
                                            const tilekit::Pack<Bits, N>& bits) {
    return map([&](Bits word) { return word < args.threshold ? args.first : T(0); }, bits);
  }
};

/// An element takes at least twice its own bits, so no number is favoured by over 2⁻³² of its
/// share.
template <class T> struct Distribution<T, INTEGERS> {
  using Bits =
      tilekit::primitives::conditional_t<sizeof(T) == 8, tilekit::Array<uint64_t, 2>, uint64_t>;

  template <int N>
  static __device__ __forceinline__ auto of(const DrawArgs<T>& args,
                                            const tilekit::Pack<Bits, N>& bits) {
    using tilekit::multiply_high;
    // It wraps to 0 for all numbers of 64 bits.
    const uint64_t count = uint64_t(T(args.second - args.first)) + 1;
    const auto draw = [&](Bits word) {
      if constexpr (sizeof(T) == 8) {
        const uint64_t below = multiply_high(word[0], count);
        const uint64_t place = multiply_high(word[1], count) + (word[1] * count + below < below);
        return T(args.first + (count == 0 ? word[1] : place));
      } else {
        return T(args.first + multiply_high(word, count));
      }
    };
    return map(draw, bits);
  }
};

template <class T, unsigned Kind> struct Draw {
  __device__ void operator()(const DrawArgs<T>& args) const {
    using namespace tilekit;
    using Bits = typename Distribution<T, Kind>::Bits;
    constexpr int N = max_pack_bytes / sizeof(T), counters = N * sizeof(Bits) / sizeof(uint4);
    const uint64_t offset = args.offset + (args.state ? (*args.state)[0] : 0);
    const Line<T> y{args.y.data(), int64_t(args.y.size()), 1};
    const size_t packs = (args.y.size() + N - 1) / N,
                 first = size_t(blockIdx.x) * args.packs_each * blockDim.x;
    const size_t end = min(packs, first + args.packs_each * blockDim.x);
#pragma unroll 1
    for (size_t pack = first + threadIdx.x; pack < end; pack += blockDim.x) {
      Pack<Bits, N> bits;
      if constexpr (counters == 0) {
        const uint4 words = philox(args.seed, offset, pack / 2);
        bits = {{pack % 2 ? words.z : words.x, pack % 2 ? words.w : words.y}};
      } else {
        Pack<uint4, counters> words;
#pragma unroll
        for (int i = 0; i < counters; ++i)
          words[i] = philox(args.seed, offset, pack * counters + i);
        bits = primitives::bit_cast<Pack<Bits, N>>(words);
      }
      y.store(pack * N, Distribution<T, Kind>::of(args, bits));
    }
  }
};
