// The row kernel for a launch that is over in a few trips to memory. Each jump in its code and each
// cache line of its arguments would add one, so it has a block for each row, a thread for each
// pack, and no loop.
#pragma once

#include "chunk.hpp"
#include "narrow.hpp"
#include "row.hpp"

namespace tilekit::skeletons::rows {

/// A pack of another row, as it was loaded: converting it would wait for the load.
template <class T> struct HeldPack {
  uint4 word;

  template <class Chunk> __device__ __forceinline__ auto operator()(const Chunk&) const {
    return cast<Wide<T>>(bit_cast<Pack<T, Chunk::len>>(word));
  }
};

/// In registers: one pack, or none past the row's end. Unless `Aligned`, it moves in elements.
template <class T, bool Aligned> struct OnePack {
  static constexpr int N = max_pack_bytes / sizeof(T);
  using Here = Chunk<T, N, Sides::aligned>;
  using Moved = conditional_t<Aligned, uint4, Array<T, N>>;

  unsigned col;
  bool is_inside;
  uint4 x, residual;
  T *sum, *y;

  __device__ __forceinline__ uint4 load(const T* row, T absent) const {
    uint4 word = bit_cast<uint4>(Here::filled(absent));
    if (row && is_inside)
      word = bit_cast<uint4>(*TILEKIT_TEST_ALIGNMENT(reinterpret_cast<const Moved*>(row + col)));
    return word;
  }

  /// It is loaded at once, so that it travels beside `x`. ptxas would put that off until the first
  /// reduction is over, unless `x` seems to need it; `blockIdx.y` is 0.
  __device__ __forceinline__ HeldPack<T> other_row(Line<const T> line, T absent) {
    const uint4 word = load(line.data, absent);
    const unsigned nothing = word.x & blockIdx.y;
    x = make_uint4(x.x | nothing, x.y | nothing, x.z | nothing, x.w | nothing);
    return {word};
  }

  template <class Value, class Op, class Function>
  __device__ __forceinline__ Value fold(Value identity, const Op&, const Function& function) const {
    const Value value = function(Here(values(), col));
    return is_inside ? value : identity;
  }

  template <class Function> __device__ __forceinline__ void store(const Function& function) const {
    const auto results = function(Here(values(), col));
    if (is_inside && sum) put(sum, values());
    if (is_inside && y) put(y, results);
  }

 private:
  __device__ __forceinline__ void put(T* row, const Pack<T, N>& pack) const {
    store_word(reinterpret_cast<Moved*>(row + col), bit_cast<Moved>(pack));
  }

  __device__ __forceinline__ Pack<T, N> values() const {
    return Lines<T>::add(bit_cast<Pack<T, N>>(x), bit_cast<Pack<T, N>>(residual));
  }
};

/// Unless it `Refines`, it only notes that the row needs that, and stores nothing.
template <bool Refines> struct WholeBlock {
  static constexpr bool rereads = false;

  bool& is_hard;
  unsigned turn = 0;

  __device__ __forceinline__ bool stores() const { return Refines || !is_hard; }

  template <class Cache> __device__ __forceinline__ bool refines(bool is_needed, Cache&) const {
    is_hard |= is_needed;
    return Refines && is_needed;
  }

  /// Reductions take turns with two sets of slots, so each has one barrier.
  template <class Value, class Op, class Fold>
  __device__ __forceinline__ Value reduce(const Op& op, Value identity, const Fold& fold) {
    __shared__ Value storage[2][max_waves];
    Value* const slots = storage[turn ^= 1];
    const unsigned lane = threadIdx.x % wave_size;
    Value value = wave_reduce(fold(), op);
    if (lane == 0) slots[threadIdx.x / wave_size] = value;
    __syncthreads();
    load_or(value, slots + lane, lane * wave_size < blockDim.x, identity);
    return wave_reduce(value, op);
  }
};

template <class Functor, unsigned Form, unsigned Threads> struct FewRows {
  template <class Args> __device__ void operator()(const Args& args) const {
    if constexpr (loads_at_any_address) {
      __trap();  // The plain CPU only streams.
    } else if constexpr (Form == 2) {
      narrow_rows<Functor>(args);
    } else {
      in_packs<Form == 0>(args);
    }
  }

  template <bool Aligned, class Args>
  static __device__ __forceinline__ void in_packs(const Args& args) {
    using T = typename decltype(args.x)::Element;
    const auto& [x, residual, second, sum, y] = args.steps.elements;
    const auto row_of = [](const auto& slice, unsigned step) {
      return slice.data() + size_t(blockIdx.x) * step;
    };
    OnePack<T, Aligned> cache;
    cache.col = threadIdx.x * cache.N, cache.is_inside = cache.col < args.cols;
    cache.x = cache.load(row_of(args.x, x), T(0.0f));
    // Adding a negative zero changes no number.
    cache.residual = cache.load(row_of(*args.residual, residual), T(-0.0f));
    cache.sum = row_of(*args.sum, sum), cache.y = row_of(*args.y, y);
    // C++17 cannot capture a structured binding.
    const unsigned second_step = second;
    const auto call = [&](auto reducer) __attribute__((always_inline)) {
      Row<T, OnePack<T, Aligned>, decltype(reducer)> row(
          cache, reducer, {row_of(*args.second, second_step), args.cols, 1}, blockIdx.x, args.cols,
          get<sizeof(T) == 8>(args.inverse_cols), threadIdx.x == 0);
      call_functor<Functor>(args.functor, row);
    };
    // A hard row starts again, so that the others' code has no slow path to jump over.
    bool is_hard = false;
    if constexpr (Aligned) call(WholeBlock<false>{is_hard});
    if (!Aligned || is_hard) call(WholeBlock<true>{is_hard});
  }
};

}  // namespace tilekit::skeletons::rows
