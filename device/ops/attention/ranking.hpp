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
    const auto take = [&](Rank rank) { own_ = max(own_, rank); };
    float best = -INFINITY;
    int best_pack = first_token();
    each_batch([&](const Peaks& peaks, unsigned unread, int first) {
#pragma unroll
      for (int i = 0; i < at_once; ++i) {
        if (peaks[i] > best) best = peaks[i], best_pack = first + i * step();
      }
      each_in_packs(unread, first, take);
    });
    each_in_packs(1, best_pack, take);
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
  /// With more, clang 15 spills in waves of 64.
  static constexpr int at_once = wave_size == 64 ? 4 : 8;
  static constexpr unsigned bins = 1 << bin_bits, most_held = 4096;
  using Peaks = Pack<float, at_once>;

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

  /// Of this thread's first pack, which is aligned in memory, and from each to its next.
  __device__ __forceinline__ int first_token() const {
    return int(threadIdx.x) * len - row_.template lead<len>();
  }
  static __device__ __forceinline__ int step() { return blockDim.x * len; }

  /// Calls `visit(peaks, unread, first)` for each batch of this thread's packs. Those that no one
  /// load can take have their bits in `unread`. They, and those past the end, have a peak of
  /// `-inf`.
  template <class Visit> __device__ __forceinline__ void each_batch(const Visit& visit) const {
    const int end = row_.len;
    const unsigned starts = row_.stride == 1 ? max(end - len + 1, 0) : 0;
#pragma unroll 1
    for (int first = first_token(); first < end; first += at_once * step()) {
      Pack<uint32_t, 4> packs[at_once] = {};
#pragma unroll
      for (int i = 0; i < at_once; ++i) {
        const unsigned token = first + i * step();
        if (token < starts)
          packs[i] = load_pack<4>(reinterpret_cast<const uint32_t*>(row_.data + token));
      }
      Peaks peaks;
      unsigned unread = 0;
#pragma unroll
      for (int i = 0; i < at_once; ++i) {
        const int token = first + i * step();
        const auto logits = cast<float>(primitives::bit_cast<Pack<T, len>>(packs[i]));
        const float peak = fold(logits, [](float a, float b) { return fmaxf(a, b); });
        peaks[i] = unsigned(token) < starts ? fmaxf(peak, -INFINITY) : -INFINITY;
        unread |= unsigned(unsigned(token) >= starts && token < end) << i;
      }
      visit(peaks, unread, first);
    }
  }

  /// Visits the ranks in the `chosen` packs of a batch. The loops stay rolled, as few are chosen.
  template <class Visit>
  __device__ __forceinline__ void each_in_packs(unsigned chosen, int first,
                                                const Visit& visit) const {
#pragma unroll 1
    for (; chosen != 0; chosen &= chosen - 1) {
      const int start = first + (__ffs(chosen) - 1) * step(), end = min(start + len, int(row_.len));
#pragma unroll 1
      for (int token = max(start, 0); token < end; ++token) visit(rank_of(row_[token], token));
    }
  }

  template <class Visit>
  __device__ __forceinline__ void each_in_row(Rank least, const Visit& visit) const {
    if (own_ < least) return;
    const float lowest = logit_of(least);
    each_batch([&](const Peaks& peaks, unsigned chosen, int first) {
#pragma unroll
      for (int i = 0; i < at_once; ++i) chosen |= unsigned(!(peaks[i] < lowest)) << i;
      each_in_packs(chosen, first, [&](Rank rank) {
        if (rank >= least) visit(rank);
      });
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
