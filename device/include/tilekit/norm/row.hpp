// What a row functor works with.
#pragma once

#include "../primitives.hpp"
#include "../rows.hpp"
#include "other_types.hpp"

namespace tilekit::skeletons::rows {

using namespace primitives;

using tilekit::rows::Expression;

struct Values {
  template <class Chunk> __device__ __forceinline__ auto operator()(const Chunk& chunk) const {
    return chunk.values;
  }
};

struct UnfusedSum {
  static constexpr bool commutative = true;
  template <class T> __device__ __forceinline__ T operator()(T a, T b) const {
    return add_unfused(a, b);
  }
};

template <class At, class Chunk, class Op>
__device__ __forceinline__ auto fold_chunk(const Expression<At>& formula, const Chunk& chunk,
                                           const Op& op) {
  return fold(formula.at(chunk), op);
}

/// A sum of squares says which of them are fused, as it cannot spare the time for none to be.
template <class Inner, class Chunk>
__device__ __forceinline__ auto fold_chunk(const Squared<Inner>& formula, const Chunk& chunk,
                                           const UnfusedSum& op) {
  const auto x = unsquared(formula).at(chunk);
  if constexpr (Chunk::len == 1) {
    return x[0] * x[0];
  } else {
    constexpr int half = Chunk::len / 2;
    Pack<Wide<typename Chunk::Element>, half> pairs;
#pragma unroll
    for (int i = 0; i < half; ++i) pairs[i] = multiply_add(x[i], x[i], x[i + half] * x[i + half]);
    return fold(pairs, op);
  }
}

template <class Functor, class Options, class Row>
__device__ __forceinline__ void call_functor(const Options& options, Row& row) {
  if constexpr (is_same<Options, Tuple<>>) {
    Functor{}(row);
  } else {
    Functor{}(options, row);
  }
}

/// One row, shared by any number of threads. A functor reduces as often as its Rust side declares,
/// whatever the values are, may then `refine`, and stores once.
template <class T, class Cache, class Reducer> class Row {
 public:
  /// What formulas are computed in.
  using Value = Wide<T>;

  __device__ __forceinline__ Row(Cache& cache, Reducer reducer, Line<const T> second, size_t index,
                                 size_t cols, Value inverse_cols, bool is_leader)
      : cache_(cache),
        reducer_(reducer),
        second_(second),
        index_(index),
        cols_(cols),
        inverse_cols_(inverse_cols),
        is_leader_(is_leader) {}

  /// Whether each pass reads the row from a GPU's memory again, so that arithmetic is cheap beside
  /// it.
  static constexpr bool rereads = Reducer::rereads;

  /// The number of columns.
  __device__ __forceinline__ size_t cols() const { return cols_; }

  /// A formula of `function(col)`, which gets each column's index in 64 bits.
  template <class Function> __device__ __forceinline__ auto by_column(Function function) const {
    return Expression<ByColumn<Function>>{{function, int64_t(cols_) - 1}};
  }

  /// This row's number, in the order of those that `save` writes. It is past the last row where
  /// threads have none, and what they compute is dropped.
  __device__ __forceinline__ size_t index() const { return index_; }

  /// This row's element of a slice with one for each row.
  template <class U> __device__ __forceinline__ U per_row(const Slice<U>& slice) const {
    U value;
    load_or(value, slice.data() + index_, index_ < slice.size(), U(0));
    return value;
  }

  /// This row of a slice of any type that has an element for each of `x`.
  template <class U> __device__ __forceinline__ auto per_element(const Slice<U>& slice) const {
    return Expression<AnyRow<U>>{{row_of(slice)}};
  }

  /// The row of `x`, plus that of the residual if there is one.
  __device__ __forceinline__ auto values() const { return Expression<Values>{}; }

  /// The row of the second input, or `absent`.
  __device__ __forceinline__ auto second(Value absent = 0) const { return of(second_, absent); }

  /// A slice with an element for each column, such as a weight; `absent` if there is none.
  __device__ __forceinline__ auto per_column(const Optional<Slice<T>>& slice, Value absent) const {
    return of({slice->data(), int64_t(cols_), 1}, absent);
  }

  __device__ __forceinline__ auto per_column(const Slice<T>& slice) const {
    return of({slice.data(), int64_t(cols_), 1}, 0);
  }

  /// The same of another type.
  template <class U> __device__ __forceinline__ auto per_column(const Slice<U>& slice) const {
    return Expression<AnyRow<U>>{{{slice.data(), int64_t(cols_), 1}}};
  }

  /// The plan knows the alignment of inputs alone.
  __device__ void per_column(const SliceMut<T>&) const = delete;

  /// Combines a formula's columns in a fixed order, with an operator that is commutative.
  template <class Formula, class Op>
  __device__ __forceinline__ Value reduce(const Formula& formula, const Op& op, Value identity) {
    const auto share = [&](const auto& chunk) { return fold_chunk(formula, chunk, op); };
    return reducer_.reduce(op, identity, [&] { return cache_.fold(identity, op, share); });
  }

  template <class Formula> __device__ __forceinline__ Value sum(const Formula& formula) {
    return reduce(formula, UnfusedSum{}, 0);
  }

  template <class Formula> __device__ __forceinline__ Value mean(const Formula& formula) {
    // One correction makes the product as good as a division, at a fifth of its cost.
    const Value total = sum(formula), rough = total * inverse_cols_;
    const Value rest = fma(-rough, Value(cols_), total);
    return rest == rest ? fma(rest, inverse_cols_, rough) : rough;
  }

  /// A NaN wins, and 0 is above -0.
  template <class Formula> __device__ __forceinline__ Value max(const Formula& formula) {
    return reduce(formula, Max{}, lowest<Value>());
  }

  /// The first column at which a formula is greatest, or NaN. It counts as two reductions.
  template <class Formula> __device__ __forceinline__ int64_t argmax(const Formula& formula) {
    const Value greatest = max(formula);
    // A cluster exchanges only floats, and this one holds any index.
    const double none = double(cols_);
    const auto first = [&](const auto& chunk) {
      const auto values = formula.at(chunk);
      int found = -1;
#pragma unroll
      for (int i = chunk.len - 1; i >= 0; --i)
        found =
            values[i] < greatest || (greatest != greatest && values[i] == values[i]) ? found : i;
      return found < 0 ? none : double(chunk.col + found);
    };
    return int64_t(reducer_.reduce(Min{}, none, [&] { return cache_.fold(none, Min{}, first); }));
  }

  /// Where it `rereads`: one pass in place of two declared reductions. `of_pack` sums up some of a
  /// formula's columns in up to four `Value`s, and `merge` joins two of those, in a fixed order.
  template <class Formula, class OfPack, class Merge, class Summary>
  __device__ __forceinline__ Summary summarize(const Formula& formula, const OfPack& of_pack,
                                               const Merge& merge, Summary identity) {
    const auto share = [&](const auto& chunk) { return of_pack(formula.at(chunk)); };
    return reducer_.template reduce<2>(merge, identity,
                                       [&] { return cache_.fold(identity, merge, share); });
  }

  /// `usual`, or where `is_needed`, what `again()` gives: a slow path for rare rows. `again` may
  /// reduce any fixed number of times, and may be run for a row that does not need it. Call this
  /// after the declared reductions, with a condition that follows from their results.
  template <class Result, class Again>
  __device__ __forceinline__ Result refine(bool is_needed, Result usual, const Again& again) {
    if (__builtin_expect(reducer_.refines(is_needed, cache_), false)) {
      const Result refined = again();
      if (is_needed) usual = refined;
    }
    return usual;
  }

  /// Another output for `store`: a slice of any type that has an element for each of `x`. `convert`
  /// makes a pack of that type from one of the formula's values.
  template <class U, class Formula, class Convert = CastTo<U>>
  __device__ __forceinline__ auto output(const SliceMut<U>& slice, const Formula& formula,
                                         const Convert& convert = {}) const {
    return OtherOutput<U, Formula, Convert>{row_of(slice), formula, convert};
  }

  /// Writes the row of `y` if there is one, and in the same pass those of any other outputs.
  template <class Formula, class... Others>
  __device__ __forceinline__ void store(const Formula& formula, const Others&... others) const {
    if (!reducer_.stores()) return;
    const auto all = [&](const auto& chunk) {
      return (others(chunk), ..., cast<T>(formula.at(chunk)));
    };
    cache_.store(Outputs<decltype(all), (sizeof...(Others) > 0)>{all});
  }

  /// Writes this row's element of a slice with one for each row, if it is there. Call it after the
  /// last reduction.
  template <class S, class Number>
  __device__ __forceinline__ void save(const Optional<SliceMut<S>>& slice, Number value) const {
    if (slice && is_leader_ && reducer_.stores()) (*slice)[index_] = S(value);
  }

 private:
  /// It is empty where threads have no row.
  template <class Span> __device__ __forceinline__ auto row_of(const Span& slice) const {
    const size_t first = index_ * cols_;
    using Element = remove_pointer_t<decltype(slice.data())>;
    return Line<Element>{slice.data() + first, first < slice.size() ? int64_t(cols_) : 0, 1};
  }

  __device__ __forceinline__ auto of(Line<const T> line, Value absent) const {
    const auto other = cache_.other_row(line, T(absent));
    return Expression<remove_const_t<decltype(other)>>{other};
  }

  Cache& cache_;
  Reducer reducer_;
  Line<const T> second_;
  size_t index_, cols_;
  Value inverse_cols_;
  bool is_leader_;
};

}  // namespace tilekit::skeletons::rows
