// A scatter by indices that have been sorted along their axis, so that each run of one index is a
// thread's alone, in the order of the source.
//
// A sum of a long run takes whole chunks at once. At each level chunks are `CHUNK` times as long,
// and one launch leaves, for each chunk into which a run goes on, the sum of that run's part in it.
#include <tilekit/primitives.hpp>

template <class T> struct ScatterRuns {
  using Sum = tilekit::Wide<T>;

  __device__ void operator()(const ScatterRunsArgs<T>& args) const {
    if (const size_t task = args.first + tilekit::thread_index(); task < args.tasks)
      run(args, task);
  }

  /// A task is a chunk of a column.
  static __device__ __forceinline__ void run(const ScatterRunsArgs<T>& args, size_t left) {
    using tilekit::primitives::divide;
    const size_t len = args.source.shape(args.axis), columns = args.columns;
    const auto chunks_at = [&](unsigned level) { return ((len - 1) >> level * CHUNK_BITS) + 1; };
    // Of a choice between two arguments, clang 15 makes an address, and then a stack.
    const size_t chunks = args.chunks;
    size_t chunk = 0, column = 0, weight = 1;

    int64_t from = 0, at = 0, to = 0;
    bool is_repeat = false;
#pragma unroll 1
    for (int axis = args.source.rank() - 1; axis >= 0; --axis) {
      const bool is_indexed = axis == int(args.axis);
      const auto split = divide(left, is_indexed ? chunks : args.source.shape(axis));
      const int64_t place = split.remainder;
      left = split.quotient;
      if (is_indexed) {
        chunk = place;
        continue;
      }
      from += place * args.source.stride(axis), at += place * args.keys.stride(axis);
      to += place * args.y.stride(axis);
      column += place * weight, weight *= args.source.shape(axis);
      is_repeat |= place > 0 && args.keys.stride(axis) == 0;
    }
    // The positions are laid out as the keys are, along whose axis both have no gaps.
    const uint64_t* const keys = args.keys.data() + at;
    const auto source = [&](size_t i) {
      return args.source
          .data()[from + args.positions.data()[at + i] * args.source.stride(args.axis)];
    };
    const auto partial = [&](unsigned level, size_t i) -> Sum& {
      size_t slot = i >> level * CHUNK_BITS;
      for (unsigned below = 1; below < level; ++below) slot += chunks_at(below);
      return reinterpret_cast<Sum&>(args.partials[slot * columns + column]);
    };

    // Of the run at `start`, up to `end`. Its steps follow from no load, so several go out at once.
    const auto added = [&](Sum sum, size_t start, size_t end) __attribute__((always_inline)) {
      const uint64_t key = keys[start];
      const bool is_last = args.level == 0;
      const unsigned known = is_last ? args.levels : args.level - 1;
      constexpr int batch = 4;
      bool goes_on = true;
#pragma unroll 1
      for (size_t i = start; goes_on;) {
        Sum terms[batch];
#pragma unroll
        for (Sum& term : terms) {
          const unsigned level =
              is_last && i == start ? 0 : min(known, unsigned(__ffsll(i) - 1) / CHUNK_BITS);
          goes_on = i < end && keys[min(i, end - 1)] == key;
          term = Sum(-0.0f);
          if (goes_on && level > 0) term = partial(level, i);
          if (goes_on && level == 0) term = Sum(source(i));
          i += size_t(1) << level * CHUNK_BITS;
        }
#pragma unroll
        for (Sum term : terms) sum = tilekit::add(sum, term);
      }
      return sum;
    };
    const auto is_bad = [&](size_t i) { return keys[i] >= args.y.shape(args.axis); };
    const auto goes_on = [&](size_t i) { return i > 0 && i < len && keys[i - 1] == keys[i]; };

    size_t i = chunk * args.chunk_len;
    const size_t end = min(len, i + args.chunk_len);
#pragma unroll 1
    do {
      // The last launch takes each run where it starts, or where it ends if only the last counts.
      if (args.level > 0 && (is_bad(i) || !goes_on(i))) return;
#pragma unroll 1
      while (args.level == 0 && !is_bad(i) && goes_on(i + !args.adds)) {
        if (++i == end) return;
      }
      if (is_bad(i)) {
        // They sort last.
        const int64_t count = args.is_one_index ? i == 0 : end - i;
        if (!is_repeat && count > 0) atomicAdd(&args.bad_count[0], count);
        return;
      }
      T& target = args.y.data()[to + int64_t(keys[i]) * args.y.stride(args.axis)];
      if (!args.adds) {
        target = source(i);
        continue;
      }
      const bool is_last = args.level == 0;
      const Sum sum = added(is_last ? Sum(target) : Sum(-0.0f), i, is_last ? len : end);
      if (!is_last) return void(partial(args.level, i) = sum);
      target = T(sum);
    } while (++i < end);
  }
};
