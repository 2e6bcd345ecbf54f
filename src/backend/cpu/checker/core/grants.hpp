// The order that fences and flags make, within a block or across the grid.
//
// A vector clock over a grid would make a chain of blocks quadratic. So this is a graph of grants,
// each ordering some accesses before whoever holds it or a descendant.
#pragma once

#include "clock.hpp"

namespace tilekit::checker {

/// A place in the graph; 0 orders nothing.
using Grant = uint32_t;

/// The times of the latest fences of each scope; a device's is a block's too.
struct Fences {
  uint32_t block, device;
};

/// What a thread knows of its own cluster.
struct Horizon {
  uint32_t slot, thread, barrier_time, wave_time;
  Clock seen;
};

class Grants {
 public:
  /// Orders what `horizon` holds from before the fences, and what `held` orders.
  Grant release(uint32_t time, Horizon horizon, Fences fences, Grant held) {
    nodes_.push_back({{held, 0}, time, 0, fences, std::move(horizon)});
    return nodes_.size() - 1;
  }

  Grant join(uint32_t time, Grant first, Grant second) {
    if (first == 0 || second == 0 || first == second) return std::max(first, second);
    const Node& last = nodes_.back();
    if (last.parents[0] != first || last.parents[1] != second) {
      nodes_.push_back({{first, second}, time});
    }
    return nodes_.size() - 1;
  }

  /// Whether `held` orders an access at `time`, by a cluster that had ended by `end`. `is_kin` says
  /// whether a horizon from between the two is of that cluster, and `holds` whether it has the
  /// access.
  template <class IsKin, class Holds>
  bool orders(Grant held, uint32_t time, uint32_t end, bool same_block, IsKin is_kin, Holds holds) {
    // Parents are older than their children, so one pass backwards marks every ancestor. It goes on
    // from where it stopped while threads ask about one grant, as they do after a barrier.
    if (swept_from_ != held) nodes_[swept_from_ = swept_to_ = held].sweep = ++sweep_;
    for (; nodes_[swept_to_].time > time; --swept_to_) {
      if (nodes_[swept_to_].sweep != sweep_) continue;
      for (const Grant parent : nodes_[swept_to_].parents) nodes_[parent].sweep = sweep_;
    }

    auto node = std::partition_point(nodes_.begin(), nodes_.begin() + held + 1,
                                     [&](const Node& node) { return node.time < end; });
    for (uint32_t device_fence = 0; (--node)->time > time;) {
      if (node->sweep != sweep_ || node->fences.block == 0 || !is_kin(node->horizon)) continue;
      device_fence = std::max(device_fence, node->fences.device);
      const bool is_fenced = time < node->fences.block && (same_block || time < device_fence);
      if (is_fenced && holds(node->horizon)) return true;
    }
    return false;
  }

 private:
  struct Node {
    Grant parents[2];
    uint32_t time, sweep;
    Fences fences;
    Horizon horizon;
  };

  std::vector<Node> nodes_{Node{}};
  uint32_t sweep_ = 0;
  Grant swept_from_ = 0, swept_to_ = 0;
};

}  // namespace tilekit::checker
