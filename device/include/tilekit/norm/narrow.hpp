// The row kernel for very short rows, and for few that are no whole packs. A team has a row in its
// registers, in single elements, so odd ends and addresses cost no code.
#pragma once

#include "chunk.hpp"
#include "reducers.hpp"
#include "row.hpp"

namespace tilekit::skeletons::rows {

/// A thread's elements of a row, which are a team apart. A chunk's `phase` is its place among them.
template <class T> struct HeldElements {
  static constexpr int len = NARROW_ELEMENTS;

  /// In whole registers, and as they were loaded, so that no load is waited for.
  conditional_t<sizeof(T) == 2, uint32_t, Word<sizeof(T)>> bits[len];

  __device__ __forceinline__ HeldElements(const T* row, unsigned cols, T absent) {
#pragma unroll
    for (unsigned i = 0, col = threadIdx.x; i < len; ++i, col += blockDim.x) {
      bits[i] = bit_cast<Word<sizeof(T)>>(absent);
      if (row && col < cols) bits[i] = bit_cast<Word<sizeof(T)>>(row[col]);
    }
  }

  __device__ __forceinline__ Pack<T, 1> operator[](int i) const {
    return bit_cast<Pack<T, 1>>(Word<sizeof(T)>(bits[i]));
  }

  template <class Chunk> __device__ __forceinline__ auto operator()(const Chunk& chunk) const {
    return cast<Wide<T>>((*this)[chunk.phase]);
  }
};

template <class T> struct NarrowRow {
  unsigned cols;
  HeldElements<T> x, residual;
  T *sum, *y;

  __device__ __forceinline__ HeldElements<T> other_row(Line<const T> line, T absent) const {
    return {line.data, cols, absent};
  }

  template <class Value, class Op, class Function>
  __device__ __forceinline__ Value fold(Value total, const Op& op, const Function& function) const {
    const Value identity = total;
    each([&](const Chunk<T, 1>& chunk, bool is_inside) {
      const Value value = function(chunk);
      total = op(total, is_inside ? value : identity);
    });
    return total;
  }

  template <class Function> __device__ __forceinline__ void store(const Function& function) const {
    each([&](const Chunk<T, 1>& chunk, bool is_inside) {
      const T result = function(chunk)[0];
      if (is_inside && sum) sum[chunk.col] = T(chunk.values[0]);
      if (is_inside && y) y[chunk.col] = result;
    });
  }

 private:
  template <class Visit> __device__ __forceinline__ void each(const Visit& visit) const {
#pragma unroll
    for (unsigned i = 0, col = threadIdx.x; i < NARROW_ELEMENTS; ++i, col += blockDim.x) {
      visit(Chunk<T, 1>(Lines<T>::add(x[i], residual[i]), col, i), col < cols);
    }
  }
};

/// A team with no row still takes part in the reductions, over no columns.
template <class Functor, class Args> __device__ __forceinline__ void narrow_rows(const Args& args) {
  using T = typename decltype(args.x)::Element;
  const auto& [x, residual, second, sum, y] = args.steps.elements;
  const unsigned index = blockIdx.x * blockDim.y + threadIdx.y;
  const unsigned cols = index < args.rows ? args.cols : 0;
  const auto row_of = [&](const auto& slice, unsigned step) {
    return slice.data() + size_t(index) * step;
  };
  // Adding a negative zero changes no number.
  NarrowRow<T> cache{cols,
                     {row_of(args.x, x), cols, T(0.0f)},
                     {row_of(*args.residual, residual), cols, T(-0.0f)},
                     row_of(*args.sum, sum),
                     row_of(*args.y, y)};
  Row<T, NarrowRow<T>, Together> row(cache, {1, 0}, {row_of(*args.second, second), cols, 1}, index,
                                     args.cols, get<sizeof(T) == 8>(args.inverse_cols),
                                     cols > 0 && threadIdx.x == 0);
  call_functor<Functor>(args.functor, row);
}

}  // namespace tilekit::skeletons::rows
