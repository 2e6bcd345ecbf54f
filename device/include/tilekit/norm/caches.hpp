// Where a thread's share of a row is kept between the passes over it. shifted.hpp has one more.
//
// Each kind can `fold` a function over its chunks, `store` one at each, and read an `other_row`. In
// a fold, a team's threads take the packs in turn, and then the single elements after the last.
#pragma once

#include "../async_copy.hpp"
#include "chunk.hpp"

namespace tilekit::skeletons::rows {

/// Another row, which is read again in each pass that uses it.
template <class T> struct OtherRow {
  Line<const T> line;
  T absent;

  template <class Chunk> __device__ __forceinline__ auto operator()(const Chunk& chunk) const {
    return chunk.of(line, absent);
  }
};

/// In shared memory, where all is aligned. Each thread reads its own packs, so it needs no barrier.
template <class T> struct Resident {
  static constexpr int N = max_pack_bytes / sizeof(T);

  Stretch<int> stretch;
  T* y;
  /// This thread's first slot, and the step to its next.
  uint4* slots;
  int threads;

  /// A residual passes through slots of its own, `plane` further on.
  __device__ __forceinline__ void read(const Lines<T>& lines, int plane) const {
    each_pack([&](uint4* slot, int col) { copy_async(slot, lines.x.data + col); });
    if (lines.residual.data) {
      each_pack([&](uint4* slot, int col) { copy_async(slot + plane, lines.residual.data + col); });
    }
    await_copies();
    if (!lines.residual.data && !lines.sum.data) return;
    each_pack([&](uint4* slot, int col) {
      auto sum = pack_in(slot);
      if (lines.residual.data) *slot = bit_cast<uint4>(sum = lines.add(sum, pack_in(slot + plane)));
      if (lines.sum.data) store_pack(lines.sum.data + col, sum);
    });
  }

  __device__ __forceinline__ OtherRow<T> other_row(Line<const T> line, T absent) const {
    return {line, absent};
  }

  template <class Value, class Op, class Function>
  __device__ __forceinline__ Value fold(Value total, const Op& op, const Function& function) const {
    each_pack([&](uint4* slot, int col) { total = op(total, function(chunk(slot, col))); });
    return total;
  }

  /// Two packs at a time, so that the loads of their weights overlap.
  template <class Function> __device__ __forceinline__ void store(const Function& function) const {
    const int step = blockDim.x * N;
    const uint4* slot = slots;
    int col = stretch.start + threadIdx.x * N;
#pragma unroll 1
    for (; col + step < stretch.end; col += 2 * step, slot += 2 * threads) {
      const auto first = function(chunk(slot, col)),
                 second = function(chunk(slot + threads, col + step));
      put(y, col, first), put(y, col + step, second);
    }
    if (col < stretch.end) put(y, col, function(chunk(slot, col)));
  }

 private:
  template <class Visit> __device__ __forceinline__ void each_pack(const Visit& visit) const {
    const int step = blockDim.x * N;
    uint4* slot = slots;
#pragma unroll 1
    for (int col = stretch.start + threadIdx.x * N; col < stretch.end;
         col += step, slot += threads) {
      visit(slot, col);
    }
  }

  static __device__ __forceinline__ Pack<T, N> pack_in(const uint4* slot) {
    return load_pack<N>(reinterpret_cast<const T*>(slot));
  }

  __device__ __forceinline__ Chunk<T, N, Sides::aligned> chunk(const uint4* slot, int col) const {
    return {pack_in(slot), col};
  }
};

/// In shared memory that the block has filled, at any alignment. Results replace the values.
template <class T> struct Elements {
  static constexpr int N = max_pack_bytes / sizeof(T);

  T* row;
  int len;
  bool sides_are_aligned;

  __device__ __forceinline__ OtherRow<T> other_row(Line<const T> line, T absent) const {
    return {line, absent};
  }

  template <class Value, class Op, class Function>
  __device__ __forceinline__ Value fold(Value total, const Op& op, const Function& function) const {
    const auto add = [&](const auto& chunk) { total = op(total, function(chunk)); };
    each_chunk<N, Sides::anywhere>(0, len & -N, add);
    each_chunk<1, Sides::anywhere>(len & -N, len, add);
    return total;
  }

  template <class Function> __device__ __forceinline__ void store(const Function& function) const {
    const auto replace = [&](const auto& chunk) {
      const auto results = function(chunk);
#pragma unroll
      for (int i = 0; i < chunk.len; ++i) row[chunk.col + i] = results[i];
    };
    const int packed = sides_are_aligned ? len & -N : 0;
    each_chunk<N, Sides::aligned>(0, packed, replace);
    each_chunk<1, Sides::anywhere>(packed, len, replace);
  }

 private:
  template <int Len, Sides Others, class Visit>
  __device__ __forceinline__ void each_chunk(int from, int to, const Visit& visit) const {
#pragma unroll 1
    for (int col = from + threadIdx.x * Len; col < to; col += blockDim.x * Len) {
      Pack<Wide<T>, Len> values;
#pragma unroll
      for (int i = 0; i < Len; ++i) values[i] = Wide<T>(row[col + i]);
      visit(Chunk<T, Len, Others>(values, col));
    }
  }
};

/// Nowhere: each pass reads the operands again. It takes any length and any strides.
template <class T> struct Streamed {
  static constexpr int N = run_len<T>;
  /// A thread has the registers for only one pack in flight, so it prefetches so many steps ahead.
  static constexpr int ahead = 2;

  Stretch<int64_t> stretch;
  Lines<T> lines;
  /// Whether every operand's stride is 1.
  bool in_packs;

  struct PrefetchedRow {
    OtherRow<T> row;

    template <class Chunk> __device__ __forceinline__ auto operator()(const Chunk& chunk) const {
      const int64_t later = chunk.col + ahead * blockDim.x * N;
      if (!loads_at_any_address && Chunk::len > 1 && row.line.data && later < row.line.len)
        prefetch(row.line.data + later);
      return row(chunk);
    }
  };

  __device__ __forceinline__ PrefetchedRow other_row(Line<const T> line, T absent) const {
    return {{line, absent}};
  }

  template <class Value, class Op, class Function>
  __device__ __forceinline__ Value fold(Value total, const Op& op, const Function& function) const {
    // Runs are folded apart, or one thread's sum of a long row would lose its digits.
    const Value identity = total;
    Value run = identity;
    unsigned count = 0;
    each_chunk(in_packs ? stretch.start : stretch.end, false, [&](const auto& chunk) {
      run = op(run, function(chunk));
      if (++count % 128 == 0) total = op(total, run), run = identity;
    });
    return op(total, run);
  }

  /// No order matters here, so the packs are the aligned ones of `y`.
  template <class Function> __device__ __forceinline__ void store(const Function& function) const {
    const auto lead_of = [](const Line<T>& line) {
      return loads_at_any_address ? 0 : line.template lead<N>();
    };
    const int lead = lead_of(lines.y);
    const bool is_packed = in_packs && (!lines.sum.data || lead_of(lines.sum) == lead);
    const int64_t body =
        is_packed ? min(stretch.end, stretch.start + (-lead & (N - 1))) : stretch.end;
    each_chunk(body, true, [&](const auto& chunk) {
      const auto results = function(chunk);
      if (lines.y.data) store_run(&lines.y[chunk.col], results);
    });
  }

 private:
  /// The packs from the column `body`, and the single elements around them.
  template <class Visit>
  __device__ __forceinline__ void each_chunk(int64_t body, bool is_last_pass,
                                             const Visit& visit) const {
    const int64_t packed = (stretch.end - body) & -N;
#pragma unroll 1
    for (int64_t col = body + threadIdx.x * N; col < body + packed; col += blockDim.x * N) {
      const int64_t later = col + ahead * blockDim.x * N;
      if (!loads_at_any_address && later < body + packed) {
        prefetch(lines.x.data + later);
        if (lines.residual.data) prefetch(lines.residual.data + later);
      }
      visit(Chunk<T, N>(lines.template read<N>(col, is_last_pass), col));
    }
#pragma unroll 1
    for (int64_t i = stretch.start + threadIdx.x; i < stretch.end - packed; i += blockDim.x) {
      const int64_t col = i < body ? i : i + packed;
      visit(Chunk<T, 1>(lines.template read<1>(col, is_last_pass), col));
    }
  }
};

}  // namespace tilekit::skeletons::rows
