// The first `k` of each line's order, by a team for each. Each view has the line's axis first.
#include "keys.hpp"

/// One team's line. A team with none works on the first, and writes nothing.
template <class T> struct TeamLine {
  const LinesArgs<T>& args;
  size_t number;
  tilekit::Line<const T> x;

  __device__ __forceinline__ explicit TeamLine(const LinesArgs<T>& args)
      : args(args), number(has_line(args) ? tilekit::team_index() : 0), x(line(args.x, number)) {}

  static __device__ __forceinline__ bool has_line(const LinesArgs<T>& args) {
    return tilekit::team_index() < args.lines;
  }
  static __device__ __forceinline__ Entry<T> last() { return Entry<T>::of(~Rank<T>(0), ~0u); }

  /// The key is read again, as its encoding has lost a zero's sign and a NaN's bits.
  template <class Write> __device__ __forceinline__ void finish(const Write& write) const {
    if (!has_line(args)) return;
    const auto y = line(*args.y, number);
    const auto indices = line(*args.indices, number);
    write([&](unsigned rank, Entry<T> entry) {
      if (args.y) y[rank] = x[entry.index()];
      if (args.indices) indices[rank] = entry.index();
    });
  }
};

/// In shared memory. With `groups`, only the elements of those are candidates.
template <class T> struct SortLines {
  __device__ void operator()(const LinesArgs<T>& args) const {
    constexpr unsigned group_len = GROUP_BYTES / sizeof(T);
    extern __shared__ __align__(16) uint4 sort_slots[];
    const tilekit::SortRoom<Entry<T>, ITEMS> room(sort_slots);
    const TeamLine<T> own(args);
    const int64_t* const groups = args.groups->data() + own.number * args.k;
    Entry<T> bound = own.last();
    if (args.groups) {
      // The best of each group is among the first `k`, or is beaten by what is.
      const uint64_t end = (groups[args.k - 1] + 1) * group_len;
      bound = Entry<T>::of((*args.bests)[(own.number + 1) * args.k - 1], min(end, uint64_t(~0u)));
    }
    const auto load = [&](size_t at) {
      int64_t group;
      tilekit::primitives::load_or(group, groups + at / group_len, bool(args.groups),
                                   int64_t(at / group_len));
      at = group * group_len + at % group_len;
      const bool is_inside = at < size_t(own.x.len);
      const T key = own.x[is_inside ? at : 0];
      return Entry<T>::of(is_inside ? encode(args.order, key) : ~Rank<T>(0), is_inside ? at : ~0u);
    };
    team_top_k(room, args.k, args.groups ? size_t(args.k) * group_len : own.x.len, bound, Less{},
               load);
    own.finish([&](const auto& put) {
#pragma unroll 4
      for (unsigned rank = threadIdx.x; rank < args.k; rank += blockDim.x) put(rank, room[rank]);
    });
  }
};

/// In registers, for a `k` of up to `ITEMS` and a team of up to a wave.
template <class T> struct TopFew {
  __device__ void operator()(const LinesArgs<T>& args) const {
    using namespace tilekit;
    constexpr int items = ITEMS, N = sizeof(T) == 1 ? items : max_pack_bytes / sizeof(T);
    const TeamLine<T> own(args);
    Array<Entry<T>, items> best, other;
#pragma unroll
    for (int i = 0; i < items; ++i) best[i] = own.last();
#pragma unroll 1
    for (int64_t first = threadIdx.x * items; first < own.x.len; first += blockDim.x * items) {
      const int left = min(own.x.len - first, int64_t(items));
#pragma unroll
      for (int at = 0; at < items; at += N) {
        const auto keys = own.x.template load<N>(first + at);
#pragma unroll
        for (int i = at; i < at + N; ++i) {
          other[i] = Entry<T>::of(i < left ? encode(args.order, keys[i - at]) : ~Rank<T>(0),
                                  i < left ? first + i : ~0u);
        }
      }
      thread_sort(other, Less{});
      keep_least(best, other, Less{});
    }
#pragma unroll 1
    for (unsigned step = 1; step < blockDim.x; step *= 2)
      keep_least(best, shuffle_xor(best, step), Less{});
    own.finish([&](const auto& put) {
#pragma unroll
      for (unsigned rank = 0; rank < items; ++rank) {
        if (rank < args.k && (rank & (blockDim.x - 1)) == threadIdx.x) put(rank, best[rank]);
      }
    });
  }
};
