// Stands for CUB's reductions and scans of a block. As there, a barrier must come between two uses
// of one `TempStorage`.
#pragma once

#include "cub_warp.hpp"

#define TILEKIT_WORD __device__ __forceinline__

namespace tilekit::detail::compat {

/// A value for each wave, and one more. It is bytes, as shared memory takes no constructor.
template <class T, int Threads> struct WaveSlots {
  static constexpr int waves = (Threads + wave_size - 1) / wave_size;

  alignas(T) char bytes[(waves + 1) * sizeof(T)];

  TILEKIT_WORD T& operator[](int wave) { return reinterpret_cast<T*>(bytes)[wave]; }

  static TILEKIT_WORD WaveSlots& own() {
    __shared__ WaveSlots slots;
    return slots;
  }
};

template <class T, int Len, class Op> TILEKIT_WORD T fold_items(const T (&items)[Len], Op op) {
  T total = items[0];
#pragma unroll
  for (int i = 1; i < Len; ++i) total = op(total, items[i]);
  return total;
}

}  // namespace tilekit::detail::compat

namespace cub {

enum BlockReduceAlgorithm {
  BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY,
  BLOCK_REDUCE_RAKING,
  BLOCK_REDUCE_WARP_REDUCTIONS
};
enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };

/// Only the first thread gets the result.
template <class T, int X, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int Y = 1, int Z = 1,
          int = 0>
class BlockReduce {
 public:
  using TempStorage = tilekit::detail::compat::WaveSlots<T, X * Y * Z>;

  TILEKIT_WORD BlockReduce(TempStorage& slots = TempStorage::own()) : slots_(slots) {}

  template <class Op> TILEKIT_WORD T Reduce(T value, Op op, int valid = X * Y * Z) const {
    using namespace tilekit::detail::compat;
    constexpr int width = tilekit::wave_size;
    const int thread = thread_rank(), wave = thread / width;
    const auto lanes = own_run(width);
    valid = min(valid, X * Y * Z);
    value = lanes.reduce_to_first(value, op, min(valid - wave * width, lanes.size()));
    if (thread % width == 0) slots_[wave] = value;
    __syncthreads();
    for (int other = 1; thread == 0 && other * width < valid; ++other)
      value = op(value, slots_[other]);
    return value;
  }
  template <int Len, class Op> TILEKIT_WORD T Reduce(const T (&items)[Len], Op op) const {
    return Reduce(tilekit::detail::compat::fold_items(items, op), op);
  }
  TILEKIT_WORD T Sum(T value, int valid = X * Y * Z) const {
    return Reduce(value, cub::Sum{}, valid);
  }
  template <int Len> TILEKIT_WORD T Sum(const T (&items)[Len]) const {
    return Reduce(items, cub::Sum{});
  }

 private:
  TempStorage& slots_;
};

/// Each scan takes a value or an array of them. A last argument is a `T` for the block's total, or
/// a functor that the first wave calls with that total for what goes before the block.
template <class T, int X, BlockScanAlgorithm = BLOCK_SCAN_RAKING, int Y = 1, int Z = 1, int = 0>
class BlockScan {
 public:
  using TempStorage = tilekit::detail::compat::WaveSlots<T, X * Y * Z>;

  TILEKIT_WORD BlockScan(TempStorage& slots = TempStorage::own()) : slots_(slots) {}

  template <class In, class Out, class Op, class... Last>
  TILEKIT_WORD void InclusiveScan(const In& in, Out& out, Op op, Last&... last) const {
    scan<true>(in, out, op, nullptr, last...);
  }
  template <class In, class Out, class Op, class... Last>
  TILEKIT_WORD auto ExclusiveScan(const In& in, Out& out, T first, Op op, Last&... last) const
      -> decltype(void(op(first, first))) {
    scan<false>(in, out, op, &first, last...);
  }
  /// With no functor, the first result is undefined.
  template <class In, class Out, class Op, class... Last>
  TILEKIT_WORD auto ExclusiveScan(const In& in, Out& out, Op op, Last&... last) const
      -> decltype(void(op(T(), T()))) {
    scan<false>(in, out, op, nullptr, last...);
  }
  template <class In, class Out, class... Last>
  TILEKIT_WORD void InclusiveSum(const In& in, Out& out, Last&... last) const {
    InclusiveScan(in, out, cub::Sum{}, last...);
  }
  template <class In, class Out, class... Last>
  TILEKIT_WORD void ExclusiveSum(const In& in, Out& out, Last&... last) const {
    ExclusiveScan(in, out, T{}, cub::Sum{}, last...);
  }

 private:
  template <bool Includes, class In, class Op, class... Last>
  TILEKIT_WORD void scan(const In& in, T& out, Op op, const T* first, Last&... last) const {
    T items[] = {T(in)};
    scan<Includes>(items, items, op, first, last...), out = items[0];
  }

  template <bool Includes, int Len, class Op, class... Last>
  TILEKIT_WORD void scan(const T (&in)[Len], T (&out)[Len], Op op, const T* first,
                         Last&... last) const {
    using namespace tilekit::detail::compat;
    const auto lanes = own_run(tilekit::wave_size);
    const int lane = lanes.rank(), wave = thread_rank() / tilekit::wave_size;
    const T inclusive = lanes.scan(fold_items(in, op), op),
            previous = lanes.from(lane - 1, inclusive);
    if (lane == lanes.size() - 1) slots_[wave] = inclusive;
    __syncthreads();
    T total = slots_[0], earlier_waves = total;
    for (int other = 1; other < TempStorage::waves; ++other) {
      if (other == wave) earlier_waves = total;
      total = op(total, slots_[other]);
    }

    T before = first ? *first : total;
    bool has_before = first != nullptr;
    const auto add = [&](const T& more) {
      before = has_before ? T(op(before, more)) : more, has_before = true;
    };
    [[maybe_unused]] const auto finish = [&](auto& given) {
      if constexpr (tilekit::detail::is_same<decltype(given), T&>) {
        given = total;
      } else {
        if (wave == 0) {
          const T prefix = given(total);
          if (lane == 0) slots_[TempStorage::waves] = prefix;
        }
        __syncthreads();
        add(slots_[TempStorage::waves]);
      }
    };
    (finish(last), ...);
    if (wave > 0) add(earlier_waves);
    if (lane > 0) add(previous);
#pragma unroll
    for (int i = 0; i < Len; ++i) {
      const T item = in[i], exclusive = before;
      add(item), out[i] = Includes ? before : exclusive;
    }
  }

  TempStorage& slots_;
};

}  // namespace cub

#undef TILEKIT_WORD
