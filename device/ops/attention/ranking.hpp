// A row's tokens in the order of their logits, searched by a block and never sorted.
#pragma once

#include <tilekit/primitives.hpp>

namespace sampling {

using namespace tilekit;

/// No two tie, and a greater one goes first: the logit's order, and then the index's in reverse.
using Rank = uint64_t;

/// A NaN is the least, and the zeros are equal.
__device__ __forceinline__ float ordinary(float logit) { return fmaxf(logit, -INFINITY) + 0.0f; }

__device__ __forceinline__ Rank rank_of(float logit, unsigned token) {
  const uint32_t bits = __float_as_uint(ordinary(logit));
  return Rank(bits >> 31 ? ~bits : bits | 0x80000000u) << 32 | ~token;
}

__device__ __forceinline__ float logit_of(Rank rank) {
  const uint32_t order = rank >> 32;
  return __uint_as_float(order >> 31 ? order & 0x7fffffffu : ~order);
}

__device__ __forceinline__ unsigned token_of(Rank rank) { return ~uint32_t(rank); }

/// The least rank that has this logit.
__device__ __forceinline__ Rank last_of(float logit) { return rank_of(logit, ~0u); }

/// All threads of the block make each call.
template <class T> class Ranking {
 public:
  __device__ __forceinline__ explicit Ranking(const Line<const T>& row) : row_(row) {
    float best = -INFINITY;
    unsigned first = threadIdx.x * len;
    each_pack([&](const Logits& logits, unsigned token) {
      const float peak = peak_of(logits);
      if (peak > best) best = peak, first = token;
    });
    const Logits logits = load(first);
#pragma unroll
    for (int i = 0; i < len; ++i) {
      if (first + i < row_.len) own_ = max(own_, rank_of(logits[i], first + i));
    }
    top_ = block_reduce(own_, Max{});
  }

  __device__ __forceinline__ Rank top() const { return top_; }

  /// A rank that the first `k` tokens reach: the least of the best in each of `k` teams or more.
  __device__ __forceinline__ Rank reached_by(unsigned k) const {
    if (k > blockDim.x) return last_of(-INFINITY);
    Rank best = own_;
#pragma unroll 1
    for (unsigned team = 2; team <= wave_size && team * k <= blockDim.x; team *= 2)
      best = max(best, shuffle_xor(best, team / 2));
    return max(block_reduce(best, Min{}), last_of(-INFINITY));
  }

  /// Keeps the tokens from `least` on in shared memory, if they are few. It is called once.
  __device__ __forceinline__ void gather(Rank least) {
    __shared__ unsigned count;
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    each_in_row(least, [&](Rank rank) {
      const unsigned slot = atomicAdd(&count, 1u);
      if (slot < most_held) held()[slot] = rank;
    });
    __syncthreads();
    held_ = count;
    if (held_ <= most_held) least_held_ = least;
  }

  /// The sum of `measure(rank)` over the tokens from `least` on.
  template <class Measure>
  __device__ __forceinline__ uint64_t total(Rank least, const Measure& measure) const {
    uint64_t sum = 0;
    each(least, [&](Rank rank) { sum += measure(rank); });
    return block_reduce(sum, Sum{});
  }

  /// The token at which that sum, taken in order, reaches `wanted`. It does so by `least`, and
  /// `wanted` is above 0. Each round of this radix select narrows the ranks to one bin.
  template <class Measure>
  __device__ __forceinline__ Rank find(Rank least, uint64_t wanted, const Measure& measure) const {
    __shared__ Bin all[bins];
    const unsigned share = bins / blockDim.x;
    Bin* const own = all + threadIdx.x * share;
    Found found{least, top_, wanted, 2};
#pragma unroll 1
    while (found.count > 1) {
      const Rank first = found.first, last = found.last;
      const int shift = max(64 - __clzll(first - last) - bin_bits, 0);
      for (unsigned i = 0; i < share; ++i) own[i] = {};
      __syncthreads();
      each(last, [&](Rank rank) {
        if (rank <= first) all[(first - rank) >> shift].add(measure(rank));
      });
      __syncthreads();
      uint64_t sum = 0;
      for (unsigned i = 0; i < share; ++i) sum += own[i].sum();
      sum = block_scan(sum, Sum{}).exclusive;
      __shared__ Found next;
      if (threadIdx.x == 0) next = {least, top_, 0, 0};
      __syncthreads();
      for (unsigned i = 0; i < share; sum += own[i++].sum()) {
        if (sum >= found.wanted || sum + own[i].sum() < found.wanted) continue;
        const Rank start = first - (Rank(threadIdx.x * share + i) << shift);
        next = {start - min(start - last, (Rank(1) << shift) - 1), start, found.wanted - sum,
                own[i].count};
      }
      __syncthreads();
      found = next;
    }
    Rank best = 0;
    each(found.last, [&](Rank rank) { best = rank <= found.first ? max(best, rank) : best; });
    return block_reduce(best, Max{});
  }

 private:
  static constexpr int len = max_pack_bytes / sizeof(T), bin_bits = 10;
  static constexpr unsigned bins = 1 << bin_bits, most_held = 4096;
  using Logits = Pack<float, len>;

  /// Whole numbers, so that no order of the atomics shows. Those on 64 bits would be loops.
  struct Bin {
    uint32_t low, high, count;

    __device__ __forceinline__ void add(uint64_t term) {
      const uint32_t before = atomicAdd(&low, uint32_t(term));
      const uint32_t carried = (term + before) >> 32;
      if (carried > 0) atomicAdd(&high, carried);
      atomicAdd(&count, 1u);
    }
    __device__ __forceinline__ uint64_t sum() const { return uint64_t(high) << 32 | low; }
  };

  /// The ranks that are left, what is still wanted of them, and how many tokens they have.
  struct Found {
    Rank last, first;
    uint64_t wanted;
    unsigned count;
  };

  static __device__ __forceinline__ Rank* held() {
    __shared__ Rank ranks[most_held];
    return ranks;
  }

  static __device__ __forceinline__ float peak_of(const Logits& logits) {
    return fmaxf(fold(logits, [](float a, float b) { return fmaxf(a, b); }), -INFINITY);
  }

  __device__ __forceinline__ Logits load(unsigned token) const {
    return cast<float>(row_.template load_elements<len>(token, T(-INFINITY)));
  }

  /// A pack past the end of the row has `-inf` there.
  template <class Visit> __device__ __forceinline__ void each_pack(const Visit& visit) const {
    constexpr int at_once = 4;
    const unsigned step = blockDim.x * len, end = row_.len;
#pragma unroll 1
    for (unsigned token = threadIdx.x * len; token < end; token += at_once * step) {
      Pack<T, len> packs[at_once];
#pragma unroll
      for (int i = 0; i < at_once; ++i)
        packs[i] = row_.template load<len>(token + i * step, T(-INFINITY));
#pragma unroll
      for (int i = 0; i < at_once; ++i) visit(cast<float>(packs[i]), token + i * step);
    }
  }

  /// The loop over a pack stays rolled, as few have such a token.
  template <class Visit>
  __device__ __forceinline__ void each_in_row(Rank least, const Visit& visit) const {
    if (own_ < least) return;
    const float lowest = logit_of(least);
    each_pack([&](Logits logits, unsigned first) {
      if (peak_of(logits) < lowest) return;
#pragma unroll 1
      for (unsigned token = first; token < min(first + len, unsigned(row_.len)); ++token) {
        const Rank rank = rank_of(logits[0], token);
        if (rank >= least) visit(rank);
#pragma unroll
        for (int i = 1; i < len; ++i) logits[i - 1] = logits[i];
      }
    });
  }

  template <class Visit>
  __device__ __forceinline__ void each(Rank least, const Visit& visit) const {
    if (least < least_held_) return each_in_row(least, visit);
    for (unsigned i = threadIdx.x; i < held_; i += blockDim.x) {
      if (held()[i] >= least) visit(held()[i]);
    }
  }

  Line<const T> row_;
  /// The best of this thread's, and of all.
  Rank own_ = 0, top_;
  Rank least_held_ = ~Rank(0);
  unsigned held_ = 0;
};

}  // namespace sampling
