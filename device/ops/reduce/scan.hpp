// Running sums along the first axis of a view. Packs are cut by index, so no address sets the
// order of the additions.
#include <tilekit/primitives.hpp>

namespace scan {

using namespace tilekit;
using namespace primitives;

template <class T> constexpr int pack_len = max_pack_bytes / sizeof(T);

template <class T, int N> __device__ __forceinline__ Wide<T> sum_of(const Pack<T, N>& pack) {
  const auto values = cast<Wide<T>>(pack);
  Wide<T> sum = values[0];
#pragma unroll
  for (int i = 1; i < N; ++i) sum = add(sum, values[i]);
  return sum;
}

/// A pack's running sums, after `before`.
template <class T, int N>
__device__ __forceinline__ Pack<T, N> running(const Pack<T, N>& pack, Wide<T> before,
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
  Sum before = 0, total;

  __device__ __forceinline__ Lanes(Sum own, int width) : total(own) {
    if (width == 1) return;
    const Sum inclusive = wave_scan(own, tilekit::Sum{}, width);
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
  __device__ __forceinline__ Sum elder_siblings(int level, size_t tile) const {
    const size_t index = tile >> bits * level;
    Sum sum = 0;
    if (lane_id() < int(index % radix)) {
      const uint64_t* from = node(level, index - index % radix + lane_id());
      sum = map_words(sum, [&](uint32_t) { return uint32_t(await_status(from++)); });
    }
    return wave_reduce(sum, tilekit::Sum{});
  }

  /// Whether `tile` is the last of its group at the level above `level`.
  static __device__ __forceinline__ bool completes(int level, size_t tile) {
    return (~tile & ((size_t(radix) << bits * level) - 1)) == 0;
  }
};

}  // namespace scan

/// A team for each line, from its start to its end.
template <class T> struct ScanLines {
  /// One loop for both would need half as many registers again.
  __device__ void operator()(const ScanKernelArgs<T>& args) const {
    args.shifts ? walk<true>(args) : walk<false>(args);
  }

  template <bool Shifts>
  static __device__ __forceinline__ void walk(const ScanKernelArgs<T>& args) {
    using namespace scan;
    constexpr int N = pack_len<T>;
    // One sum would take a rounding at each step along the line, so runs of steps have their own.
    using Carry =
        tilekit::primitives::conditional_t<tilekit::primitives::is_integral<T>, T, double>;
    const bool has_line = team_index() < args.lines;
    auto x = line(args.x, has_line ? team_index() : 0);
    auto y = line(args.y, has_line ? team_index() : 0);
    if (!has_line) x.len = y.len = 0;
    Carry earlier_runs = 0;
    Wide<T> before_run = 0, run = 0;
    int64_t first = int64_t(threadIdx.x) * N;
    Shifter<T> shifter{Shifts ? y.template lead<N>() : 0};
    for (size_t step = 0; step < args.steps; ++step, first += blockDim.x * N) {
      const auto pack = x.template load<N>(first);
      const Lanes<Wide<T>> lanes(sum_of(pack), blockDim.x);
      auto sums = running(pack, add(before_run, add(run, lanes.before)), args.exclusive);
      // In place, an unaligned load also reads what other lanes store, so barriers surround that.
      if constexpr (Shifts) sums = shifter.next(sums), __syncwarp();
      y.store(first - shifter.lead, sums);
      if constexpr (Shifts) __syncwarp();
      run = add(run, lanes.total);
      if (step % 32 == 31) {
        earlier_runs = add(earlier_runs, Carry(run));
        before_run = Wide<T>(earlier_runs), run = 0;
      }
    }
  }
};

/// A block for each tile of each line, in one pass. A tile waits only for earlier ones, and does so
/// in shared memory, which holds more of them than registers would.
template <class T> struct ScanTiles {
  static constexpr int N = scan::pack_len<T>, threads = THREADS;

  template <class Line>
  static __device__ __forceinline__ Line tile_of(Line line, size_t tile, int tile_len) {
    const int64_t start = int64_t(tile) * tile_len;
    return {line.data + start * line.stride, min(line.len - start, int64_t(tile_len)), line.stride};
  }

  __device__ void operator()(const ScanKernelArgs<T>& args) const {
    using namespace scan;
    using Sum = Wide<T>;
    constexpr int waves = threads / wave_size, step = wave_size * N, max_levels = 7;
    const int K = args.packs_each, tile_len = threads * K * N;
    __shared__ Sum of_wave[waves], of_level[max_levels];

    // Blocks may start in any order. By a ticket, the tiles that one waits for have all started.
    __shared__ unsigned ticket;
    if (threadIdx.x == 0) ticket = unsigned(atomicAdd(args.statuses.data(), 1));
    // Some block will want this tile, and it can be on its way while the tickets are.
    if (args.prefetches) {
      const auto [index, tile] = divide(blockIdx.x, args.steps);
      const auto x = tile_of(line(args.x, index), tile, tile_len);
#pragma unroll 1
      for (int i = threadIdx.x * 4 * N; i < x.len; i += threads * 4 * N) prefetch(&x[i]);
    }
    __syncthreads();
    const auto [index, tile] = divide(ticket, args.steps);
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
      for (int k = 0; k < K; ++k)
        tilekit::copy_async(slots + k * wave_size, x.data + first + k * step);
      tilekit::await_copies();
    } else if (is_whole && x.stride == 1) {
      staged.fetch(x.data);
      tilekit::await_copies();
      __syncthreads();
      staged.realign(threads * K, [&](int i) { return staged.fetched(x.data, i); });
    } else {
#pragma unroll 1
      for (int k = 1; k < K && first + k * step < x.len; ++k)
        tilekit::prefetch(&x[first + k * step]);
#pragma unroll 1
      for (int k = 0; k < K; ++k) {
        slots[k * wave_size] = bit_cast<uint4>(x.template load<N>(first + k * step));
      }
    }

    Sum total = 0;
#pragma unroll 1
    for (int k = 0; k < K; ++k) total = add(total, sum_of(pack(k)));
    total = wave_reduce(total, tilekit::Sum{});
    if (lane_id() == 0) of_wave[wave] = total;
    __syncthreads();
    Sum earlier_waves = 0;
    total = 0;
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
      Sum group = total, elders = 0;
#pragma unroll 1
      for (int below = publishes ? 0 : level; below <= level; ++below) {
        elders = tree.elder_siblings(below, tile);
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
      const Lanes<Sum> lanes(sum_of(pack(k)), wave_size);
      const auto sums = running(pack(k), add(offset, lanes.before), args.exclusive);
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
