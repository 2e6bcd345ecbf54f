// The skeleton for scans down lines that lie side by side.
#pragma once

#include "scan_operator.hpp"

namespace tilekit::skeletons::scan {

/// Threads side by side have groups of lines. Those below each other walk down a segment together,
/// each with `rows` rows of every step.
///
/// Long lines have several segments. A first launch then only leaves each one's totals.
template <class Functor, class T> struct ColumnScan {
  static constexpr int N = sizeof(T) == 8 ? MAX_GROUP / 2 : MAX_GROUP;
  /// An operator with arguments leaves fewer registers for them.
  static constexpr int rows = __is_empty(Functor) ? ROWS : ROWS / 2;
  using Sum = Wide<T>;
  /// One sum of floats would take a rounding at each step along the line.
  using Carry = scan::Carry<Functor, T>;
  using Sums = Pack<Sum, N>;

  Functor add;

  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    const auto& plan = args.plan;
    const auto [segment, block] = divide(blockIdx.x, plan.blocks_across);
    const size_t group = block * blockDim.x + threadIdx.x, origin = segment * args.segment_len;
    const bool has_work = group < plan.groups;
    const Columns<const T, N> x(args.x, has_work ? group : 0, plan.groups_across, plan.in_packs);
    const Columns<T, N> y(args.y, has_work ? group : 0, plan.groups_across, plan.in_packs);
    const int64_t len = min(args.segment_len, args.x.shape(0) - origin), step = blockDim.y * rows;
    const int64_t end = origin + len;
    const auto count = [&](int64_t first) {
      return has_work ? int(max(min(end - first, int64_t(rows)), int64_t(0))) : 0;
    };
    auto* const totals = reinterpret_cast<Sums*>(args.totals.data());

    int64_t first = origin + threadIdx.y * rows;
    auto next = x.template load<rows>(first, 1, count(first));
    if (group + args.ahead < plan.groups) {
      // Short lines leave the resident threads too few bytes in flight.
      const Columns<const T, N> later(args.x, group + args.ahead, plan.groups_across,
                                      plan.in_packs);
#pragma unroll 1
      for (int row = 0; row < len; ++row) later.prefetch(row);
    }
    auto carry = cast<Carry>(none());
    // Where the operator lets them, threads take their shares in turn and meet only at the end.
    constexpr bool in_turn = commutes<Functor>;
    if (!args.only_adds && segment > 0) {
      const size_t share = (unsigned(segment) + blockDim.y - 1) / blockDim.y;
      const size_t start = in_turn ? threadIdx.y : threadIdx.y * share;
      const size_t end = in_turn ? segment : min(segment, start + share);
#pragma unroll 4
      for (size_t i = start; has_work && i < end; i += in_turn ? blockDim.y : 1) {
        carry = map(add, carry, cast<Carry>(totals[i * plan.groups + group]));
      }
      carry = cast<Carry>(down_block(cast<Sum>(carry)).all);
    }
#pragma unroll 1
    for (; first - threadIdx.y * rows < end; first += step) {
      const auto held = next;
      // These are on their way while the block waits for itself.
      next = x.template load<rows>(first + step, 1, count(first + step));
      Sums own = none();
#pragma unroll
      for (int row = 0; row < rows; ++row) own = map(add, own, cast<Sum>(held[row]));
      Shares shares{none(), own};
      if (!args.only_adds || !in_turn) shares = down_block(own);
      const Sums start = map(add, cast<Sum>(carry), shares.before);
      carry = map(add, carry, cast<Carry>(shares.all));
      const int stored = args.only_adds ? 0 : count(first);
      Sums run = none();
#pragma unroll
      for (int row = 0; row < rows; ++row) {
        const auto total = [&](Sum start, Sum before, Sum after) {
          return add(start, args.exclusive ? before : after);
        };
        const Sums after = map(add, run, cast<Sum>(held[row]));
        if (row < stored) y.store(first + row, cast<T>(map(total, start, run, after)));
        run = after;
      }
    }
    if (!args.only_adds) return;
    const Sums all = in_turn ? down_block(cast<Sum>(carry)).all : cast<Sum>(carry);
    // Its place is worked out again, as no register is left to keep it through the loop.
    const auto [own, across] = divide(unhoisted(blockIdx.x), plan.blocks_across);
    if (has_work && threadIdx.y == 0)
      totals[own * plan.groups + across * blockDim.x + threadIdx.x] = all;
  }

 private:
  /// The sums of the threads above this one, and of all in its column of the block.
  struct Shares {
    Sums before, all;
  };

  __device__ __forceinline__ Sums none() const {
    return map([&](Sum) { return Sum(add.identity()); }, Sums{});
  }

  __device__ __forceinline__ Shares down_block(const Sums& own) const {
    if (blockDim.y == 1) return {none(), own};
    __shared__ Sums slots[2 * BLOCK_THREADS];
    const unsigned width = blockDim.x, place = threadIdx.y * width + threadIdx.x;
    Sums* from = slots;
    Sums sums = from[place] = own;
    __syncthreads();
    // Each round adds up to four neighbours, and then goes on with every fourth.
#pragma unroll 1
    for (unsigned reach = 1; reach < blockDim.y; reach *= 4) {
// One at a time: beside the rows of two steps, three would not fit the registers.
#pragma unroll 1
      for (unsigned above = reach; above <= min(threadIdx.y, 3 * reach); above += reach) {
        sums = map(add, from[place - above * width], sums);
      }
      from = from == slots ? slots + BLOCK_THREADS : slots;
      from[place] = sums;
      __syncthreads();
    }
    Shares shares{none(), from[(blockDim.y - 1) * width + threadIdx.x]};
    if (threadIdx.y > 0) shares.before = from[place - width];
    __syncthreads();
    return shares;
  }
};

template <class Functor> struct ScanColumns {
  template <class Args> __device__ void operator()(const Args& args) const {
    ColumnScan<Functor, typename decltype(args.y)::Element>{with_options<Functor>(args.functor)}(
        args);
  }
};

}  // namespace tilekit::skeletons::scan
