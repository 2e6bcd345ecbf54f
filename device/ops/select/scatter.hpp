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
    size_t chunk = 0, column = 0, weight = 1;

    int64_t from = 0, at = 0, to = 0;
    bool is_repeat = false;
#pragma unroll 1
    for (int axis = args.source.rank() - 1; axis >= 0; --axis) {
      const bool is_indexed = axis == int(args.axis);
      const auto split = divide(left, is_indexed ? chunks_at(args.level) : args.source.shape(axis));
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

    const size_t start = chunk << args.level * CHUNK_BITS;
    const uint64_t key = keys[start];
    if (key >= args.y.shape(args.axis)) {
      is_repeat |= args.is_one_index && start > 0;
      if (args.level == 0 && !is_repeat) atomicAdd(&args.bad_count[0], 1);
      return;
    }
    T& target = args.y.data()[to + int64_t(key) * args.y.stride(args.axis)];
    if (!args.adds) {
      if (start + 1 == len || keys[start + 1] != key) target = source(start);
      return;
    }
    // A run starts here in the last launch, and goes on here in the others.
    const bool is_last = args.level == 0;
    if ((start > 0 && keys[start - 1] == key) == is_last) return;
    const size_t end = is_last ? len : min(len, start + (size_t(1) << args.level * CHUNK_BITS));
    const unsigned known = is_last ? args.levels : args.level - 1;
    Sum sum = is_last ? Sum(target) : Sum(-0.0f);
#pragma unroll 1
    for (size_t i = start; i < end && keys[i] == key;) {
      const unsigned level =
          is_last && i == start ? 0 : min(known, unsigned(__ffsll(i) - 1) / CHUNK_BITS);
      sum = tilekit::add(sum, level == 0 ? Sum(source(i)) : partial(level, i));
      i += size_t(1) << level * CHUNK_BITS;
    }
    if (is_last) {
      target = T(sum);
    } else {
      partial(args.level, start) = sum;
    }
  }
};
