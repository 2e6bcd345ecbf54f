// The skeleton for compaction, in one pass: a block keeps its tile in shared memory, which
// holds more tiles than registers would, while it looks back.
#pragma once

#include "../basic/kernel.hpp"
#include "../select.hpp"

namespace tilekit::skeletons {

/// The kernel around a functor that implements `PredicateFn`.
template <class Functor> struct SelectKernel {
  template <class Args> __device__ void operator()(const Args& args) const {
    using T = typename decltype(args.x)::Element;
    const int items = args.items, tile_len = THREADS * items;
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
      uint16_t kept[THREADS * MAX_ITEMS];
      unsigned count = 0;
      for (int at = 0; at < len; ++at) kept[count] = at, count += keeps(x[at], at);
      const size_t before = place_of(count);
      for (int i = 0; i < room(args.y, before, count); ++i) args.y[before + i] = x[kept[i]];
      for (int i = 0; i < room(args.indices, before, count); ++i)
        args.indices[before + i] = start + kept[i];
    } else {
      extern __shared__ __align__(128) uint4 select_slots[];
      const StagedLine<T> staged{select_slots, len, int(threadIdx.x), THREADS};
      staged.fetch(x);
      await_copies();
      __syncthreads();
      // Each wave has a stretch, in which neighbouring lanes have neighbours.
      const int first = threadIdx.x / wave_size * wave_size * items + lane_id(), left = len - first;
      const T* const values = staged.elements() + misalignment(x, max_pack_bytes) / sizeof(T);
      const auto flag = [&](int i) -> unsigned {
        return keeps(values[first + i * wave_size], first + i * wave_size);
      };
      unsigned flags = 0;
      int i = 0;
#pragma unroll 1
      for (; i < items && (i + int(BATCH) - 1) * wave_size < left; i += BATCH) {
        unsigned batch = 0;
#pragma unroll
        for (int j = 0; j < int(BATCH); ++j) batch |= flag(i + j) << j;
        flags |= batch << i;
      }
#pragma unroll 1
      for (; i < items && i * wave_size < left; ++i) flags |= flag(i) << i;
      const auto counts = block_scan(unsigned(__popc(flags)), Sum{});
      const size_t before = place_of(counts.total) + shuffle(counts.exclusive, 0);
      const auto put = [&](const auto& output, const auto& value) {
        constexpr int run = 8;
        const int most = room(output, before, tile_len);
        auto* const to = output.data() + before;
#pragma unroll 1
        for (int i = 0, taken = 0; i < items && taken < most; i += run) {
#pragma unroll
          for (int j = 0; j < run; ++j) {
            const bool is_kept = flags >> i >> j & 1;
            const LaneMask kept = __ballot_sync(whole_wave, is_kept);
            const int place = taken + count_below(kept);
            if (is_kept && place < most) to[place] = value(first + (i + j) * wave_size);
            taken += count_lanes(kept);
          }
        }
      };
      put(args.y, [&](int at) { return values[at]; });
      put(args.indices, [&](int at) { return start + at; });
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
