// The skeleton for row formulas that also sum down their columns: the kernel around a functor that
// implements `ColumnSumFn`.
//
// Each view has the row's axis first. A block takes a group of rows, or one part of each of those,
// and leaves a partial sum for each column.
#pragma once

#include "../norm/reducers.hpp"
#include "held.hpp"

namespace tilekit::skeletons::rows {

template <class Cache, class... Formulas> struct ColumnSums {
  Cache& cache;
  Tuple<Formulas...> formulas;

  template <class Chunk> __device__ __forceinline__ void operator()(const Chunk& chunk) const {
    cache.template add<0>(chunk, get<0>(formulas).at(chunk));
    if constexpr (sizeof...(Formulas) > 1) cache.template add<1>(chunk, get<1>(formulas).at(chunk));
  }
};

/// A reducer whose state lasts from one row to the next.
template <class Reducer> struct Lent {
  static constexpr bool rereads = false;
  Reducer& reducer;

  __device__ __forceinline__ bool stores() const { return reducer.stores(); }

  template <class Value, class Op, class Fold>
  __device__ __forceinline__ Value reduce(const Op& op, Value identity, const Fold& fold) {
    return reducer.reduce(op, identity, fold);
  }
};

template <class T, class Cache, class Reducer>
class SummingRow : public Row<T, Cache, Lent<Reducer>> {
 public:
  __device__ __forceinline__ SummingRow(Cache& cache, Reducer& reducer, size_t index, size_t cols,
                                        Wide<T> inverse_cols, bool is_leader)
      : Row<T, Cache, Lent<Reducer>>(cache, {reducer}, {}, index, cols, inverse_cols, is_leader),
        cache_(cache) {}

  /// The rows of the other inputs, or zeros.
  __device__ __forceinline__ auto second() const { return input<false>(); }
  __device__ __forceinline__ auto third() const { return input<true>(); }

  /// Another output for `store`: one or two formulas, each summed over all rows.
  template <class... Formulas>
  __device__ __forceinline__ auto column_sums(const Formulas&... formulas) const {
    static_assert(sizeof...(Formulas) == 1 || sizeof...(Formulas) == 2, "it takes one or two");
    return ColumnSums<Cache, Formulas...>{cache_, {formulas...}};
  }

 private:
  template <bool IsThird> __device__ __forceinline__ auto input() const {
    const auto own = cache_.template input<IsThird>();
    return Expression<remove_const_t<decltype(own)>>{own};
  }

  Cache& cache_;
};

/// For a thread with whole rows, whose sums stay in memory.
template <class T> struct StreamedSums : Streamed<T> {
  Line<const T> second, third;
  Wide<T>*first_sums, *second_sums;

  template <bool IsThird> __device__ __forceinline__ OtherRow<T> input() const {
    return {IsThird ? third : second, T(0)};
  }

  template <int Index, class Chunk, class Terms>
  __device__ __forceinline__ void add(const Chunk& chunk, const Terms& terms) const {
    Wide<T>* const sums = Index == 0 ? first_sums : second_sums;
    if (!sums) return;
#pragma unroll
    for (int i = 0; i < Chunk::len; ++i)
      sums[chunk.col + i] = add_unfused(sums[chunk.col + i], terms[i]);
  }
};

/// The forms are held by a block or a cluster with all aligned, the same at any address, held in
/// phases, and streamed. The first two give the same bits.
template <class Functor, unsigned Form> struct ColumnSumKernel {
  static constexpr bool vectorizes = Form == 3;

  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    using T = typename decltype(args.x)::Element;
    if constexpr (Form == 3) {
      streamed<T>(args);
    } else if constexpr (loads_at_any_address) {
      __trap();  // The plain CPU only streams.
    } else {
      held<T>(args);
    }
  }

  /// The views share their axes. An absent one is all zeros, and so is its line.
  template <class T, class Args>
  static __device__ __forceinline__ RowLines<T> lines_at(const Args& args, size_t row, int start,
                                                         int len) {
    const auto first = [&](const auto& view) {
      using Element = remove_pointer_t<decltype(view.data())>;
      const int64_t stride = Form == 0 ? 1 : view.stride(0);
      return Line<Element>{view.data() ? view.data() + start * stride : nullptr, len, stride};
    };
    RowLines<T> lines{first(args.x), first(*args.second), first(*args.third), first(args.y)};
    const auto advance = [&](int axis, int64_t index) {
      lines.x.data += index * args.x.stride(axis);
      lines.second.data += index * args.second->stride(axis);
      lines.third.data += index * args.third->stride(axis);
      lines.y.data += index * args.y.stride(axis);
    };
#pragma unroll 1
    for (int axis = Form == 0 ? 1 : args.x.rank() - 1; axis > 1; --axis) {
      const auto split = divide(row, args.x.shape(axis));
      advance(axis, split.remainder);
      row = split.quotient;
    }
    advance(1, row);
    return lines;
  }

