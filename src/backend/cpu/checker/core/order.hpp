// Which earlier accesses are ordered before the running thread's next one.
//
// All blocks run under one clock, which ticks at each synchronization. Barriers and meetings of a
// whole wave then need one time each. Finer order within a cluster is kept in vector clocks, and
// that of fences and flags in grants. A kernel that uses neither pays for neither.
#pragma once

#include "grants.hpp"
#include "stamp.hpp"

namespace tilekit::checker {

/// What a thread has learnt beyond its barriers and its wave's meetings.
struct Knowledge {
  /// `proxied` has the accesses that a `fence.proxy.async` has followed.
  Clock seen, proxied;
  Grant held = 0;
  Fences fences{};
};

/// What the threads that arrive at a barrier leave there for those that wait.
struct Ledger {
  Times seen, proxied;
  /// Of the latest arrival. The next, if it knows the same, need not add it again.
  Knowledge latest;
  uint32_t barrier_time = 0;
};

/// How far apart two accesses are in the hierarchy of threads.
enum class Distance { same_thread, same_wave, same_block, other_block };

class Order {
 public:
  /// Stands for a unit where the completion of a flight counts as an access of its own thread.
  static constexpr uint32_t no_unit = 0;

  explicit Order(const Setup& setup)
      : wave_shift_(__builtin_ctz(setup.wave_size)),
        threads_(setup.threads),
        cluster_(setup.cluster_blocks) {}

  uint32_t now() const { return now_; }
  uint32_t tick() { return ++now_; }
  uint32_t slot() const { return slot_; }
  uint32_t thread() const { return thread_; }
  uint32_t rank() const { return slot_ % cluster_; }
  uint32_t block_start(uint32_t slot) const { return blocks_[slot].start; }
  uint32_t barrier_time() const { return block_->barrier_time; }
  uint32_t wave_of(uint32_t thread) const { return thread >> wave_shift_; }

  void enter(uint32_t thread) { thread_ = thread; }
  void enter_block(uint32_t slot) { block_ = &blocks_[slot_ = slot]; }

  /// The blocks of a cluster all begin before any of them runs.
  void begin_block(uint32_t slot, uint64_t number) {
    Block& block = blocks_[slot];
    block.history.push_back({block.start = block.barrier_time = ++now_, number});
    block.threads.clear();
    if (slot % cluster_ == 0) block.units = 0;
  }

  uint64_t block_of(const Stamp& stamp) const { return (after(stamp) - 1)->number; }

  void block_met() {
    block_->barrier_time = ++now_;
    if (!block_->threads.empty()) pool(0, threads_, ~0ull, nullptr);
  }

  void lanes_met(uint32_t wave, uint64_t lanes) {
    const uint32_t first = wave << wave_shift_, end = wave_end(wave);
    ++now_;
    if (lanes == ~0ull) {
      block_->wave_times[wave] = now_;
      if (!block_->threads.empty()) pool(first, end, lanes, nullptr);
      return;
    }
    Times meeting;
    for (uint32_t thread = end; thread-- != first;) {
      if (lanes >> (thread - first) & 1) raise(meeting, agent_of(slot_, thread), 1, now_);
    }
    pool(first, end, lanes, frozen(std::move(meeting)));
  }

  void fence(bool device_wide) {
    Fences& fences = knowledge(thread_).fences;
    fences.block = ++now_;
    if (device_wide) fences.device = now_;
  }

  /// What an atomic write hands to its readers: all that came before the thread's latest fence.
  Grant release() {
    const Knowledge& self = known();
    return self.fences.block == 0 ? 0 : grants_.release(now_, horizon(), self.fences, self.held);
  }

  /// Needs no fence of the reader's, as CUDA's own samples use none.
  void acquire(Grant grant) {
    if (grant == 0) return;
    Knowledge& self = knowledge(thread_);
    Grant& last = block_->threads[thread_].last_acquired;
    if (grant != last) self.held = grants_.join(now_, self.held, last = grant);
  }

  /// Leaves in the ledger all that the running thread has done and learnt.
  void release(Ledger& ledger) {
    const Knowledge& self = known();
    if (self.seen != ledger.latest.seen) raise(ledger.seen, self.seen);
    if (self.proxied != ledger.latest.proxied) raise(ledger.proxied, self.proxied);
    add_own_block(ledger.seen, ledger.barrier_time != block_->barrier_time);
    ledger.barrier_time = block_->barrier_time;
    ledger.latest.seen = self.seen, ledger.latest.proxied = self.proxied;
    join_grants(ledger.latest, self);
  }

