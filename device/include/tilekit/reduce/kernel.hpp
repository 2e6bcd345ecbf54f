// The skeleton for reductions: teams fold pieces of lines, and a second launch merges the pieces.
#pragma once

#include "../primitives.hpp"

namespace tilekit::skeletons {

using namespace primitives;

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
#pragma unroll
        for (int k = 1; k < packs_at_once; ++k) prefetch(line.data + i + k * step);
#pragma unroll 1
        for (int first = i; first < i + packs_at_once * step; first += step) {
          batch = add_pack(batch, load_run<N>(line, first), first);
        }
      }
      total = functor.merge(total, batch);
    }
#pragma unroll
    for (int k = 1; k < packs_at_once; ++k) {
      if (i + k * step < len) prefetch(line.data + i + k * step);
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
      const int apart = afresh(team);
#pragma unroll
      for (int k = 0; k < elements_at_once; ++k) {
        batch = functor.add(batch, Wide<T>(elements[k]), origin + i + k * apart);
      }
      total = functor.merge(total, batch);
    }
#pragma unroll 1
    for (int later = i + team; later < len; later += team) prefetch(&line[later]);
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

  /// Threads along x and z have groups of lines, and those along y share their segment.
  template <class Args>
  static __device__ __forceinline__ void by_columns(const Args& args, const Functor& functor) {
    using T = typename decltype(args.x)::Element;
    using Accumulator = decltype(functor.identity());
    constexpr size_t fit = max_pack_bytes / sizeof(T);
    constexpr int N = fit < MAX_COLUMNS ? fit : MAX_COLUMNS;
    const auto& plan = args.columns;
    const auto [segment, block] = divide(blockIdx.x, plan.blocks_across);
    const size_t group = (block * blockDim.z + threadIdx.z) * blockDim.x + threadIdx.x;
    const size_t origin = segment * args.segment_len;
    const bool has_work = group < plan.groups;
    const Columns<const T, N> x(args.x, has_work ? group : 0, plan.groups_across, plan.in_packs);
    const int len = has_work ? min(args.segment_len, args.x.shape(0) - origin) : 0;
    Accumulator totals[N];
#pragma unroll
    for (int i = 0; i < N; ++i) totals[i] = functor.identity();
    // Each single element takes a register.
    if (x.in_packs) {
      add_rows<ROWS_IN_FLIGHT, N, true>(functor, totals, x, origin, len);
    } else if (N <= 4 || args.x.shape(args.x.rank() - 1) <= 4) {
      add_rows<ROWS_IN_FLIGHT, (N < 4 ? N : 4), false>(functor, totals, x, origin, len);
    } else {
      add_rows<ROWS_IN_FLIGHT / 2, N, false>(functor, totals, x, origin, len);
    }

    // Each half that is done has slots of its own, so one barrier serves a round.
    extern __shared__ __align__(16) uint4 reduce_slots[];
    const unsigned threads = blockDim.x * blockDim.y * blockDim.z;
    auto* const slots = reinterpret_cast<Accumulator*>(reduce_slots) +
                        (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
#pragma unroll 1
    for (unsigned half = blockDim.y / 2; half > 0; half /= 2) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (threadIdx.y - half < half) slots[i * threads] = totals[i];
      }
      __syncthreads();
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (threadIdx.y >= half) continue;
        totals[i] = functor.merge(totals[i], slots[i * threads + half * blockDim.x]);
      }
    }
    if (threadIdx.y > 0 || !has_work) return;
    if (!args.partials.empty()) {
      auto* const partials =
          reinterpret_cast<Accumulator*>(args.partials.data()) + segment * args.y.size() + x.first;
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (x.has(i)) partials[i * x.step] = totals[i];
      }
      return;
    }
    using Output = typename decltype(args.y)::Element;
    Pack<Output, N> results{};
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (x.has(i)) results[i] = Output(functor.finish(totals[i], args.x.shape(0)));
    }
    Output* const to = args.y.data() + offset_of(args.y, 0, args.y.rank(), x.first);
    const int64_t stride = int64_t(x.step) * args.y.stride(args.y.rank() - 1);
    if (x.count == N && stride == 1 && misalignment(to, alignof(Pack<Output, N>)) == 0) {
      return store_packs(to, results);
    }
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (x.has(i)) to[i * stride] = results[i];
    }
  }

  /// This thread's among the `len` rows from `origin`, in its first `Len` lines.
  template <int AtOnce, int Len, bool InPacks, class Accumulator, class T, int N>
  static __device__ __forceinline__ void add_rows(const Functor& functor, Accumulator (&totals)[N],
                                                  const Columns<const T, N>& x, size_t origin,
                                                  int len) {
    const int step = blockDim.y;
#pragma unroll 1
    for (int row = threadIdx.y; row < len; row += AtOnce * step) {
      // The block's height is a power of two.
      const int count = (len - row + step - 1) >> (__ffs(step) - 1);
      Pack<Pack<T, Len>, AtOnce> rows;
      if constexpr (InPacks) {
        rows = x.template load<AtOnce>(origin + row, step, count);
      } else {
        rows = x.template load_any<AtOnce, Len>(origin + row, step, count);
      }
#pragma unroll
      for (int k = 0; k < AtOnce; ++k) {
        const auto values = cast<Wide<T>>(rows[k]);
#pragma unroll
        for (int i = 0; i < Len; ++i) {
          if (k < count) totals[i] = functor.add(totals[i], values[i], origin + row + k * step);
        }
      }
    }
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

}  // namespace tilekit::skeletons
