// Which earlier accesses are ordered before the running thread's next one.
//
// Blocks run one after another under one clock, which ticks at each synchronization. Barriers and
// meetings of a whole wave then need one time each. The rest (fences with flags, meetings of some
// lanes) is a graph of grants, each ordering some accesses before whoever holds it or a descendant.
#pragma once

#include <algorithm>
#include <vector>

#include "interface.hpp"

namespace tilekit::checker {

/// One access. Time 0 means none.
struct Stamp {
  uint32_t time, site;
  uint16_t thread;
  uint8_t access;

  explicit operator bool() const { return time != 0; }
};

/// How far apart two accesses are in the hierarchy of threads.
enum class Distance { same_thread, same_wave, same_block, other_block };

class Order {
 public:
  /// A place in the graph; 0 orders nothing.
  using Grant = uint32_t;

  Order(uint32_t threads, uint32_t wave_size)
      : wave_shift_(__builtin_ctz(wave_size)), threads_(threads) {}

  uint32_t now() const { return now_; }
  uint32_t thread() const { return thread_; }
  uint32_t block_start() const { return block_start_; }
  void enter(uint32_t thread) { thread_ = thread; }

  uint64_t block_at(uint32_t time) const {
    const auto after = std::upper_bound(block_starts_.begin(), block_starts_.end(), time);
    return after - block_starts_.begin() - 1;
  }

  void begin_block() {
    if (!block_published_) nodes_.resize(nodes_before_block_);
    nodes_before_block_ = nodes_.size();
    swept_from_ = 0;
    block_starts_.push_back(block_start_ = barrier_time_ = ++now_);
    if (has_grants_or_fences_) std::fill(threads_.begin(), threads_.end(), Thread{});
    has_grants_or_fences_ = block_published_ = false;
  }

  void block_met() {
    barrier_time_ = ++now_;
    if (has_grants_or_fences_) pool(0, threads_.size(), ~0ull, nullptr);
  }

  void lanes_met(uint32_t wave, uint64_t lanes) {
    const uint32_t first = wave << wave_shift_;
    const size_t end = std::min<size_t>(first + (1 << wave_shift_), threads_.size());
    ++now_;
    if (lanes == ~0ull) {
      wave_times_[wave] = now_;
      if (has_grants_or_fences_) pool(first, end, lanes, nullptr);
    } else {
      const Node meeting = node(wave, lanes, {now_, 0});
      pool(first, end, lanes, &meeting);
    }
  }

  void fence(bool device_wide) {
    has_grants_or_fences_ = true;
    Fences& fences = threads_[thread_].fences;
    fences.block = ++now_;
    if (device_wide) fences.device = now_;
  }

  /// What an atomic write hands to its readers: all that came before the thread's latest fence.
  Grant release(bool in_global_memory) {
    const Thread& self = threads_[thread_];
    if (self.fences.block == 0) return 0;
    block_published_ |= in_global_memory;
    Node release = node(wave_of(thread_), 1ull << lane_of(thread_), self.fences);
    release.parents[0] = self.held;
    return add(release);
  }

  /// Needs no fence of the reader's, as CUDA's own samples use none.
  void acquire(Grant grant) {
    Thread& self = threads_[thread_];
    if (grant == 0 || grant == self.last_acquired) return;
    has_grants_or_fences_ = true;
    self.held = join(self.held, self.last_acquired = grant);
  }

  /// Whether program order, a barrier or a meeting of the whole wave puts `past` before now.
  bool plainly_follows(const Stamp& past) const {
    return past.time >= block_start_ && (past.thread == thread_ || past.time < barrier_time_ ||
                                         (wave_of(past.thread) == wave_of(thread_) &&
                                          past.time < wave_times_[wave_of(thread_)]));
  }

  bool follows(const Stamp& past) {
    return !past || plainly_follows(past) || grants(threads_[thread_].held, past);
  }

  Distance distance(const Stamp& earlier, const Stamp& later) const {
    if (earlier.time < block_start_ || later.time < block_start_) return Distance::other_block;
    if (earlier.thread == later.thread) return Distance::same_thread;
    const bool same_wave = wave_of(earlier.thread) == wave_of(later.thread);
    return same_wave ? Distance::same_wave : Distance::same_block;
  }

