// The skeleton for reductions: teams fold pieces of lines, and a second launch merges the pieces.
#pragma once

#include "../block/team.hpp"
#include "../tile/run.hpp"

namespace tilekit::detail {

/// Folds this thread's share of a line's elements, in rising order. `origin` is the first's index.
///
/// Each batch is folded apart and then merged. That keeps several loads in flight, and makes the
/// chain of roundings that much shorter. Packs are cut by index, so no address sets the order.
template <class Functor, class Accumulator, class T>
__device__ __forceinline__ Accumulator fold_line(const Functor& functor, Accumulator total,
                                                 const Line<const T>& line, size_t origin) {
  constexpr int N = max_pack_bytes / sizeof(T), packs_at_once = PACKS_IN_FLIGHT;
  // The same for a wave of either width.
  constexpr int elements_at_once = 32 * ELEMENTS_IN_FLIGHT / wave_size;
  const int len = int(line.len), team = blockDim.x, lane = threadIdx.x;
  const auto add_pack = [&](Accumulator sum, const Pack<T, N>& pack, int first) {
    const auto values = cast<Wide<T>>(pack);
#pragma unroll
    for (int i = 0; i < N; ++i) sum = functor.add(sum, values[i], origin + first + i);
    return sum;
  };

  int i = lane;
  if (line.stride == 1) {
    const int step = team * N, end = len / N * N;
    const bool is_aligned = loads_at_any_address || line.template lead<N>() == 0;
#pragma unroll 1
    for (i = lane * N; i + (packs_at_once - 1) * step < end; i += packs_at_once * step) {
      Accumulator batch = functor.identity();
      if (is_aligned) {
        Pack<T, N> packs[packs_at_once];
#pragma unroll
        for (int k = 0; k < packs_at_once; ++k) {
          packs[k] = loads_at_any_address ? load_run<N>(line, i + k * step)
                                          : load_pack<N>(line.data + i + k * step);
        }
#pragma unroll
        for (int k = 0; k < packs_at_once; ++k) batch = add_pack(batch, packs[k], i + k * step);
      } else {
        // One at a time, or shifting would take registers from the aligned lines too.
#pragma unroll 1
        for (int first = i; first < i + packs_at_once * step; first += step) {
          batch = add_pack(batch, load_run<N>(line, first), first);
        }
      }
      total = functor.merge(total, batch);
    }
#pragma unroll 1
    for (; i < end; i += step) total = add_pack(total, load_run<N>(line, i), i);
    i = end + lane;
  } else {
    const int64_t step = team * line.stride;
#pragma unroll 1
    for (; i + (elements_at_once - 1) * team < len; i += elements_at_once * team) {
      T elements[elements_at_once];
      const T* at = &line[i];
#pragma unroll
      for (int k = 0; k < elements_at_once; ++k, at += step) elements[k] = *at;
      Accumulator batch = functor.identity();
#pragma unroll
      for (int k = 0; k < elements_at_once; ++k) {
        batch = functor.add(batch, Wide<T>(elements[k]), origin + i + k * team);
      }
      total = functor.merge(total, batch);
    }
  }
#pragma unroll 1
  for (; i < len; i += team) total = functor.add(total, Wide<T>(line[i]), origin + i);
  return total;
}

/// The kernels around a functor that implements `ReduceFn`: by lines, by packs of columns, and the
/// one that merges what either left in scratch memory.
template <class Functor, unsigned Form> struct ReduceKernel {
  template <class Args> __device__ void operator()(const Args& args) const {
    const Functor functor = with_options(args.functor);
    static_assert(sizeof(functor.identity()) <= sizeof(*args.partials.data()),
                  "the accumulator is larger than `ReduceFn::Accumulator` says");
    if constexpr (Form == 1) {
      by_columns(args, functor);
    } else {
      by_teams(args, functor);
    }
  }

  template <class Args> static __device__ void by_teams(const Args& args, const Functor& functor) {
    using Accumulator = decltype(functor.identity());
    // Neighbouring teams have neighbouring outputs, whose inputs are neighbours in a column sum.
    const size_t outputs = args.y.size(), parts = args.line_groups * args.segments;
    const auto [part, output] = divide(team_index(), outputs);
    const bool has_work = part < (Form == 2 ? 1 : parts);
    Accumulator total = functor.identity();
    if constexpr (Form == 2) {
      const auto* const partials = reinterpret_cast<const Accumulator*>(args.partials.data());
#pragma unroll 8
      for (size_t i = threadIdx.x; i < (has_work ? parts : 0); i += blockDim.x) {
        total = functor.merge(total, partials[i * outputs + output]);
      }
    } else if (has_work) {
      const auto [group, segment] = divide(part, args.segments);
#pragma unroll 1
      for (size_t i = group; i < args.lines; i += args.line_groups) {
        const size_t origin = i * args.x.shape(0) + segment * args.segment_len;
        total = fold_line(functor, total, piece(args, output * args.lines + i, segment), origin);
      }
    }
    const auto merge = [&](Accumulator a, Accumulator b) { return functor.merge(a, b); };
    total = team_reduce(total, merge, functor.identity());
    if (has_work && threadIdx.x == 0) deliver(args, functor, total, part, output);
  }

  /// A thread for one segment of the lines that make a pack.
  template <class Args>
  static __device__ void by_columns(const Args& args, const Functor& functor) {
    using T = typename decltype(args.x)::Element;
    constexpr size_t fit = max_pack_bytes / sizeof(T);
    constexpr int N = fit < MAX_COLUMNS ? fit : MAX_COLUMNS, at_once = 4;
    const auto [segment, pack] = divide(team_index(), args.y.size() / N);
    if (segment >= args.segments) return;
    const auto first = piece(args, pack * N, segment);
    decltype(functor.identity()) totals[N];
#pragma unroll
    for (int i = 0; i < N; ++i) totals[i] = functor.identity();
    const size_t origin = segment * args.segment_len;
    const auto add_row = [&](const Pack<T, N>& elements, int row) {
      const auto values = cast<Wide<T>>(elements);
#pragma unroll
      for (int i = 0; i < N; ++i) totals[i] = functor.add(totals[i], values[i], origin + row);
    };
    const T* at = first.data;
    if (misalignment(at, sizeof(T) * N) == 0) {
#pragma unroll 1
      for (int row = 0; row < first.len; row += at_once) {
        Word<sizeof(T) * N> words[at_once];
#pragma unroll
        for (int k = 0; k < at_once; ++k, at += first.stride) {
          if (row + k < first.len) words[k] = *reinterpret_cast<const Word<sizeof(T) * N>*>(at);
        }
#pragma unroll
        for (int k = 0; k < at_once; ++k) {
          if (row + k < first.len) add_row(bit_cast<Pack<T, N>>(words[k]), row + k);
        }
      }
    } else {
#pragma unroll 1
      for (int row = 0; row < first.len; ++row, at += first.stride) {
        Pack<T, N> elements;
#pragma unroll
        for (int i = 0; i < N; ++i) elements[i] = at[i];
        add_row(elements, row);
      }
    }
    // The merging kernel always follows, as it takes outputs at any strides.
    auto* const partials = reinterpret_cast<decltype(functor.identity())*>(args.partials.data());
#pragma unroll
    for (int i = 0; i < N; ++i) partials[segment * args.y.size() + pack * N + i] = totals[i];
  }

  template <class Args>
  static __device__ __forceinline__ auto piece(const Args& args, size_t index, size_t segment) {
    const size_t start = segment * args.segment_len;
    auto found = line(args.x, index);
    found.data += int64_t(start) * found.stride;
    found.len = min(args.segment_len, size_t(found.len) - start);
    return found;
  }

  template <class Args, class Accumulator>
  static __device__ __forceinline__ void deliver(const Args& args, const Functor& functor,
                                                 Accumulator total, size_t part, size_t output) {
    using Output = typename decltype(args.y)::Element;
    if (Form == 0 && !args.partials.empty()) {
      reinterpret_cast<Accumulator*>(args.partials.data())[part * args.y.size() + output] = total;
    } else {
      const auto result = functor.finish(total, args.lines * args.x.shape(0));
      args.y.data()[offset_of(args.y, 0, args.y.rank(), output)] = Output(result);
    }
  }

  template <class Options> static __device__ Functor with_options(const Options& options) {
    if constexpr (is_same<Options, Tuple<>>) {
      return Functor{};
    } else {
      return Functor{options};
    }
  }
};

}  // namespace tilekit::detail
