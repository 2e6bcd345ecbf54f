// Running sums down lines that lie side by side.
#include <tilekit/primitives.hpp>

/// Threads side by side have groups of lines. Those below each other walk down a segment together,
/// each with `ROWS` rows of every step.
///
/// Long lines have several segments. A first launch then only leaves each one's totals.
template <class T> struct ScanColumns {
  static constexpr int N = sizeof(T) == 8 ? MAX_GROUP / 2 : MAX_GROUP, rows = ROWS;
  using Sum = tilekit::Wide<T>;
  /// One sum of floats would take a rounding at each step along the line.
  using Carry = tilekit::primitives::conditional_t<tilekit::primitives::is_integral<T>, T, double>;
  using Sums = tilekit::Pack<Sum, N>;

  __device__ void operator()(const ScanColumnArgs<T>& args) const {
    using namespace tilekit;
    using namespace primitives;
    const auto& plan = args.plan;
    const auto [segment, block] = divide(blockIdx.x, plan.blocks_across);
    const size_t group = block * blockDim.x + threadIdx.x, origin = segment * args.segment_len;
    const bool has_work = group < plan.groups;
    const Columns<const T, N> x(args.x, has_work ? group : 0, plan.groups_across, plan.in_packs);
    const Columns<T, N> y(args.y, has_work ? group : 0, plan.groups_across, plan.in_packs);
    const int64_t len = min(args.segment_len, args.x.shape(0) - origin), step = blockDim.y * rows;
    const auto count = [&](int64_t first) {
      return has_work ? int(max(min(len - first, int64_t(rows)), int64_t(0))) : 0;
    };
    auto* const totals = reinterpret_cast<Sums*>(args.totals.data()) + group;

    int64_t first = threadIdx.y * rows;
    auto next = x.template load<rows>(origin + first, 1, count(first));
    if (group + args.ahead < plan.groups) {
      // Short lines leave the resident threads too few bytes in flight.
      const Columns<const T, N> later(args.x, group + args.ahead, plan.groups_across,
                                      plan.in_packs);
#pragma unroll 1
      for (int row = 0; row < len; ++row) later.prefetch(row);
    }
    Pack<Carry, N> carry{};
    if (!args.only_adds && segment > 0) {
#pragma unroll 4
      for (size_t i = threadIdx.y; has_work && i < segment; i += blockDim.y) {
        carry = map(tilekit::Sum{}, carry, cast<Carry>(totals[i * plan.groups]));
      }
      carry = cast<Carry>(down_block(cast<Sum>(carry)).all);
    }
#pragma unroll 1
    for (int64_t top = 0; top < len; top += step, first += step) {
      const auto held = next;
      // These are on their way while the block waits for itself.
      next = x.template load<rows>(origin + first + step, 1, count(first + step));
      Sums own{};
#pragma unroll
      for (int row = 0; row < rows; ++row) own = map(tilekit::Sum{}, own, cast<Sum>(held[row]));
      Shares shares{{}, own};
      if (!args.only_adds) shares = down_block(own);
      const Sums start = map(tilekit::Sum{}, cast<Sum>(carry), shares.before);
      carry = map(tilekit::Sum{}, carry, cast<Carry>(shares.all));
      const int stored = args.only_adds ? 0 : count(first);
      Sums run{};
#pragma unroll
      for (int row = 0; row < rows; ++row) {
        const auto total = [&](Sum start, Sum before, Sum after) {
          return add(start, args.exclusive ? before : after);
        };
        const Sums after = map(tilekit::Sum{}, run, cast<Sum>(held[row]));
        if (row < stored) y.store(origin + first + row, cast<T>(map(total, start, run, after)));
        run = after;
      }
    }
    if (!args.only_adds) return;
    const Sums all = down_block(cast<Sum>(carry)).all;
    if (has_work && threadIdx.y == 0) totals[segment * plan.groups] = all;
  }

 private:
  /// The sums of the threads above this one, and of all in its column of the block.
  struct Shares {
    Sums before, all;
  };

  static __device__ __forceinline__ Shares down_block(const Sums& own) {
    if (blockDim.y == 1) return {{}, own};
    __shared__ Sums slots[2 * BLOCK_THREADS];
    const unsigned width = blockDim.x, place = threadIdx.y * width + threadIdx.x;
    Sums* from = slots;
    Sums sums = from[place] = own;
    __syncthreads();
    // Each round adds up to four neighbours, and then goes on with every fourth.
#pragma unroll 1
    for (unsigned reach = 1; reach < blockDim.y; reach *= 4) {
#pragma unroll
      for (unsigned i = 1; i < 4; ++i) {
        if (threadIdx.y >= i * reach)
          sums = map(tilekit::Sum{}, from[place - i * reach * width], sums);
      }
      from = from == slots ? slots + BLOCK_THREADS : slots;
      from[place] = sums;
      __syncthreads();
    }
    Shares shares{{}, from[(blockDim.y - 1) * width + threadIdx.x]};
    if (threadIdx.y > 0) shares.before = from[place - width];
    __syncthreads();
    return shares;
  }
};