 private:
  /// The times of the latest fences of each scope; a device's is a block's too.
  struct Fences {
    uint32_t block, device;
  };

  struct Thread {
    Grant held, last_acquired;
    Fences fences;
  };

  /// What some lanes knew of their own block at one time, as far as `limit`.
  struct Node {
    Grant parents[2];
    uint32_t time, block_start, barrier_time, wave_time, wave;
    Fences limit;
    uint32_t sweep;
    uint64_t lanes;
  };

  uint32_t wave_of(uint32_t thread) const { return thread >> wave_shift_; }
  uint32_t lane_of(uint32_t thread) const { return thread & ((1 << wave_shift_) - 1); }

  Node node(uint32_t wave, uint64_t lanes, Fences limit) const {
    return {{}, now_, block_start_, barrier_time_, wave_times_[wave], wave, limit, 0, lanes};
  }

  Grant add(const Node& node) {
    has_grants_or_fences_ = true;
    nodes_.push_back(node);
    return nodes_.size() - 1;
  }

  Grant join(Grant first, Grant second) {
    if (first == 0 || second == 0 || first == second) return std::max(first, second);
    Node both = node(0, 0, {});
    both.parents[0] = first, both.parents[1] = second;
    return add(both);
  }

  /// Threads that have met share their grants and fences, and `meeting` if there is one.
  void pool(size_t first, size_t end, uint64_t lanes, const Node* meeting) {
    const auto takes_part = [&](size_t thread) { return lanes >> (thread - first) % 64 & 1; };
    Thread all{};
    Grant previous = 0;
    for (size_t thread = first; thread != end; ++thread) {
      if (!takes_part(thread)) continue;
      const Thread& one = threads_[thread];
      if (one.held != previous) all.held = join(all.held, previous = one.held);
      all.fences.block = std::max(all.fences.block, one.fences.block);
      all.fences.device = std::max(all.fences.device, one.fences.device);
    }
    if (meeting) {
      const Grant before = all.held;
      nodes_[all.held = add(*meeting)].parents[0] = before;
    }
    for (size_t thread = first; thread != end; ++thread) {
      if (takes_part(thread))
        threads_[thread].held = all.held, threads_[thread].fences = all.fences;
    }
  }

  /// `past` is from the node's block.
  bool knows(const Node& node, const Stamp& past) const {
    const bool by_wave = past.time < node.wave_time || node.lanes >> lane_of(past.thread) & 1;
    return past.time < node.limit.block &&
           (past.time < node.barrier_time || (wave_of(past.thread) == node.wave && by_wave));
  }

  bool grants(Grant held, const Stamp& past) {
    if (held == 0) return false;
    const bool same_block = past.time >= block_start_;
    if (same_block && knows(nodes_[held], past)) return true;

    // Parents are older than their children, so one pass backwards marks every ancestor. It goes on
    // from where it stopped while threads ask about one grant, as they do after a barrier.
    if (swept_from_ != held) nodes_[swept_from_ = swept_to_ = held].sweep = ++sweep_;
    for (; nodes_[swept_to_].time > past.time; --swept_to_) {
      if (nodes_[swept_to_].sweep != sweep_) continue;
      for (const Grant parent : nodes_[swept_to_].parents) nodes_[parent].sweep = sweep_;
    }

    auto node =
        std::partition_point(nodes_.begin(), nodes_.begin() + held + 1,
                             [&](const Node& node) { return node.block_start <= past.time; });
    for (uint32_t device_fence = 0; (--node)->time > past.time;) {
      if (node->sweep != sweep_) continue;
      device_fence = std::max(device_fence, node->limit.device);
      if (knows(*node, past) && (same_block || past.time < device_fence)) return true;
    }
    return false;
  }

  const uint32_t wave_shift_;
  uint32_t now_ = 0, thread_ = 0, block_start_ = 0, barrier_time_ = 0;
  uint32_t wave_times_[32] = {};
  std::vector<uint32_t> block_starts_;
  std::vector<Thread> threads_;
  bool has_grants_or_fences_ = false;

  std::vector<Node> nodes_{Node{}};
  /// A block's nodes are dropped with it, unless it left one in global memory.
  size_t nodes_before_block_ = 1;
  bool block_published_ = false;
  uint32_t sweep_ = 0;
  Grant swept_from_ = 0, swept_to_ = 0;
};

}  // namespace tilekit::checker
