// How the blocks of the tuned kernel for decoding share out a batch's keys.
#pragma once

#include "lengths.hpp"

namespace tilekit::skeletons::attention {

/// Some steps of an entry's keys: from `first`, every `stride`th, before `end`. They are one of its
/// splits, and `slot` is as a `Piece` has it.
struct Stretch {
  unsigned entry, first, stride, end;
  unsigned split, splits, slot;
};

/// Calls `visit(stretch)` for what the `unit`th block of a head takes, in steps of `Keys`, while
/// that returns true. `len(entry)` reads `key_lens`.
///
/// Without `args.joins`, each entry has as many splits, which take turns. With them it is stream-K:
/// the entries' steps lie end to end, and each block takes as many, whatever the lengths are. Each
/// warp works that out for itself, which is quicker than a launch that plans.
template <int Keys, class Args, class Len, class Visit>
__device__ __forceinline__ void each_stretch(const Args& args, unsigned unit, const Len& len,
                                             const Visit& visit) {
  const unsigned warps = blockDim.x / wave_size;
  // Its start costs an entry about two turns of the warps.
  const unsigned start_cost = 2 * warps, entries = args.joins ? args.joins->size() : 0;
  const auto cost = [&](unsigned entry) {
    if (entry >= entries) return 0u;
    const unsigned keys = min(len(entry), args.problem.keys);
    return start_cost + max((keys + Keys - 1) / Keys, 1u);
  };
  unsigned entry = 0, before = 0, each = 0, low = 0;
  if (args.joins) {
    unsigned total = 0;
#pragma unroll 1
    for (unsigned i = lane_id(); i < entries; i += wave_size) total += cost(i);
    each = max((wave_reduce(total, Sum{}) + args.units - 1) / args.units, warps), low = unit * each;
    // The first entry that ends past `low`.
#pragma unroll 1
    for (unsigned passed = wave_size; passed == wave_size && entry < entries; entry += passed) {
      const unsigned end = before + wave_scan(cost(entry + lane_id()), Sum{});
      passed = __popc(__ballot_sync(whole_wave, end <= low));
      before = passed > 0 ? shuffle(end, passed - 1) : before;
    }
  }
#pragma unroll 1
  do {
    Stretch stretch{unit,       blockIdx.y * warps, gridDim.y * warps, 0x7fffffffu / Keys,
                    blockIdx.y, gridDim.y,          unit * gridDim.y};
    if (args.joins) {
      const unsigned start = before + start_cost;
      if (entry >= entries || start >= low + each) return;
      before += cost(entry);
      const unsigned first = start / each, last = (before - 1) / each;
      stretch = {
          entry,        max(low, start) - start, warps,        min(low + each, before) - start,
          unit - first, last - first + 1,        entry + first};
      ++entry;
    }
    if (!visit(stretch)) return;
  } while (args.joins);
}

}  // namespace tilekit::skeletons::attention
