// The skeleton for scans along the first axis of a view. Packs are cut by index, so no address sets
// the order of the operations. A sum here is a result of any operator.
#pragma once

#include "../select.hpp"
#include "scan_operator.hpp"

namespace tilekit::skeletons::scan {

template <class T> constexpr int pack_len = max_pack_bytes / sizeof(T);

template <class Op, class T, int N>
__device__ __forceinline__ Wide<T> sum_of(const Op& add, const Pack<T, N>& pack) {
  const auto values = cast<Wide<T>>(pack);
  Wide<T> sum = values[0];
#pragma unroll
  for (int i = 1; i < N; ++i) sum = add(sum, values[i]);
  return sum;
}

/// A pack's running sums, after `before`.
template <class Op, class T, int N>
__device__ __forceinline__ Pack<T, N> running(const Op& add, const Pack<T, N>& pack, Wide<T> before,
                                              bool exclusive) {
  auto values = cast<Wide<T>>(pack);
#pragma unroll
  for (int i = 0; i < N; ++i) {
    const Wide<T> after = add(before, values[i]);
    values[i] = exclusive ? before : after;
    before = after;
  }
  return cast<T>(values);
}

/// The sums of the lanes before this one, and of all `width` lanes.
template <class Sum> struct Lanes {
  Sum before, total;

  template <class Op>
  __device__ __forceinline__ Lanes(const Op& add, Sum own, int width)
      : before(add.identity()), total(own) {
    if (width == 1) return;
    const Sum inclusive = wave_scan(own, add, width);
    const Sum previous = shuffle_up(inclusive, 1, width);
    if ((lane_id() & (width - 1)) != 0) before = previous;
    total = shuffle(inclusive, width - 1, width);
  }
};

/// Turns a team's packs into the aligned words of a line that starts `lead` elements into one: each
/// begins with the end of the previous lane's pack. So the last elements leave one step late.
template <class T> struct Shifter {
  static constexpr int N = pack_len<T>;

  int lead;
  /// The last lane's pack of the previous step, in the first lane.
  uint4 carried{};

  __device__ __forceinline__ Pack<T, N> next(const Pack<T, N>& pack) {
    uint4 word = bit_cast<uint4>(pack);
    const uint4 passed = shuffle(word, (threadIdx.x - 1) & (blockDim.x - 1), blockDim.x);
    uint4 previous = passed;
    if (threadIdx.x == 0) previous = carried;
    carried = passed;
    if (lead > 0) word = shift_down(previous, word, (N - lead) * sizeof(T));
    return bit_cast<Pack<T, N>>(word);
  }
};

/// Sums of one line's tiles, of groups of 32 tiles, of groups of those, and so on.
///
/// What comes before a tile is the sum of its elder siblings at each level. So the order of the
/// additions is fixed, and no chain of waits is longer than the tree is high.
template <class Sum> struct Tree {
  static constexpr int bits = RADIX_BITS, radix = 1 << bits, words = sizeof(Sum) <= 4 ? 1 : 2;

  uint64_t* statuses;
  size_t tiles;

  __device__ __forceinline__ uint64_t* node(int level, size_t index) const {
    for (int below = 0; below < level; ++below) index += (tiles >> bits * below) + 1;
    return statuses + index * words;
  }

  /// Each word has 32 bits of the sum, and a bit that says so.
  __device__ __forceinline__ void publish(int level, size_t tile, Sum sum) const {
    uint64_t* to = node(level, tile >> bits * level);
    map_words(sum, [&](uint32_t word) { return publish_status(to++, word | 1ull << 32), word; });
  }

  /// A whole wave calls it.
  template <class Op>
  __device__ __forceinline__ Sum elder_siblings(const Op& add, int level, size_t tile) const {
    const size_t index = tile >> bits * level;
    Sum sum = add.identity();
    if (lane_id() < int(index % radix)) {
      const uint64_t* from = node(level, index - index % radix + lane_id());
      sum = map_words(sum, [&](uint32_t) { return uint32_t(await_status(from++)); });
    }
    return wave_reduce(sum, add);
  }

  /// Whether `tile` is the last of its group at the level above `level`.
  static __device__ __forceinline__ bool completes(int level, size_t tile) {
    return (~tile & ((size_t(radix) << bits * level) - 1)) == 0;
  }
};

/// A team for each line, from its start to its end.
template <class Functor> struct ScanLines {
  /// One loop for both would need half as many registers again.
  template <class Args> __device__ void operator()(const Args& args) const {
    args.shifts ? walk<true>(args) : walk<false>(args);
  }

  template <bool Shifts, class Args> static __device__ __forceinline__ void walk(const Args& args) {
    using T = typename decltype(args.y)::Element;
    const auto add = with_options<Functor>(args.functor);
    constexpr int N = pack_len<T>;
    // One sum would take a rounding at each step along the line, so runs of steps have their own.
    using Carry = scan::Carry<Functor, T>;
    const bool has_line = team_index() < args.lines;
    auto x = line(args.x, has_line ? team_index() : 0);
    auto y = line(args.y, has_line ? team_index() : 0);
    if (!has_line) x.len = y.len = 0;
    Carry earlier_runs = add.identity();
    Wide<T> before_run = add.identity(), run = add.identity();
    int64_t first = int64_t(threadIdx.x) * N;
    Shifter<T> shifter{Shifts ? y.template lead<N>() : 0};
    for (size_t step = 0; step < args.steps; ++step, first += blockDim.x * N) {
      const auto pack = x.template load<N>(first);
      const Lanes<Wide<T>> lanes(add, sum_of(add, pack), blockDim.x);
      auto sums = running(add, pack, add(before_run, add(run, lanes.before)), args.exclusive);
      // In place, an unaligned load also reads what other lanes store, so barriers surround that.
      if constexpr (Shifts) sums = shifter.next(sums), __syncwarp();
      y.store(first - shifter.lead, sums);
      if constexpr (Shifts) __syncwarp();
      run = add(run, lanes.total);
      if (step % 32 == 31) {
        earlier_runs = add(earlier_runs, Carry(run));
        before_run = Wide<T>(earlier_runs), run = add.identity();
      }
    }
  }
};

/// A block for each tile of each line, in one pass. A tile waits only for earlier ones, and does so
/// in shared memory, which holds more of them than registers would.
template <class Functor> struct ScanTiles {
  static constexpr int threads = THREADS;

  template <class Line>
  static __device__ __forceinline__ Line tile_of(Line line, size_t tile, int tile_len) {
    const int64_t start = int64_t(tile) * tile_len;
    return {line.data + start * line.stride, min(line.len - start, int64_t(tile_len)), line.stride};
  }

  template <class Args> __device__ void operator()(const Args& args) const {
    using T = typename decltype(args.y)::Element;
    using Sum = Wide<T>;
    const auto add = with_options<Functor>(args.functor);
    constexpr int N = pack_len<T>;
    constexpr int waves = threads / wave_size, step = wave_size * N, max_levels = 7;
    const int K = args.packs_each, tile_len = threads * K * N;
    __shared__ Sum of_wave[waves], of_level[max_levels];

    if (args.prepares) {
      // A small input is then on its way while this launch ends and the tickets are taken.
      const auto [index, tile] = divide(blockIdx.x, args.steps);
      const auto x = tile_of(line(args.x, args.prefetches ? index : 0), tile, tile_len);
#pragma unroll 1
      for (int i = threadIdx.x * 4 * N; args.prefetches && i < x.len; i += threads * 4 * N)
        prefetch(&x[i]);
      if (thread_index() < args.statuses.size()) args.statuses[thread_index()] = 0;
      return;
    }
    const auto [index, tile] = divide(take_ticket(args.statuses.data()), args.steps);
    const auto x = tile_of(line(args.x, index), tile, tile_len);
    const auto y = tile_of(line(args.y, index), tile, tile_len);
    const int wave = threadIdx.x / wave_size, first = wave * K * step + lane_id() * N;

    extern __shared__ __align__(128) uint4 scan_slots[];
    const StagedLine<T> staged{scan_slots, int(x.len), int(threadIdx.x), threads};
    uint4* const slots = scan_slots + wave * K * wave_size + lane_id();
    const auto pack = [&](int k) {
      return load_pack<N>(reinterpret_cast<const T*>(slots + k * wave_size));
    };
    const bool is_whole = x.len == tile_len;
    if (is_whole && x.stride == 1 && x.template lead<N>() == 0) {
#pragma unroll 1
      for (int k = 0; k < K; ++k) copy_async(slots + k * wave_size, x.data + first + k * step);
      await_copies();
    } else if (is_whole && x.stride == 1) {
      staged.fetch(x.data);
      await_copies();
      __syncthreads();
      staged.realign(threads * K, [&](int i) { return staged.fetched(x.data, i); });
    } else {
#pragma unroll 1
      for (int k = 1; k < K && first + k * step < x.len; ++k) prefetch(&x[first + k * step]);
#pragma unroll 1
      for (int k = 0; k < K; ++k) {
        slots[k * wave_size] = bit_cast<uint4>(x.template load<N>(first + k * step));
      }
    }

    Sum total = add.identity();
#pragma unroll 1
    for (int k = 0; k < K; ++k) {
      const Sum own = sum_of(add, pack(k));
      total = add(total, commutes<Functor> ? own : wave_reduce(own, add));
    }
    if (commutes<Functor>) total = wave_reduce(total, add);
    if (lane_id() == 0) of_wave[wave] = total;
    __syncthreads();
    Sum earlier_waves = add.identity();
    total = add.identity();
#pragma unroll
    for (int i = 0; i < waves; ++i) {
      if (i == wave) earlier_waves = total;
      total = add(total, of_wave[i]);
    }

    // The waves take a level each, so that their waits overlap.
    const Tree<Sum> tree{args.statuses.data() + 1 + index * args.statuses_per_line, args.steps};
    if (threadIdx.x == 0) tree.publish(0, tile, total);
#pragma unroll 1
    for (int level = wave; level < int(args.levels); level += waves) {
      const bool publishes = tree.completes(level, tile);
      Sum group = total, elders = add.identity();
#pragma unroll 1
      for (int below = publishes ? 0 : level; below <= level; ++below) {
        elders = tree.elder_siblings(add, below, tile);
        group = add(elders, group);
      }
      if (lane_id() == 0 && publishes) tree.publish(level + 1, tile, group);
      if (lane_id() == 0) of_level[level] = elders;
    }
    __syncthreads();
    Sum offset = earlier_waves;
#pragma unroll 1
    for (int level = 0; level < int(args.levels); ++level) offset = add(of_level[level], offset);

    const bool is_plain = is_whole && y.stride == 1, shifts = is_plain && y.template lead<N>() > 0;
#pragma unroll 1
    for (int k = 0; k < K; ++k) {
      const Lanes<Sum> lanes(add, sum_of(add, pack(k)), wave_size);
      const auto sums = running(add, pack(k), add(offset, lanes.before), args.exclusive);
      if (shifts) slots[k * wave_size] = bit_cast<uint4>(sums);
      if (is_plain && !shifts) store_pack(y.data + first + k * step, sums);
      if (!is_plain) y.store(first + k * step, sums);
      offset = add(offset, lanes.total);
    }
    if (!shifts) return;
    __syncthreads();
    staged.flush(y.data, 0, tile_len);
  }
};

}  // namespace tilekit::skeletons::scan
