// The skeleton for scans of short lines in a row-major tensor of `[outer, len, inner]`. A block
// moves its tile in whole words, wherever lines start, and a thread scans lines in shared memory.
#pragma once

#include "scan_operator.hpp"

namespace tilekit::skeletons::scan {

/// A tile is one piece of memory, with all of `inner` for several of `outer`; or it has a piece for
/// each step along the lines, with some of `inner`.
template <class Functor> struct ScanShort {
  template <class Args> __device__ void operator()(const Args& args) const {
    using T = typename decltype(args.y)::Element;
    constexpr int N = max_pack_bytes / sizeof(T);
    const auto add = with_options<Functor>(args.functor);
    const auto& plan = args.plan;
    const int len = plan.len, team = plan.team, piece = threadIdx.x / team;
    const bool is_whole = plan.pieces == 1;
    const auto [outer, across] = divide(blockIdx.x, plan.tiles_across);
    const size_t column = across * plan.lines,
                 first = outer * len * (is_whole ? plan.lines : plan.inner) + column;
    const int lines = min(size_t(plan.lines),
                          is_whole ? plan.all_lines - outer * plan.lines : plan.inner - column);

    extern __shared__ __align__(128) uint4 short_slots[];
    const size_t start = first + piece * plan.inner;
    const StagedLine<T> staged{short_slots + piece * plan.piece_slots,
                               is_whole ? lines * len : lines, int(threadIdx.x) % team, team};
    const bool has_piece = piece < int(plan.pieces);
    if (has_piece) staged.fetch(args.x.data() + start);
    await_copies();
    __syncthreads();

    // Each piece lies in its slots as it does in the words of global memory.
    const int lead = misalignment(args.x.data() + first, max_pack_bytes) / sizeof(T);
    const int pitch = is_whole ? int(plan.inner) : plan.piece_slots * N,
              skew = is_whole ? 0 : plan.inner % N;
#pragma unroll 1
    for (int index = threadIdx.x; index < lines; index += blockDim.x) {
      const int skipped = is_whole ? index / Divisor::of(plan.by_inner) * (len - 1) * pitch : 0;
      T* const line = reinterpret_cast<T*>(short_slots) + index + skipped;
      Wide<T> before = add.identity();
#pragma unroll 2
      for (int step = 0; step < len; ++step) {
        const int row = args.reverse ? len - 1 - step : step;
        T& element = line[row * pitch + ((lead + row * skew) & (N - 1))];
        const Wide<T> after = add(before, Wide<T>(element));
        element = T(args.exclusive ? before : after), before = after;
      }
    }
    __syncthreads();
    if (has_piece) staged.flush(args.y.data() + start, (lead + piece * skew) & (N - 1), staged.len);
  }
};

}  // namespace tilekit::skeletons::scan
