// Where a thread's share of a row is kept between the passes over it.
//
// Each kind can `fold` a function over its sites, `store` one at each, and read an `other_row`.
#pragma once

#include "../platform/async_copy.hpp"
#include "site.hpp"

namespace tilekit::detail::rows {

/// Another row, which is read again in each pass that uses it.
template <class T> struct OtherRow {
  Line<const T> line;
  T absent;

  template <class Site> __device__ __forceinline__ auto operator()(const Site& site) const {
    return site.of(line, absent);
  }
};

/// In shared memory: each thread reads its own packs once, so it needs no barrier. Unless all is
/// aligned, it also keeps at most one single element, in a register.
template <class T, bool Aligned> struct Resident {
  static constexpr int N = max_pack_bytes / sizeof(T);

  Stretch<int> stretch;
  T* y;
  /// This thread's first slot, and the step to its next.
  uint4* slots;
  int threads, lane, team, loose_col;
  Pack<T, 1> loose;

  /// A residual passes through slots of its own, `plane` further on.
  __device__ __forceinline__ void read(const Lines<T>& lines, int plane) {
    y = lines.y.data;
    loose_col = !Aligned && lane < stretch.loose() ? stretch.loose_col(lane) : -1;
    fetch(lines.x.data, 0);
    if (lines.residual.data) fetch(lines.residual.data, plane);
    if (loose_col >= 0) loose = lines.template read<1>(loose_col, true);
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
    each_pack([&](uint4* slot, int col) { total = op(total, function(site(slot, col))); });
    return loose_col >= 0 ? op(total, function(Site<T, 1>(loose, loose_col))) : total;
  }

  /// Two packs at a time, so that the loads of their weights overlap.
  template <class Function> __device__ __forceinline__ void store(const Function& function) const {
    const int step = team * N;
    const uint4* slot = slots;
    int col = stretch.body + lane * N;
#pragma unroll 1
    for (; col + step < stretch.tail; col += 2 * step, slot += 2 * threads) {
      const auto first = function(site(slot, col)),
                 second = function(site(slot + threads, col + step));
      store_pack(y + col, first);
      store_pack(y + col + step, second);
    }
    if (col < stretch.tail) store_pack(y + col, function(site(slot, col)));
    if (loose_col >= 0) store_pack(y + loose_col, function(Site<T, 1>(loose, loose_col)));
  }

  template <class Visit> __device__ __forceinline__ void each_pack(const Visit& visit) const {
    uint4* slot = slots;
#pragma unroll 1
    for (int col = stretch.body + lane * N; col < stretch.tail; col += team * N, slot += threads) {
      visit(slot, col);
    }
  }

  static __device__ __forceinline__ Pack<T, N> pack_in(const uint4* slot) {
    return load_pack<N>(reinterpret_cast<const T*>(slot));
  }

 private:
  __device__ __forceinline__ Site<T, N, Aligned> site(const uint4* slot, int col) const {
    return {pack_in(slot), col, stretch.body};
  }

  __device__ __forceinline__ void fetch(const T* from, int further) const {
    if (Aligned || misalignment(from + stretch.body, max_pack_bytes) == 0) {
      each_pack([&](uint4* slot, int col) { copy_async(slot + further, from + col); });
    } else {
      each_pack([&](uint4* slot, int col) {
        slot[further] = bit_cast<uint4>(load_pack_unaligned<N>(from + col));
      });
    }
  }
};

/// In shared memory that the block has filled, at any alignment. Results replace the values.
template <class T> struct Elements {
  static constexpr int N = max_pack_bytes / sizeof(T);

  T* row;
  /// The columns, and how many of them go in packs, for which other operands are aligned.
  int len, packed;

  __device__ __forceinline__ OtherRow<T> other_row(Line<const T> line, T absent) const {
    return {line, absent};
  }

  template <class Value, class Op, class Function>
  __device__ __forceinline__ Value fold(Value total, const Op& op, const Function& function) const {
    each_site([&](const auto& site) { total = op(total, function(site)); });
    return total;
  }

  template <class Function> __device__ __forceinline__ void store(const Function& function) const {
    each_site([&](const auto& site) {
      const auto results = function(site);
#pragma unroll
      for (int i = 0; i < site.len; ++i) row[site.col + i] = results[i];
    });
  }

 private:
  template <class Visit> __device__ __forceinline__ void each_site(const Visit& visit) const {
#pragma unroll 1
    for (int col = threadIdx.x * N; col < packed; col += blockDim.x * N) {
      Pack<Wide<T>, N> values;
#pragma unroll
      for (int i = 0; i < N; ++i) values[i] = Wide<T>(row[col + i]);
      visit(Site<T, N, true>(values, col));
    }
#pragma unroll 1
    for (int col = packed + threadIdx.x; col < len; col += blockDim.x)
      visit(Site<T, 1>(Pack<T, 1>{row[col]}, col));
  }
};

/// Nowhere: each pass reads the operands again. It takes any length and any strides.
template <class T> struct Streamed {
  static constexpr int N = max_pack_bytes / sizeof(T);

  Stretch<int64_t> stretch;
  Lines<T> lines;

  __device__ __forceinline__ OtherRow<T> other_row(Line<const T> line, T absent) const {
    return {line, absent};
  }

  template <class Value, class Op, class Function>
  __device__ __forceinline__ Value fold(Value total, const Op& op, const Function& function) const {
    // Runs are folded apart, or one thread's sum of a long row would lose its digits.
    const Value identity = total;
    Value run = identity;
    unsigned count = 0;
    each_site(false, [&](const auto& site) {
      run = op(run, function(site));
      if (++count % 128 == 0) total = op(total, run), run = identity;
    });
    return op(total, run);
  }

  template <class Function> __device__ __forceinline__ void store(const Function& function) const {
    each_site(true, [&](const auto& site) { store_pack(&lines.y[site.col], function(site)); });
  }

  template <class Visit>
  __device__ __forceinline__ void each_site(bool is_last_pass, const Visit& visit) const {
#pragma unroll 1
    for (int64_t col = stretch.body + threadIdx.x * N; col < stretch.tail; col += blockDim.x * N) {
      visit(Site<T, N>(lines.template read<N>(col, is_last_pass), col, stretch.body));
    }
#pragma unroll 1
    for (int64_t i = threadIdx.x; i < stretch.loose(); i += blockDim.x) {
      const int64_t col = stretch.loose_col(i);
      visit(Site<T, 1>(lines.template read<1>(col, is_last_pass), col));
    }
  }
};

}  // namespace tilekit::detail::rows
