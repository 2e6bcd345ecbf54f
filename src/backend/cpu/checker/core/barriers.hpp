// The barriers that count threads: a block's named ones, and the cluster's.
#pragma once

#include <bitset>

#include "mbarriers.hpp"

namespace tilekit::checker {

/// `bar.sync` and `bar.arrive`.
class NamedBarriers {
 public:
  explicit NamedBarriers(Run& run) : run_(run), order_(run.order) {}

  void begin_block(uint32_t slot) { blocks_[slot].clear(); }

  /// A warp counts as 32 threads, so a lane may stand for absent ones too.
  Status arrive(uint32_t number, uint32_t threads, uint32_t weight, bool waits, uintptr_t pc) {
    const Stamp stamp = run_.stamp(Access::atomic_update, pc);
    if (number > 15 || threads == 0 || threads % 32 != 0) {
      run_.refuse(0, stamp, {},
                  "used the named barrier %u for %u threads {here}; there are 16, for whole warps",
                  number, threads);
    }
    Barrier& barrier = blocks_[order_.slot()][number];
    if (barrier.unit == Order::no_unit) barrier.unit = order_.new_unit();
    if (barrier.arrived == 0) barrier.threads = threads, barrier.first = stamp;
    if (threads != barrier.threads) {
      run_.refuse(0, stamp, barrier.first,
                  "gave the named barrier %u the count %u {here}, and %u {there}", number, threads,
                  barrier.threads);
    }
    if (barrier.has_come[stamp.thread]) {
      run_.refuse(0, stamp, {}, "arrived twice at the named barrier %u before it opened, {here}",
                  number);
    }
    barrier.has_come.set(stamp.thread), barrier.arrived += weight;
    order_.release(barrier.ledger);
    if (waits) barrier.waiters.push_back(stamp.thread);
    if (barrier.arrived >= threads) open(barrier);
    return waits ? Status::blocked : Status::done;
  }

  bool describe_wait(uint32_t thread, Finding& found) const {
    for (const auto& [number, barrier] : blocks_[order_.slot()]) {
      if (std::count(barrier.waiters.begin(), barrier.waiters.end(), thread) == 0) continue;
      found = run_.described(0, {}, {}, "at the named barrier %u, which has %u of its %u threads",
                             number, barrier.arrived, barrier.threads);
      return true;
    }
    return false;
  }

 private:
  struct Barrier {
    uint32_t unit = Order::no_unit, threads = 0, arrived = 0;
    Stamp first{};
    std::bitset<1024> has_come;
    std::vector<uint32_t> waiters;
    Ledger ledger;
  };

  void open(Barrier& barrier) {
    const Knowledge all = order_.close(barrier.ledger, barrier.unit);
    for (const uint32_t thread : barrier.waiters) {
      order_.acquire(order_.slot(), thread, all);
      run_.wake(order_.slot(), thread);
    }
    barrier = {barrier.unit};
  }

  Run& run_;
  Order& order_;
  std::map<uint32_t, Barrier> blocks_[max_slots];
};

/// `barrier.cluster`. It waits for no thread that has returned.
class ClusterBarrier {
 public:
  ClusterBarrier(Run& run, Mbarriers& mbarriers)
      : run_(run), order_(run.order), mbarriers_(mbarriers), threads_(run.setup) {}

  void begin_block(uint32_t slot) {
    const uint32_t threads = run_.setup.cluster_blocks * run_.setup.threads;
    threads_.begin_block(slot);
    clusters_[slot / run_.setup.cluster_blocks] = {threads, threads};
  }

  void arrive(bool releases, uintptr_t pc) {
    Cluster& cluster = own_cluster();
    Thread& self = threads_[order_];
    if (self.arrivals != self.waits) {
      run_.refuse(0, run_.stamp(Access::atomic_update, pc), {},
                  "arrived at the cluster's barrier again before it had waited there, {here}");
    }
    if (cluster.unit == Order::no_unit) cluster.unit = order_.new_unit();
    if (releases) order_.release(cluster.ledger);
    mbarriers_.announce_inits(cluster.unit);
    ++self.arrivals, cluster.is_in_use = true;
    count_one(cluster);
  }

  Status wait() {
    Cluster& cluster = own_cluster();
    if (threads_[order_].waits++ == cluster.phase) {
      cluster.waiters.emplace_back(order_.slot(), order_.thread());
      return Status::blocked;
    }
    order_.acquire(order_.slot(), order_.thread(), cluster.completed);
    return Status::done;
  }

  void end_thread() {
    Cluster& cluster = own_cluster();
    const Thread* const self = threads_.find(order_);
    --cluster.live;
    if ((self ? self->arrivals : 0) <= cluster.phase) count_one(cluster);
  }

  bool describe_wait(uint32_t thread, Finding& found) {
    const Cluster& cluster = own_cluster();
    const auto& waiters = cluster.waiters;
    if (std::count(waiters.begin(), waiters.end(), std::pair(order_.slot(), thread)) == 0)
      return false;
    found = run_.described(0, {}, {}, "at the cluster's barrier, which lacks %u threads",
                           cluster.missing);
    return true;
  }

 private:
  struct Thread {
    uint32_t arrivals = 0, waits = 0;
  };

  struct Cluster {
    uint32_t live, missing, phase = 0, unit = Order::no_unit;
    bool is_in_use = false;
    std::vector<std::pair<uint32_t, uint32_t>> waiters;
    Ledger ledger;
    Knowledge completed;
  };

  Cluster& own_cluster() { return clusters_[order_.slot() / run_.setup.cluster_blocks]; }

  void count_one(Cluster& cluster) {
    if (--cluster.missing != 0 || !cluster.is_in_use) return;
    cluster.completed = order_.close(cluster.ledger, cluster.unit);
    for (const auto& [slot, thread] : cluster.waiters) {
      order_.acquire(slot, thread, cluster.completed);
      run_.wake(slot, thread);
    }
    cluster.waiters.clear();
    ++cluster.phase, cluster.missing = cluster.live, cluster.is_in_use = false;
  }

  Run& run_;
  Order& order_;
  Mbarriers& mbarriers_;
  PerThread<Thread> threads_;
  Cluster clusters_[max_slots] = {};
};

}  // namespace tilekit::checker
