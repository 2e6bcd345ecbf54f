// The skeleton for row ops: the kernels around a functor that implements `RowFn`.
//
// Each view has the row's axis first. A team works on one row, or on one part of it.
#pragma once

#include "caches.hpp"
#include "reducers.hpp"
#include "row.hpp"
#include "shifted.hpp"
#include "short.hpp"

namespace tilekit::skeletons::rows {

template <class Functor, unsigned Form> struct RowKernel {
  static constexpr bool vectorizes = Form == 3;

  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    using T = typename decltype(args.x)::Element;
    if constexpr (Form == 3) {
      streamed<T>(args);
    } else if constexpr (loads_at_any_address) {
      __trap();  // The plain CPU only streams.
    } else if constexpr (Form <= 1) {
      resident<T, Form == 0>(args);
    } else {
      flat<T>(args);
    }
  }

  /// The views share their axes. An absent one is all zeros, and so is its line.
  template <class T, class Args>
  static __device__ __forceinline__ Lines<T> lines_at(const Args& args, size_t row) {
    const auto first = [&](const auto& view) {
      using Element = remove_pointer_t<decltype(view.data())>;
      // Only the streamed form has other strides than 1.
      return Line<Element>{view.data(), int64_t(args.x.shape(0)), Form == 3 ? view.stride(0) : 1};
    };
    Lines<T> lines{first(args.x), first(*args.residual), first(*args.sum), first(*args.y),
                   first(*args.second)};
    const auto advance = [&](int axis, int64_t index) {
      lines.x.data += index * args.x.stride(axis);
      lines.residual.data += index * args.residual->stride(axis);
      lines.sum.data += index * args.sum->stride(axis);
      lines.y.data += index * args.y->stride(axis);
      lines.second.data += index * args.second->stride(axis);
    };
#pragma unroll 1
    for (int axis = args.x.rank() - 1; axis > 1; --axis) {
      const auto [rest, index] = divide(row, args.x.shape(axis));
      advance(axis, index);
      row = rest;
    }
    advance(1, row);
    return lines;
  }

  /// A team with no row still takes part in the reductions, over no columns.
  template <class T, class Args, class Cache, class Reducer>
  static __device__ __forceinline__ void call(const Args& args, Cache cache, Reducer reducer,
                                              Line<const T> second, size_t index, unsigned part) {
    const bool has_row = index < args.rows;
    Row<T, Cache, Reducer> row(cache, reducer, second, index, args.x.shape(0),
                               get<sizeof(T) == 8>(args.inverse_cols),
                               has_row && part == 0 && threadIdx.x == 0);
    call_functor<Functor>(args.functor, row);
  }

  static __device__ __forceinline__ uint4* slots() {
    extern __shared__ __align__(128) uint4 row_slots[];
    return row_slots;
  }

  /// Rows that fit the shared memory of a block or a cluster. Aligned or not, each thread has the
  /// same packs, so the results have the same bits.
  template <class T, bool Aligned, class Args>
  static __device__ __forceinline__ void resident(const Args& args) {
    constexpr int N = max_pack_bytes / sizeof(T);
    const auto& plan = args.plan;
    // A cluster is a power of two of blocks, with one team each.
    const unsigned parts = has_clusters ? plan.parts : 1, part = blockIdx.x & (parts - 1);
    const size_t index = team_index() >> (__ffs(parts) - 1);
    const Together reducer(parts, part);
    const auto lines = lines_at<T>(args, index < args.rows ? index : 0);
    const int cols = index < args.rows ? int(lines.y.len) : 0, packs = int(plan.part_len);
    const auto stretch = Stretch<int>::of(cols, part, parts, packs * N);
    if constexpr (Aligned) {
      const Resident<T> cache{stretch, lines.y.data,
                              slots() + threadIdx.y * blockDim.x + threadIdx.x,
                              int(blockDim.x * blockDim.y)};
      cache.read(lines, plan.plane);
      call<T>(args, cache, reducer, lines.second, index, part);
    } else {
      const int len = min(cols, stretch.end + N) - stretch.start;
      const StagedLine<T> staged{slots() + threadIdx.y * (packs + int(SPARE_SLOTS)), len,
                                 int(threadIdx.x), int(blockDim.x)};
      const int lead = stage(staged, lines, stretch.start, plan);
      const Shifted<T> cache{staged.slots, lead, stretch, cols, lines.sum.data, lines.y.data};
      call<T>(args, cache, reducer, lines.second, index, part);
    }
  }

