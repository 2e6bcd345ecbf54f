// Running sums along the first axis of a view.
#include <tilekit/platform/async_copy.hpp>
#include <tilekit/platform/mailbox.hpp>
#include <tilekit/tilekit.hpp>

namespace scan {

using namespace tilekit;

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

/// Sums of one line's tiles, of groups of 32 tiles, of groups of those, and so on.
///
/// What comes before a tile is the sum of its elder siblings at each level. So the order of the
/// additions is fixed, and no chain of waits is longer than the tree is high.
template <class Sum> struct Tree {
  static constexpr int radix = 32, words = sizeof(Sum) <= 4 ? 1 : 2;

  uint64_t* mailboxes;
  size_t tiles;

  __device__ __forceinline__ uint64_t* node(int level, size_t index) const {
    for (int below = 0; below < level; ++below) index += (tiles >> 5 * below) + 1;
    return mailboxes + index * words;
  }

  /// Each word has 32 bits of the sum, and a bit that says so.
  __device__ __forceinline__ void publish(int level, size_t tile, Sum sum) const {
    uint64_t* to = node(level, tile >> 5 * level);
    detail::move_words(sum,
                       [&](uint32_t word) { return detail::post(to++, word | 1ull << 32), word; });
  }

  /// A whole wave calls it.
  __device__ __forceinline__ Sum elder_siblings(int level, size_t tile) const {
    const size_t index = tile >> 5 * level;
    Sum sum = 0;
    if (lane_id() < int(index % radix)) {
      const uint64_t* from = node(level, index - index % radix + lane_id());
      sum = detail::move_words(sum, [&](uint32_t) { return uint32_t(detail::collect(from++)); });
    }
    return wave_reduce(sum, tilekit::Sum{});
  }

  /// Whether `tile` is the last of its group at the level above `level`.
  static __device__ __forceinline__ bool completes(int level, size_t tile) {
    return (~tile & ((size_t(radix) << 5 * level) - 1)) == 0;
  }
};

}  // namespace scan

/// A team for each line, from its start to its end.
template <class T> struct ScanLines {
  __device__ void operator()(const ScanKernelArgs<T>& args) const {
    using namespace scan;
    constexpr int N = pack_len<T>;
    // One sum would take a rounding at each step along the line, so runs of steps have their own.
    using Carry = tilekit::detail::conditional_t<tilekit::detail::is_integral<T>, T, double>;
    const bool has_line = team_index() < args.lines;
    auto x = line(args.x, has_line ? team_index() : 0);
    auto y = line(args.y, has_line ? team_index() : 0);
    if (!has_line) x.len = y.len = 0;
    Carry earlier_runs = 0;
    Wide<T> before_run = 0, run = 0;
    int64_t first = int64_t(threadIdx.x) * N - y.template lead<N>();
    for (size_t step = 0; step < args.steps; ++step, first += blockDim.x * N) {
      const auto pack = x.template load<N>(first);
      const Lanes<Wide<T>> lanes(sum_of(pack), blockDim.x);
      y.store(first, running(pack, add(before_run, add(run, lanes.before)), args.exclusive));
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
  __device__ void operator()(const ScanKernelArgs<T>& args) const {
    using namespace scan;
    using Sum = Wide<T>;
    constexpr int N = pack_len<T>, threads = 256;
    // Packs for each thread. Five such tiles fill the shared memory of a Hopper multiprocessor.
    constexpr int K = 11;
    constexpr int waves = threads / wave_size, step = wave_size * N, max_levels = 7;
    __shared__ Sum of_wave[waves], of_level[max_levels];

    const auto [index, tile] = tilekit::detail::divide(blockIdx.x, args.steps);
    const auto x = line(args.x, index);
    const auto y = line(args.y, index);
    const int wave = threadIdx.x / wave_size;
    const int64_t start = int64_t(tile) * (threads * K * N) - y.template lead<N>();
    const int64_t first = start + wave * K * step + lane_id() * N;
    const bool is_plain = x.stride == 1 && y.stride == 1 && start >= 0 &&
                          start + threads * K * N <= y.len &&
                          misalignment(x.data + start, max_pack_bytes) == 0;
    extern __shared__ __align__(128) uint4 scan_slots[];
    uint4* const slots = scan_slots + threadIdx.x;
    const auto pack = [&](int k) {
      return load_pack<N>(reinterpret_cast<const T*>(slots + k * threads));
    };
    if (is_plain) {
#pragma unroll 1
      for (int k = 0; k < K; ++k)
        tilekit::detail::copy_async(slots + k * threads, x.data + first + k * step);
    } else {
#pragma unroll 1
      for (int k = 0; k < K; ++k) {
        slots[k * threads] = tilekit::detail::bit_cast<uint4>(x.template load<N>(first + k * step));
      }
    }
    tilekit::detail::await_copies();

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
    const Tree<Sum> tree{args.mailboxes.data() + index * args.mailboxes_per_line, args.steps};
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

#pragma unroll 1
    for (int k = 0; k < K; ++k) {
      const Lanes<Sum> lanes(sum_of(pack(k)), wave_size);
      const auto sums = running(pack(k), add(offset, lanes.before), args.exclusive);
      if (is_plain) store_pack(y.data + first + k * step, sums);
      if (!is_plain) y.store(first + k * step, sums);
      offset = add(offset, lanes.total);
    }
  }
};