  /// Whether the ledger holds what a thread of the cluster did, or may through a grant.
  bool may_hold(const Ledger& ledger, const Stamp& past) const {
    const uint32_t agent = agent_of(past.slot, past.thread);
    return ledger.latest.held != 0 ||
           (agent < ledger.seen.size() && past.time < ledger.seen[agent]);
  }

  /// What the ledger holds, and that the flights of `unit` that have landed are over.
  Knowledge close(Ledger& ledger, uint32_t unit) {
    raise(ledger.seen, unit, 1, ++now_);
    return {frozen(ledger.seen), frozen(ledger.proxied), ledger.latest.held, ledger.latest.fences};
  }

  void acquire(uint32_t slot, uint32_t thread, const Knowledge& more) {
    join(knowledge(blocks_[slot], thread), more);
  }

  void fence_proxy() {
    Knowledge& self = knowledge(thread_);
    Times times;
    raise(times, self.proxied), raise(times, self.seen), add_own_block(times, true);
    self.proxied = frozen(std::move(times));
  }

  /// An agent of the running cluster that is no thread.
  uint32_t new_unit() { return cluster_ * threads_ + blocks_[slot_ - rank()].units++; }

  /// Whether the running thread knows what a unit did at that time.
  bool has_seen(uint32_t unit, uint32_t time) const { return time < time_of(known().seen, unit); }

  /// Begins asynchronous work. Its accesses follow the running thread's, and nothing follows them
  /// until it has landed and that is known of `unit`.
  uint32_t take_off(uint32_t unit) {
    flights_.push_back({now_, never, unit});
    return flights_.size() - 1;
  }

  void land(uint32_t flight) { flights_[flight].landed = now_; }

  /// Whether program order, a barrier or a meeting of the whole wave puts `past` before now.
  bool plainly_follows(const Stamp& past) const {
    if (!past.is_async()) return plainly_follows(past, past.time);
    const Flight& flight = flights_[past.time];
    return flight.unit == no_unit && flight.landed != never && plainly_follows(past, flight.landed);
  }

  bool follows(const Stamp& past) { return !past || plainly_follows(past) || has_learnt(past); }

  /// Whether a proxy fence lies between `past`, which is of this cluster, and now.
  bool is_proxied(const Stamp& past) const {
    const auto [time, agent] = event_of(past);
    return time < time_of(known().proxied, agent);
  }

  bool is_of_this_block(const Stamp& stamp) const {
    return stamp.slot == slot_ && issue_time(stamp) >= block_->start;
  }

  Distance distance(const Stamp& earlier, const Stamp& later) const {
    if (!is_of_this_block(earlier) || !is_of_this_block(later)) return Distance::other_block;
    if (earlier.thread == later.thread) return Distance::same_thread;
    const bool same_wave = wave_of(earlier.thread) == wave_of(later.thread);
    return same_wave ? Distance::same_wave : Distance::same_block;
  }

 private:
  static constexpr uint32_t never = ~0u;

  struct Thread {
    Knowledge knowledge;
    Grant last_acquired = 0;
  };

  struct Tenant {
    uint32_t start;
    uint64_t number;
  };

  struct Block {
    uint32_t start = 0, barrier_time = 0, wave_times[32] = {};
    /// Of the cluster, in its first block.
    uint32_t units = 0;
    /// Empty while no thread has any knowledge.
    std::vector<Thread> threads;
    std::vector<Tenant> history;
  };

  struct Flight {
    uint32_t issued, landed, unit;
  };

  /// When an access was over, and by whose clock.
  struct Event {
    uint32_t time, agent;
  };

  uint32_t agent_of(uint32_t slot, uint32_t thread) const {
    return slot % cluster_ * threads_ + thread;
  }

  uint32_t wave_end(uint32_t wave) const { return std::min((wave + 1) << wave_shift_, threads_); }

  uint32_t issue_time(const Stamp& stamp) const {
    return stamp.is_async() ? flights_[stamp.time].issued : stamp.time;
  }

  Event event_of(const Stamp& stamp) const {
    const uint32_t own = agent_of(stamp.slot, stamp.thread);
    if (!stamp.is_async()) return {stamp.time, own};
    const Flight& flight = flights_[stamp.time];
    return {flight.landed, flight.unit == no_unit ? own : flight.unit};
  }

  /// The next block in the slot of this access, or the end.
  const Tenant* after(const Stamp& stamp) const {
    const std::vector<Tenant>& history = blocks_[stamp.slot].history;
    const uint32_t time = issue_time(stamp);
    return std::partition_point(history.data(), history.data() + history.size(),
                                [=](const Tenant& tenant) { return tenant.start <= time; });
  }

  const Knowledge& known() const {
    static const Knowledge nothing;
    return block_->threads.empty() ? nothing : block_->threads[thread_].knowledge;
  }

  Knowledge& knowledge(uint32_t thread) { return knowledge(*block_, thread); }