  /// Brings in `x + residual` from the column `start`, and gives its place in the slots. The
  /// residual passes through slots of its own.
  template <class T, class Plan>
  static __device__ __forceinline__ int stage(const StagedLine<T>& staged, const Lines<T>& lines,
                                              int start, const Plan& plan) {
    const StagedLine<T> other{staged.slots + plan.plane, staged.len, staged.lane, staged.team};
    const T* const x = lines.x.data + start;
    staged.fetch(x);
    if (lines.residual.data) other.fetch(lines.residual.data + start);
    await_copies();
    __syncthreads();
    if (!lines.residual.data) return misalignment(x, max_pack_bytes) / sizeof(T);
    staged.realign(int(plan.part_len) + 1, [&](int i) {
      return lines.add(staged.fetched(x, i), other.fetched(lines.residual.data + start, i));
    });
    return 0;
  }

  /// Short rows that lie back to back. The block moves all of its rows as one line, so that their
  /// odd ends cost nothing.
  template <class T, class Args> static __device__ __forceinline__ void flat(const Args& args) {
    const size_t most = blockDim.y * (Form == 4 ? args.plan.turns : 1), first = blockIdx.x * most;
    const int cols = int(args.x.shape(0)), rows = int(min(most, args.rows - first));
    const auto whole = [&](const auto& view) {
      using Element = remove_pointer_t<decltype(view.data())>;
      return Line<Element>{view.data() ? view.data() + first * cols : nullptr, rows * cols, 1};
    };
    const Lines<T> lines{whole(args.x), whole(*args.residual), whole(*args.sum), whole(*args.y)};
    const StagedLine<T> staged{slots(), rows * cols, int(threadIdx.y * blockDim.x + threadIdx.x),
                               int(blockDim.x * blockDim.y)};
    const int lead = stage(staged, lines, 0, args.plan);
    if (lines.sum.data) {
      staged.flush(lines.sum.data, lead, staged.len);
      __syncthreads();
    }

    const auto second_of = [&](int row) {
      const auto& second = *reloaded(args).second;
      const int64_t index = row < rows ? first + row : 0;
      return Line<const T>{second.data() + index * second.stride(1), cols, 1};
    };
    if constexpr (Form == 4) {
#pragma unroll 1
      for (int row = threadIdx.y; row < rows; row += blockDim.y) {
        const ShortRow<T> cache(staged.elements() + lead + row * cols, cols);
        call<T>(reloaded(args), cache, Alone{}, second_of(row), first + row, 0);
      }
    } else {
      // Rows that are neighbours may start in the same bank, so a wave may take rows that are not.
      const unsigned spread = threadIdx.y * args.plan.row_step;
      const int row = (spread & (blockDim.y - 1)) + (spread >> (__ffs(blockDim.y) - 1));
      const Elements<T> cache{staged.elements() + lead + row * cols, row < rows ? cols : 0,
                              args.plan.in_packs};
      call<T>(args, cache, Together(1, 0), second_of(row), first + row, 0);
    }
    __syncthreads();
    if (lines.y.data) staged.flush(lines.y.data, lead, staged.len);
  }

  /// Any rows. Neighbouring teams have neighbouring rows, which are columns if the axis is strided.
  template <class T, class Args> static __device__ __forceinline__ void streamed(const Args& args) {
    const auto& plan = args.plan;
    // The last pass starts with what the one before has left in the cache.
    const size_t block = args.is_backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
    const auto [part, row] = divide(block * blockDim.y + threadIdx.y, args.rows);
    const bool has_row = part < plan.parts;
    Streamed<T> cache{{}, lines_at<T>(args, row), plan.in_packs};
    if (has_row) {
      cache.stretch = Stretch<int64_t>::of(cache.lines.y.len, part, plan.parts,
                                           plan.part_len * (max_pack_bytes / sizeof(T)));
    }
    const InPhases<T> reducer{args.partials->data(), args.rows,  row, plan.parts,
                              unsigned(part),        args.phase, 0,   has_row};
    call<T>(args, cache, reducer, cache.lines.second, has_row ? row : args.rows, unsigned(part));
  }
};

}  // namespace tilekit::skeletons::rows
