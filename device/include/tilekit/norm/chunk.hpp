// The pieces that a row is cut into. It is reduced in packs that start at column 0, wherever that
// lies in memory, so no address sets the order of a sum.
#pragma once

#include "../primitives.hpp"

namespace tilekit::skeletons::rows {

using namespace primitives;

/// What is known of a chunk's columns in the other rows that a formula reads.
enum class Sides { aligned, with_margins, anywhere };

/// `N` neighbouring columns of the row. One `with_margins` has another pack on either side.
template <class T, int N, Sides Others = Sides::anywhere> struct Chunk {
  using Element = T;
  static constexpr int len = N;

  Pack<Wide<T>, N> values;
  /// Its first, and that of any pack of its loop, from which the shifts are worked out once.
  int64_t col, phase;

  template <class U>
  __device__ __forceinline__ Chunk(const Pack<U, N>& pack, int64_t col, int64_t phase = 0)
      : values(cast<Wide<T>>(pack)), col(col), phase(phase) {}

  template <class U> static __device__ __forceinline__ Pack<U, N> filled(U value) {
    Pack<U, N> pack;
#pragma unroll
    for (int i = 0; i < N; ++i) pack[i] = value;
    return pack;
  }

  __device__ __forceinline__ Pack<Wide<T>, N> repeat(Wide<T> value) const { return filled(value); }

  /// The same columns of another row, or `absent` if it has no data. The test guards the loads
  /// alone, so that it becomes a predicate and they can overlap with others.
  __device__ __forceinline__ Pack<Wide<T>, N> of(const Line<const T>& other, T absent) const {
    if constexpr (N == 1) {
      // Else clang would load from one of two addresses, and keep `absent` on the stack.
      return {other.data ? in_each_lane(Wide<T>(other[col])) : Wide<T>(absent)};
    } else if constexpr (loads_at_any_address) {
      return cast<Wide<T>>(other.data ? load_run<N>(other, col) : filled(absent));
    } else if constexpr (Others == Sides::aligned) {
      uint4 word = bit_cast<uint4>(filled(absent));
      if (other.data)
        word = *TILEKIT_TEST_ALIGNMENT(reinterpret_cast<const uint4*>(other.data + col));
      return cast<Wide<T>>(bit_cast<Pack<T, N>>(word));
    } else if constexpr (Others == Sides::with_margins) {
      // Three halves of a pack need fewer selections than two whole ones.
      const unsigned offset = misalignment(other.data + phase, 8);
      const auto* halves = reinterpret_cast<const uint2*>(other.data - offset / sizeof(T) + col);
      const uint4 fill = bit_cast<uint4>(filled(absent));
      uint2 a = make_uint2(fill.x, fill.y), b = a, c = a;
      if (other.data) a = *TILEKIT_TEST_ALIGNMENT(halves), b = halves[1], c = halves[2];
      const uint4 word =
          shift_down(make_uint4(a.x, a.y, b.x, b.y), make_uint4(c.x, c.y, 0, 0), offset);
      return cast<Wide<T>>(bit_cast<Pack<T, N>>(word));
    } else {
      uint4 word = bit_cast<uint4>(filled(absent));
      if (other.data) word = bit_cast<uint4>(load_run<N>(other, col));
      return cast<Wide<T>>(bit_cast<Pack<T, N>>(word));
    }
  }
};

/// One row of each operand. An absent one has no data.
template <class T> struct Lines {
  Line<const T> x, residual;
  Line<T> sum, y;
  Line<const T> second;

  /// `x + residual`, rounded as if it had been stored.
  template <int N>
  static __device__ __forceinline__ Pack<T, N> add(Pack<T, N> x, Pack<T, N> other) {
    auto sums = cast<Wide<T>>(x);
    const auto terms = cast<Wide<T>>(other);
#pragma unroll
    for (int i = 0; i < N; ++i) sums[i] += terms[i];
    return cast<T>(sums);
  }

  template <int N> __device__ __forceinline__ Pack<T, N> read(int64_t col, bool writes_sum) const {
    Pack<T, N> values = at<N>(x, col);
    if (residual.data) values = add(values, at<N>(residual, col));
    if (writes_sum && sum.data) store_run(&sum[col], values);
    return values;
  }

  template <int N>
  static __device__ __forceinline__ Pack<T, N> at(const Line<const T>& from, int64_t col) {
    if constexpr (N == 1) {
      return {from[col]};
    } else {
      return load_run<N>(from, col);
    }
  }
};

/// Gives a chunk's values of `y`, having stored those of any other outputs.
template <class Function, bool HasOthers> struct Outputs {
  static constexpr bool has_others = HasOthers;
  Function function;

  template <class Chunk> __device__ __forceinline__ auto operator()(const Chunk& chunk) const {
    return function(chunk);
  }
};

/// Stores an aligned pack of a row that may be absent.
template <class T, int N> __device__ __forceinline__ void put(T* row, int col, Pack<T, N> pack) {
  if (row) store_pack(row + col, pack);
}

/// The columns from `start` to `end`.
template <class Index> struct Stretch {
  Index start, end;

  /// The `part`th of the stretches of `part_len` columns. The last also gets the row's odd end.
  static __device__ __forceinline__ Stretch of(Index cols, Index part, Index parts,
                                               Index part_len) {
    const Index start = min(cols, part * part_len);
    return {start, part == parts - 1 ? cols : min(cols, start + part_len)};
  }
};

}  // namespace tilekit::skeletons::rows