  /// A group's partial sums of one formula, or null.
  template <class T, class Args>
  static __device__ __forceinline__ Wide<T>* sums_of(const Args& args, int index, size_t group) {
    const auto sums = reinterpret_cast<Wide<T>*>(args.sums[index]->data());
    return sums ? sums + group * args.x.shape(0) : nullptr;
  }

  template <class T, class Args, class Cache, class Reducer>
  static __device__ __forceinline__ void call(const Args& args, Cache& cache, Reducer& reducer,
                                              size_t index, unsigned part) {
    SummingRow<T, Cache, Reducer> row(cache, reducer, index, args.x.shape(0),
                                      get<sizeof(T) == 8>(args.inverse_cols),
                                      index < args.rows && part == 0 && threadIdx.x == 0);
    call_functor<Functor>(args.functor, row);
  }

  /// Where all is aligned, the next row's loads are in flight while this one is reduced.
  template <class T, class Args> static __device__ __forceinline__ void held(const Args& args) {
    using Cache = Held<T, Form == 0>;
    const unsigned parts = args.plan.parts;
    const unsigned group = in_each_lane(blockIdx.x / parts),
                   part = in_each_lane(blockIdx.x % parts);
    const auto stretch =
        Stretch<int>::of(int(args.x.shape(0)), part, parts, args.plan.part_len * Cache::N);
    Cache cache{stretch.start, stretch.end - stretch.start};
    Together together(Form <= 1 ? parts : 1, part);
    const auto lines_of = [&](size_t row, bool exists) {
      const auto& own = reloaded(args);
      exists &= row < own.rows;
      return lines_at<T>(own, exists ? row : 0, cache.start, exists ? cache.len : 0);
    };
    size_t row = size_t(group) * args.plan.turns * blockDim.y + threadIdx.y;
    typename Cache::Inputs next;
    if constexpr (Form == 0) next = cache.read(lines_of(row, true));
#pragma unroll 1
    for (unsigned left = args.plan.turns; left > 0; --left, row += blockDim.y) {
      const RowLines<T> lines = lines_of(row, true);
      cache.y = lines.y;
      if constexpr (Form == 0) {
        cache.inputs = next, next = cache.read(lines_of(row + blockDim.y, left > 1));
      } else {
        cache.inputs = cache.read(lines);
      }
      const auto& own = reloaded(args);
      if constexpr (Form <= 1) {
        call<T>(own, cache, together, row, part);
      } else {
        InPhases<T> reducer{own.partials->data(), own.rows, row, parts, part, own.phase, 0,
                            row < own.rows};
        call<T>(own, cache, reducer, row, part);
      }
    }
    const auto& own = reloaded(args);
    if (!own.is_last_phase) return;
    if (const auto sums = sums_of<T>(own, 0, group))
      cache.template write_sums<0>(sums + cache.start);
    if (const auto sums = sums_of<T>(own, 1, group))
      cache.template write_sums<1>(sums + cache.start);
  }

  template <class T, class Args> static __device__ __forceinline__ void streamed(const Args& args) {
    const int cols = in_each_lane(int(args.x.shape(0)));
    const size_t group = in_each_lane(blockIdx.x), first = group * args.plan.turns;
    Wide<T>*const one = sums_of<T>(args, 0, group), *const two = sums_of<T>(args, 1, group);
#pragma unroll 1
    for (int col = 0; col < cols; ++col) {
      if (one) one[col] = 0;
      if (two) two[col] = 0;
    }
    const size_t end = min(args.rows, first + args.plan.turns);
#pragma unroll 1
    for (size_t row = first; row < end; ++row) {
      const auto& own = reloaded(args);
      const auto lines = lines_at<T>(own, row, 0, cols);
      StreamedSums<T> cache{{{0, cols}, {lines.x, {}, {}, lines.y, {}}, own.in_packs},
                            lines.second,
                            lines.third,
                            one,
                            two};
      Alone alone;
      call<T>(own, cache, alone, row, 0);
    }
  }
};

}  // namespace tilekit::skeletons::rows