  Knowledge& knowledge(Block& block, uint32_t thread) {
    block.threads.resize(threads_);
    return block.threads[thread].knowledge;
  }

  Horizon horizon() const {
    return {slot_, thread_, block_->barrier_time, block_->wave_times[wave_of(thread_)],
            known().seen};
  }

  bool plainly_follows(const Stamp& past, uint32_t time) const {
    const Block& block = *block_;
    return past.slot == slot_ && time >= block.start &&
           (past.thread == thread_ || time < block.barrier_time ||
            (wave_of(past.thread) == wave_of(thread_) &&
             time < block.wave_times[wave_of(thread_)]));
  }

  bool has_learnt(const Stamp& past) {
    const Knowledge& self = known();
    const Event event = event_of(past);
    const auto is_kin = [&](uint32_t slot) { return slot / cluster_ == past.slot / cluster_; };
    const bool is_resident = issue_time(past) >= blocks_[past.slot].start;
    if (is_resident && is_kin(slot_) && event.time < time_of(self.seen, event.agent)) return true;
    if (self.held == 0 || event.time == never) return false;
    const auto holds = [&](const Horizon& at) {
      const bool by_block =
          event.time < at.barrier_time || past.thread == at.thread ||
          (wave_of(past.thread) == wave_of(at.thread) && event.time < at.wave_time);
      const bool is_thread = event.agent < cluster_ * threads_;
      return (is_thread && past.slot == at.slot && by_block) ||
             event.time < time_of(at.seen, event.agent);
    };
    return grants_.orders(
        self.held, event.time, is_resident ? never : after(past)->start, is_of_this_block(past),
        [&](const Horizon& at) { return is_kin(at.slot); }, holds);
  }

  void add_own_block(Times& times, bool with_barrier) {
    const uint32_t wave = wave_of(thread_), first = wave << wave_shift_;
    if (with_barrier) raise(times, agent_of(slot_, 0), threads_, block_->barrier_time);
    raise(times, agent_of(slot_, first), wave_end(wave) - first, block_->wave_times[wave]);
    raise(times, agent_of(slot_, thread_), 1, ++now_);
  }

  void join_grants(Knowledge& to, const Knowledge& more) {
    to.held = grants_.join(now_, to.held, more.held);
    to.fences.block = std::max(to.fences.block, more.fences.block);
    to.fences.device = std::max(to.fences.device, more.fences.device);
  }

  void join(Knowledge& to, const Knowledge& more) {
    seen_.join(to.seen, more.seen), proxied_.join(to.proxied, more.proxied);
    join_grants(to, more);
  }

  /// Threads that have met share their knowledge, and that of `meeting`.
  void pool(uint32_t first, uint32_t end, uint64_t lanes, Clock meeting) {
    const auto takes_part = [&](uint32_t thread) { return lanes >> (thread - first) % 64 & 1; };
    Knowledge all{std::move(meeting)};
    const Knowledge* previous = nullptr;
    for (uint32_t thread = first; thread != end; ++thread) {
      if (!takes_part(thread)) continue;
      const Knowledge& one = knowledge(thread);
      if (!previous || one.seen != previous->seen) seen_.join(all.seen, one.seen);
      if (!previous || one.proxied != previous->proxied) proxied_.join(all.proxied, one.proxied);
      const bool is_new = !previous || one.held != previous->held;
      join_grants(all, {nullptr, nullptr, is_new ? one.held : 0, one.fences});
      previous = &one;
    }
    for (uint32_t thread = first; thread != end; ++thread) {
      if (takes_part(thread)) knowledge(thread) = all;
    }
  }

  const uint32_t wave_shift_, threads_, cluster_;
  uint32_t now_ = 0, slot_ = 0, thread_ = 0;
  Block blocks_[max_slots];
  Block* block_ = blocks_;
  std::vector<Flight> flights_{Flight{}};
  Grants grants_;
  Joiner seen_, proxied_;
};

/// A `State` for each thread of each resident block, which is made when it is first needed.
template <class State> class PerThread {
 public:
  explicit PerThread(const Setup& setup) : threads_(setup.threads) {}

  void begin_block(uint32_t slot) { blocks_[slot].clear(); }

  State& at(uint32_t slot, uint32_t thread) {
    if (blocks_[slot].empty()) blocks_[slot].resize(threads_);
    return blocks_[slot][thread];
  }

  State& operator[](const Order& order) { return at(order.slot(), order.thread()); }

  State* find(const Order& order) {
    std::vector<State>& block = blocks_[order.slot()];
    return block.empty() ? nullptr : &block[order.thread()];
  }

 private:
  uint32_t threads_;
  std::vector<State> blocks_[max_slots];
};

}  // namespace tilekit::checker
