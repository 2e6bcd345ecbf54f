// The skeleton for compaction, in one pass: a block keeps its tile in registers while it looks
// back.
#pragma once

#include "../basic/kernel.hpp"
#include "../select.hpp"

namespace tilekit::skeletons {

/// The kernel around a functor that implements `PredicateFn`.
template <class Functor> struct SelectKernel {
  static constexpr int items = ITEMS, tile_len = THREADS * items;

  template <class Args> __device__ void operator()(const Args& args) const {
    using T = typename decltype(args.x)::Element;
    const size_t tile = take_ticket(args.statuses.data()), start = tile * tile_len;
    const int len = min(args.x.size() - start, size_t(tile_len));
    const T* const x = args.x.data() + start;
    const auto keeps = [&](T value, int at) -> bool {
      if constexpr (is_same<decltype(args.functor), Tuple<>>) {
        return call_at<Functor>(0, Position{start + size_t(at)}, value);
      } else {
        return call_at<Functor>(0, Position{start + size_t(at)}, args.functor, value);
      }
    };
    const auto place_of = [&](unsigned count) {
      const size_t before = look_back(args.statuses.data() + 1, tile, count);
      if (tile == gridDim.x - 1 && threadIdx.x == 0) args.count[0] = before + count;
      return before;
    };

    if constexpr (loads_at_any_address) {
      // On the plain CPU a block is one thread.
      uint16_t kept[tile_len];
      unsigned count = 0;
      for (int at = 0; at < len; ++at) kept[count] = at, count += keeps(x[at], at);
      const size_t before = place_of(count);
      for (int i = 0; i < room(args.y, before, count); ++i) args.y[before + i] = x[kept[i]];
      for (int i = 0; i < room(args.indices, before, count); ++i)
        args.indices[before + i] = start + kept[i];
    } else {
      // Each wave has a stretch, in which neighbouring lanes have neighbours.
      const int first = threadIdx.x / wave_size * wave_size * items + lane_id(), left = len - first;
      T values[items];
      unsigned flags = 0;
#pragma unroll
      for (int i = 0; i < items; ++i)
        load_or(values[i], x + first + i * wave_size, i * wave_size < left, T(0));
#pragma unroll
      for (int i = 0; i < items; ++i) {
        if (i * wave_size < left) flags |= unsigned(keeps(values[i], first + i * wave_size)) << i;
      }
      const auto counts = block_scan(unsigned(__popc(flags)), Sum{});
      const size_t before = place_of(counts.total) + shuffle(counts.exclusive, 0);
      // Puts the `i`th item, if it is kept, after the `taken` of the wave so far.
      const auto put = [&](const auto& to, int i, int& taken, auto value) {
        const LaneMask kept = __ballot_sync(whole_wave, flags >> i & 1);
        const int place = taken + count_below(kept);
        if (flags >> i & 1 && place < room(to, before, tile_len))
          (to.data() + before)[place] = value;
        taken += count_lanes(kept);
      };
      if (int taken = 0; !args.y.empty()) {
#pragma unroll
        for (int i = 0; i < items; ++i) put(args.y, i, taken, values[i]);
      }
      if (int taken = 0; !args.indices.empty()) {
#pragma unroll 1
        for (int i = 0; i < items; ++i) put(args.indices, i, taken, start + first + i * wave_size);
      }
    }
  }

  /// How many of `count` elements from `first` an output has.
  template <class T>
  static __device__ __forceinline__ int room(const SliceMut<T>& output, size_t first,
                                             unsigned count) {
    return min(output.size() - min(first, output.size()), size_t(count));
  }
};

}  // namespace tilekit::skeletons
