// How the threads that share a row come to one value.
//
// Each kind can `reduce`, says whether this launch `stores`, and whether it `refines`.
#pragma once

#include "../primitives.hpp"

namespace tilekit::skeletons::rows {

using namespace primitives;

/// Whether it holds in any of the teams that share this one's shuffles or barriers. A team's
/// threads agree on it.
__device__ __forceinline__ bool in_any_team(bool holds) {
  if (blockDim.x == 1 || blockDim.y == 1 || blockDim.x == wave_size) return holds;
  return blockDim.x < wave_size ? __any_sync(whole_wave, holds) : __syncthreads_or(holds);
}

/// One thread.
struct Alone {
  static constexpr bool rereads = false;

  __device__ __forceinline__ bool stores() const { return true; }

  template <class Cache> __device__ __forceinline__ bool refines(bool is_needed, Cache&) const {
    return is_needed;
  }

  template <class Value, class Op, class Fold>
  __device__ __forceinline__ Value reduce(const Op&, Value, const Fold& fold) {
    return fold();
  }
};

/// One team, or one in each block of a cluster.
struct Together {
  static constexpr bool rereads = false;

  unsigned blocks, rank, reductions = 0;

  __device__ __forceinline__ Together(unsigned blocks, unsigned rank) : blocks(blocks), rank(rank) {
    if (!has_clusters || blocks == 1) return;
    if (threadIdx.x < 2) inbox(threadIdx.x).open();
    cluster_announce();
  }

  static __device__ __forceinline__ Inbox& inbox(unsigned turn) {
    __shared__ Inbox inboxes[2];
    return inboxes[turn];
  }

  template <class Value> static __device__ __forceinline__ Value* slots_of(unsigned turn) {
    __shared__ Value storage[2][8 * max_waves];
    return storage[turn];
  }

  __device__ __forceinline__ bool stores() const { return true; }

  template <class Cache> __device__ __forceinline__ bool refines(bool is_needed, Cache&) const {
    return in_any_team(is_needed);
  }

  /// `fold` gives this thread's share.
  template <class Value, class Op, class Fold>
  __device__ __forceinline__ Value reduce(const Op& op, Value identity, const Fold& fold) {
    Value value = fold();
    if (!has_clusters || blocks == 1) return team_reduce(value, op, identity);

    // Each wave writes to every block, so no block is read after it may have ended. Reductions take
    // turns with two sets of slots: no wave can send the next but one before all have read this.
    const unsigned turn = reductions % 2, waves = blockDim.x / wave_size, lane = lane_id();
    Value* const slots = slots_of<Value>(turn);
    value = wave_reduce(value, op);
    if (reductions == 0) cluster_await();
    if (threadIdx.x == 0) inbox(turn).expect(blocks * waves * sizeof(Value));
    if (lane < blocks)
      inbox(turn).send(lane, slots + rank * waves + threadIdx.x / wave_size, value);
    inbox(turn).await(reductions++ / 2);
    value = identity;
#pragma unroll 1
    for (unsigned i = lane; i < blocks * waves; i += wave_size) value = op(value, slots[i]);
    return wave_reduce(value, op);
  }
};

/// Teams in any blocks. The functor is run once for each of its reductions and once more: each
/// launch takes the earlier reductions from scratch memory, leaves the next there, and skips the
/// rest.
template <class T> struct InPhases {
  static constexpr bool rereads = !loads_at_any_address;

  static constexpr int slot_words = sizeof(T) == 8 ? 2 : 1;

  /// By reduction, then by part, then by row.
  uint64_t* slots;
  size_t rows, row;
  unsigned parts, part, phase, reductions = 0;
  bool has_row;

  __device__ __forceinline__ bool stores() const { return parts == 1 || reductions == phase; }

  /// No launch is left for more reductions, so the first part's team takes the whole row.
  template <class Cache> __device__ __forceinline__ bool refines(bool is_needed, Cache& cache) {
    if (!stores() || !in_any_team(is_needed)) return false;
    if (is_needed) cache.stretch = {0, part == 0 ? cache.lines.y.len : 0};
    parts = 1;
    return true;
  }

  /// It counts as so many reductions, and has the slots of all.
  template <int Count = 1, class Value, class Op, class Fold>
  __device__ __forceinline__ Value reduce(const Op& op, Value identity, const Fold& fold) {
    static_assert(sizeof(Value) <= Count * slot_words * sizeof(*slots),
                  "a summary has up to four times the bytes of `Row::Value`");
    const size_t number = reductions;
    reductions += Count;
    const auto slot = [&](unsigned i) -> Value& {
      const size_t place = (number * parts + i * Count) * rows + row * Count;
      return *reinterpret_cast<Value*>(slots + place * slot_words);
    };
    if (parts > 1 && number != phase && reductions > phase) return identity;
    Value value = identity;
    if (parts == 1 || number == phase) {
      value = fold();
    } else if (has_row) {
#pragma unroll 1
      for (unsigned i = threadIdx.x + blockDim.x; i < parts; i += blockDim.x) prefetch(&slot(i));
#pragma unroll 1
      for (unsigned i = threadIdx.x; i < parts; i += blockDim.x) value = op(value, slot(i));
    }
    value = team_reduce(value, op, identity);
    // In place, a lane stores what another has read, and a shuffle orders no memory.
    if (blockDim.x > 1) __syncwarp();
    if (parts > 1 && number == phase && has_row && threadIdx.x == 0) slot(part) = value;
    return value;
  }
};

}  // namespace tilekit::skeletons::rows
