// A thread's columns of row after row, and their sums down the rows, all in registers.
#pragma once

#include "../norm/caches.hpp"
#include "../norm/row.hpp"

namespace tilekit::skeletons::rows {

/// The inputs' lines, and that of `y`. An absent one has no data.
template <class T> struct RowLines {
  Line<const T> x, second, third;
  Line<T> y;
};

/// A chunk with the same columns of the other inputs. `Slot` is its place among a thread's.
template <class T, int N, int Slot, Sides Others = Sides::anywhere>
struct HeldChunk : Chunk<T, N, Others> {
  static constexpr int slot = Slot;
  Pack<T, N> second, third;

  template <class Bits>
  __device__ __forceinline__ HeldChunk(const Bits (&inputs)[3], int64_t col)
      : Chunk<T, N, Others>(bit_cast<Pack<T, N>>(inputs[0]), col),
        second(bit_cast<Pack<T, N>>(inputs[1])),
        third(bit_cast<Pack<T, N>>(inputs[2])) {}
};

template <bool IsThird> struct HeldInput {
  template <class Chunk> __device__ __forceinline__ auto operator()(const Chunk& chunk) const {
    return cast<Wide<typename Chunk::Element>>(IsThird ? chunk.third : chunk.second);
  }
};

/// A team's threads take the packs of a stretch in turn, and then the elements after the last.
/// If all `IsAligned` there are none of those.
template <class T, bool IsAligned> struct Held {
  static constexpr int N = max_pack_bytes / sizeof(T);
  using Value = Wide<T>;

  /// Of one row. Whole words, so that nothing waits for a load in order to take it apart.
  struct Inputs {
    uint4 packs[HELD_PACKS][3];
    T odd[3];
  };

  int start, len;
  Inputs inputs{};
  /// From `start`. It is empty where the team has no row.
  Line<T> y{};
  Pack<Value, N> sums[2][HELD_PACKS] = {};
  Pack<Value, 1> odd_sums[2] = {};

  __device__ __forceinline__ int col(int slot) const {
    return (slot * blockDim.x + threadIdx.x) * N;
  }
  __device__ __forceinline__ int odd_col() const { return (len & -N) + threadIdx.x; }

  /// The lines are the stretch's, so that no unaligned load touches another block's columns.
  __device__ __forceinline__ Inputs read(const RowLines<T>& lines) const {
    Inputs all{};
    const auto from = [&](const Line<const T>& line, int input) __attribute__((always_inline)) {
      const int end = input == 0 || line.data ? int(line.len) : 0;
#pragma unroll
      for (int slot = 0; slot < HELD_PACKS; ++slot) {
        if (col(slot) + N > end) continue;
        if constexpr (IsAligned) {
          all.packs[slot][input] =
              *TILEKIT_TEST_ALIGNMENT(reinterpret_cast<const uint4*>(line.data + col(slot)));
        } else {
          all.packs[slot][input] = bit_cast<uint4>(line.template load<N>(col(slot)));
        }
      }
      if (!IsAligned && odd_col() < end) all.odd[input] = line[odd_col()];
    };
    from(lines.x, 0), from(lines.second, 1), from(lines.third, 2);
    return all;
  }

  template <bool IsThird> __device__ __forceinline__ HeldInput<IsThird> input() const { return {}; }

  __device__ __forceinline__ OtherRow<T> other_row(Line<const T> line, T absent) const {
    return {line, absent};
  }

  template <class Total, class Op, class Function>
  __device__ __forceinline__ Total fold(Total total, const Op& op, const Function& function) const {
    each_chunk([&](const auto& chunk) { total = op(total, function(chunk)); });
    return total;
  }

  template <class Function> __device__ __forceinline__ void store(const Function& function) const {
    // In place, an unaligned load touches what another thread stores.
    if constexpr (!IsAligned) __syncthreads();
    each_chunk([&](const auto& chunk) {
      const int col = int(chunk.col) - start;
      IsAligned ? store_pack(y.data + col, function(chunk)) : y.store(col, function(chunk));
    });
  }

  template <int Index, class Chunk, class Terms>
  __device__ __forceinline__ void add(const Chunk&, const Terms& terms) {
    if constexpr (Chunk::slot < HELD_PACKS) {
      sums[Index][Chunk::slot] = map(UnfusedSum{}, sums[Index][Chunk::slot], terms);
    } else {
      odd_sums[Index] = map(UnfusedSum{}, odd_sums[Index], terms);
    }
  }

  /// Adds the block's teams as a tree, and writes the stretch's totals from `to`.
  template <int Index> __device__ __forceinline__ void write_sums(Value* to) {
    const auto write = [&](auto own, int first, bool exists) __attribute__((always_inline)) {
      constexpr int count = sizeof(own) / sizeof(Value);
      __shared__ decltype(own) shares[SUMMING_THREADS / 2];
#pragma unroll 1
      for (unsigned half = blockDim.y / 2; half > 0; half /= 2) {
        const unsigned place = threadIdx.y % half * blockDim.x + threadIdx.x;
        if (threadIdx.y / half == 1) shares[place] = own;
        __syncthreads();
        if (threadIdx.y < half) own = map(Sum{}, own, shares[place]);
        __syncthreads();
      }
#pragma unroll
      for (int i = 0; i < count; ++i) {
        if (exists && threadIdx.y == 0) to[first + i] = own[i];
      }
    };
#pragma unroll
    for (int slot = 0; slot < HELD_PACKS; ++slot)
      write(sums[Index][slot], col(slot), col(slot) + N <= len);
    if constexpr (!IsAligned) write(odd_sums[Index], odd_col(), odd_col() < len);
  }

 private:
  template <int Slot = 0, class Visit>
  __device__ __forceinline__ void each_chunk(const Visit& visit) const {
    if constexpr (Slot < HELD_PACKS) {
      constexpr Sides others = IsAligned ? Sides::aligned : Sides::anywhere;
      if (col(Slot) + N <= int(y.len))
        visit(HeldChunk<T, N, Slot, others>(inputs.packs[Slot], start + col(Slot)));
      each_chunk<Slot + 1>(visit);
    } else if constexpr (!IsAligned) {
      if (odd_col() < y.len) visit(HeldChunk<T, 1, Slot>(inputs.odd, start + odd_col()));
    }
  }
};

}  // namespace tilekit::skeletons::rows
