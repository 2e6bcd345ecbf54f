// The portable kernel's two products of each step: queries by keys, and weights by values.
//
// Every thread of the block makes each call. A wave that has no rows only helps to copy.
#pragma once

#include "../mma.hpp"
#include "slab.hpp"

namespace tilekit::detail::attention {

template <class T> struct Operands {
  Matrix<const T> q, k, v;
};

/// Multiplies into the `tile`th of the sums that lie side by side in `all`.
template <class Unit, int Len>
__device__ __forceinline__ void multiply_into(float (&all)[Len], int tile,
                                              const typename Unit::Operand& a,
                                              const typename Unit::Operand& b) {
  typename Unit::Sum sum;
  constexpr int len = sizeof(sum) / sizeof(float);
#pragma unroll
  for (int i = 0; i < len; ++i) sum[i] = all[tile * len + i];
  Unit::multiply(sum, a, b);
#pragma unroll
  for (int i = 0; i < len; ++i) all[tile * len + i] = sum[i];
}

__device__ __forceinline__ int wave_row() { return threadIdx.x / wave_size * 16; }

/// Puts a wave's weights into its rows of a slab, from which it can load them as an operand.
template <class Unit, class Slab, int Len>
__device__ __forceinline__ void spread(const float (&weights)[Len], Slab& slab) {
  constexpr int len = sizeof(typename Unit::Sum) / sizeof(float);
#pragma unroll
  for (int i = 0; i < Len; ++i) {
    const Place place = Unit::place(i % len);
    *slab(wave_row() + place.row, i / len * Unit::cols + place.col) =
        typename Unit::Stored(weights[i]);
  }
}

/// On a matrix unit. The queries stay in registers, and where copies are asynchronous, each
/// product's operand arrives during the other.
template <class T, int Width, class Layout> class UnitProducts {
  using Unit = Mma<T, Layout>;
  using Operand = typename Unit::Operand;
  /// Whether sums lie in the lanes as an operand does.
  static constexpr bool chains = is_same<Layout, layouts::MmaSync>;

 public:
  using Scores = float[block_side * 16 / wave_size];
  using Results = float[Width * 16 / wave_size];

  struct Shared {
    Slab<T, Width, false> k;
    Slab<T, Width, !Unit::loads_across> v;
    conditional_t<chains, char, Slab<T, block_side, false>> weights;
  };

  __device__ __forceinline__ UnitProducts(Shared& shared, const Operands<T>& from, int top, int key)
      : shared_(shared), from_(from), has_rows_(top + wave_row() < int(from.q.rows)) {
    shared.k.fill(from.q, top, 0);
    await();
#pragma unroll
    for (int i = 0; i < Width / 16; ++i) {
      queries_[i] =
          Unit::load_a([&](int row, int k) { return shared.k(wave_row() + row, 16 * i + k); });
    }
    __syncthreads();
    shared.k.fill(from.k, key, 0);
  }

  __device__ __forceinline__ void score(int key, Scores& scores) {
    await();
    shared_.v.fill(from_.v, key, 0);
    if (!has_rows_) return;
#pragma unroll
    for (int i = 0; i < Width / 16; ++i) {
#pragma unroll
      for (int j = 0; j < block_side / 16; ++j) {
        const auto at = [&](int col, int k) { return shared_.k(16 * j + col, 16 * i + k); };
        multiply_into<Unit>(scores, j, queries_[i], Unit::load_b(at));
      }
    }
  }

  __device__ __forceinline__ void add(int key, bool is_last, const Scores& weights,
                                      Results& results) {
    if constexpr (!chains) spread<Unit>(weights, shared_.weights);
    await();
    if (!is_last) shared_.k.fill(from_.k, key - block_side, 0);
    if (!has_rows_) return;
#pragma unroll
    for (int i = 0; i < block_side / 16; ++i) {
      const Operand a = operand_of(weights, i);
#pragma unroll
      for (int j = 0; j < Width / 16; ++j) {
        const auto at = [&](int col, int k) { return shared_.v(16 * i + k, 16 * j + col); };
        if constexpr (Unit::loads_across) {
          multiply_into<Unit>(results, j, a, Unit::load_b_across(at));
        } else {
          multiply_into<Unit>(results, j, a, Unit::load_b(at));
        }
      }
    }
  }

 private:
  static __device__ __forceinline__ void await() {
    await_copies();
    __syncthreads();
  }

  __device__ __forceinline__ Operand operand_of(const Scores& weights, int tile) const {
    if constexpr (chains) {
      Pack<float, 8> values;
#pragma unroll
      for (int i = 0; i < 8; ++i) values[i] = weights[8 * tile + i];
      return bit_cast<Operand>(cast<T>(values));
    } else {
      return Unit::load_a(
          [&](int row, int k) { return shared_.weights(wave_row() + row, 16 * tile + k); });
    }
  }

  Shared& shared_;
  const Operands<T>& from_;
  bool has_rows_;
  Operand queries_[Width / 16];
};

/// In plain arithmetic. Floats are large, so a head passes through shared memory in chunks.
template <class T, int Width, class Layout> class PlainProducts {
  using Unit = Mma<T, Layout>;
  static constexpr int chunk = Width < 64 ? Width : 64;
  static constexpr int value_chunk = chunk < Unit::cols ? Unit::cols : chunk;

 public:
  using Scores = float[block_side * 16 / wave_size];
  using Results = float[Width / chunk * value_chunk * 16 / wave_size];

  union Shared {
    struct {
      Slab<float, chunk, true> q, k;
    } first;
    struct {
      Slab<float, block_side, true> weights;
      Slab<float, value_chunk, false> v;
    } second;
  };

  __device__ __forceinline__ PlainProducts(Shared& shared, const Operands<T>& from, int top, int)
      : shared_(shared), from_(from), top_(top), has_rows_(top + wave_row() < int(from.q.rows)) {}

  __device__ __forceinline__ void score(int key, Scores& scores) {
    auto& slabs = shared_.first;
#pragma unroll 1
    for (int left = 0; left < int(from_.q.cols); left += chunk) {
      __syncthreads();
      slabs.q.fill(from_.q, top_, left), slabs.k.fill(from_.k, key, left);
      __syncthreads();
      multiply<chunk, block_side>(scores, 0, slabs.q,
                                  [&](int col, int k) { return slabs.k(col, k); });
    }
  }

  __device__ __forceinline__ void add(int key, bool, const Scores& weights, Results& results) {
    auto& slabs = shared_.second;
#pragma unroll
    for (int left = 0; left < Width; left += chunk) {
      __syncthreads();
      slabs.v.fill(from_.v, key, left);
      if (left == 0) spread<Unit>(weights, slabs.weights);
      await_copies();
      __syncthreads();
      multiply<block_side, value_chunk>(results, left / Unit::cols, slabs.weights,
                                        [&](int col, int k) { return slabs.v(k, col); });
    }
  }

 private:
  template <int Depth, int Cols, class Sums, class Left, class Right>
  __device__ __forceinline__ void multiply(Sums& sums, int first_tile, Left& left, Right right) {
    if (!has_rows_) return;
#pragma unroll 4
    for (int k = 0; k < Depth; ++k) {
      const auto a = Unit::load_a([&](int row, int) { return left(wave_row() + row, k); });
#pragma unroll
      for (int j = 0; j < Cols / Unit::cols; ++j) {
        const auto b = Unit::load_b([&](int col, int) { return right(j * Unit::cols + col, k); });
        multiply_into<Unit>(sums, first_tile + j, a, b);
      }
    }
  }

  Shared& shared_;
  const Operands<T>& from_;
  int top_;
  bool has_rows_;
};

}  // namespace tilekit::detail::attention
