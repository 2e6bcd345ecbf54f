// mbarriers, and the copies that complete on them.
//
// A copy lands only when a thread waits for its barrier and nothing else in the block can run.
#pragma once

#include "memory.hpp"
#include "shared_memory.hpp"

namespace tilekit::checker {

class Mbarriers {
 public:
  Mbarriers(Run& run, Memory& memory, SharedMemory& shared)
      : run_(run), order_(run.order), memory_(memory), shared_(shared) {}

  void begin_block(uint32_t slot) { blocks_[slot] = {}; }

  void init(uint32_t address, uint32_t arrivals, uintptr_t pc) {
    const Stamp stamp = run_.stamp(Access::mbarrier_init, pc);
    const SharedPlace place = shared_.own_place_of(address, stamp);
    if (address % 8 != 0 || arrivals == 0 || arrivals > max_count) {
      run_.refuse(place.address, stamp, {},
                  "made an mbarrier of %u arrivals at {element} {here}; it takes 1 to 2²⁰ - 1, at "
                  "a multiple of 8 bytes",
                  arrivals);
    }
    memory_.check(place.address, 8, stamp, place.slot);
    blocks_[place.slot].barriers[place.address] = {place, stamp, order_.new_unit(), arrivals,
                                                   arrivals};
  }

  /// `fence.mbarrier_init`: a relaxed arrival at the cluster's barrier then releases the inits.
  void fence_inits() {
    for (auto& [address, barrier] : blocks_[order_.slot()].barriers) {
      if (barrier.fenced_by < 0 && order_.follows(barrier.init))
        barrier.fenced_by = order_.thread();
    }
  }

  /// The running thread arrives at the cluster's barrier, whose agent is `unit`.
  void announce_inits(uint32_t unit) {
    for (auto& [address, barrier] : blocks_[order_.slot()].barriers) {
      if (barrier.fenced_by != int(order_.thread()) || barrier.announced != 0) continue;
      barrier.announced = order_.now(), barrier.announced_to = unit;
    }
  }

  void arrive(uint32_t address, uint32_t bytes, uintptr_t pc) {
    const Stamp stamp = run_.stamp(Access::atomic_update, pc);
    Barrier& barrier = find(shared_.place_of(address, stamp), stamp);
    if (barrier.pending == 0) {
      run_.refuse(barrier.place.address, stamp, barrier.last_arrival,
                  "arrived at the mbarrier at {element} {here}, before the end of a phase that "
                  "had its last arrival of %u {there}",
                  barrier.arrivals);
    }
    if (barrier.place.slot != order_.slot()) {
      if (bytes != 0) {
        run_.refuse(barrier.place.address, stamp, {},
                    "told the mbarrier at {element} of another block to expect bytes {here}; only "
                    "its own block can");
      }
      blocks_[barrier.place.slot].visits[{order_.slot(), stamp.thread}] = {barrier.place, stamp};
    }
    --barrier.pending, barrier.expected += bytes, barrier.last_arrival = stamp;
    if (bytes != 0) barrier.last_expectation = stamp;
    order_.release(barrier.ledger);
    check_bytes(barrier), check_phase(barrier);
    if (is_full(barrier) && barrier.copies.empty()) complete(barrier);
  }

  Status wait(uint32_t address, uint32_t parity, uintptr_t pc) {
    const Stamp stamp = run_.stamp(Access::atomic_read, pc);
    Barrier& barrier = find(shared_.own_place_of(address, stamp), stamp);
    if (barrier.phase % 2 == parity % 2) {
      barrier.waiters.push_back(stamp);
      return Status::blocked;
    }
    if (is_full(barrier)) refuse_phase(barrier, stamp);
    if (!barrier.passed.insert_or_assign(stamp.thread, stamp).second &&
        run_.hint.fault == Fault::none) {
      run_.hint = run_.described(barrier.place.address, stamp, {},
                                 "before that, it waited again for a phase of the mbarrier at "
                                 "{element} that it had seen end, {here}, so that may be the wrong "
                                 "phase, with the parity %u",
                                 parity % 2);
    }
    order_.acquire(order_.slot(), order_.thread(), barrier.completed);
    return Status::done;
  }

  /// Starts a write of `data` whose bytes count on a barrier of the same block.
  void start_copy(SharedPlace to, uint32_t barrier_address, std::vector<char> data, Access access,
                  uintptr_t pc) {
    Stamp stamp = run_.stamp(Access::write, pc);
    Barrier& barrier = find(shared_.place_of(barrier_address, stamp), stamp);
    if (barrier.place.slot != to.slot) {
      run_.refuse(to.address, stamp, {},
                  "copied to {element} {here}, with an mbarrier of another block than that memory");
    }
    if (access == Access::tma_write && barrier.phase != 0 &&
        !order_.has_seen(barrier.unit, barrier.ended_at)) {
      run_.hint = run_.described(barrier.place.address, stamp, barrier.ended_by,
                                 "the byte count may be wrong: the mbarrier at {element} was told "
                                 "to expect %llu bytes {there}, and that phase ended without the "
                                 "copy {here}",
                                 barrier.ended_with);
    }
    stamp = run_.stamp(access, pc, order_.take_off(barrier.unit));
    const size_t bytes = data.size();
    blocks_[to.slot].visits[{max_slots, barrier.unit}] = {to, stamp};
    barrier.issued += bytes;
    barrier.copies.push_back({to, stamp, std::move(data)});
    order_.release(barrier.ledger);
    check_phase(barrier);
    memory_.check(to.address, bytes, stamp, to.slot);
    check_bytes(barrier);
  }

  /// Lands the oldest copies that a thread of the running block waits for.
  void land_one() {
    Barrier* oldest = nullptr;
    for (auto& [address, barrier] : blocks_[order_.slot()].barriers) {
      if (barrier.waiters.empty() || barrier.copies.empty() || !is_full(barrier)) continue;
      if (!oldest || barrier.copies[0].stamp.time < oldest->copies[0].stamp.time) oldest = &barrier;
    }
    if (oldest) complete(*oldest);
  }

  /// The block's threads have all returned, and pooled what they know.
  void end_block() {
    for (const auto& [visitor, visit] : blocks_[order_.slot()].visits) {
      if (order_.follows(visit.stamp)) continue;
      run_.refuse(visit.place.address, visit.stamp, {},
                  "let block %llu exit while its shared memory was in use: it never waited for %s "
                  "{element} {here}",
                  number_of(visit.place.slot),
                  !visit.stamp.is_async()                    ? "the arrival at the mbarrier at"
                  : visit.stamp.access() == Access::st_async ? "the st.async to"
                                                             : "the TMA load into");
    }
  }

  /// What a thread of the running block waits for, if it is an mbarrier.
  bool describe_wait(uint32_t thread, Finding& found) const {
    for (const auto& [address, barrier] : blocks_[order_.slot()].barriers) {
      const auto is_it = [=](const Stamp& wait) { return wait.thread == thread; };
      if (std::none_of(barrier.waiters.begin(), barrier.waiters.end(), is_it)) continue;
      found =
          barrier.pending == 0
              ? run_.described(address, {}, barrier.last_expectation,
                               "for phase %u of the mbarrier at {element}, whose byte count is "
                               "wrong: copies bring %llu of the %llu bytes expected {there}",
                               barrier.phase, barrier.issued, barrier.expected)
              : run_.described(address, {}, barrier.init,
                               "for phase %u of the mbarrier at {element}, which has had %u "
                               "of the %u arrivals that it was given {there}",
                               barrier.phase, barrier.arrivals - barrier.pending, barrier.arrivals);
      return true;
    }
    return false;
  }

 private:
  static constexpr uint32_t max_count = (1 << 20) - 1;

  struct Copy {
    SharedPlace to;
    Stamp stamp;
    std::vector<char> data;
  };

  struct Barrier {
    SharedPlace place;
    Stamp init;
    uint32_t unit, arrivals, pending, phase = 0;
    /// The bytes of this phase.
    unsigned long long expected = 0, issued = 0;
    Stamp last_arrival{}, last_expectation{};
    /// Of the phase before this one: when it ended, its bytes, and who expected them.
    uint32_t ended_at = 0;
    unsigned long long ended_with = 0;
    Stamp ended_by{};
    int fenced_by = -1;
    uint32_t announced = 0, announced_to = 0;
    std::vector<Copy> copies;
    std::vector<Stamp> waiters;
    /// By thread, its latest wait for the phase before this one.
    std::map<uint32_t, Stamp> passed;
    Ledger ledger;
    Knowledge completed;
  };

  struct Visit {
    SharedPlace place;
    Stamp stamp;
  };

  struct Block {
    std::map<uintptr_t, Barrier> barriers;
    /// The latest use of the block's memory by each thread of another block, and each barrier's
    /// copies.
    std::map<std::pair<uint32_t, uint32_t>, Visit> visits;
  };

  unsigned long long number_of(uint32_t slot) const {
    return order_.block_of({order_.now(), 0, 0, uint8_t(slot)});
  }

  Barrier& find(SharedPlace place, const Stamp& stamp) {
    if (shared_.has_ended(place.slot)) {
      run_.refuse(place.address, stamp, {},
                  "let block %llu exit while its shared memory was in use: the mbarrier at "
                  "{element} was used afterwards {here}",
                  number_of(place.slot));
    }
    auto& barriers = blocks_[place.slot].barriers;
    const auto found = barriers.find(place.address);
    if (found == barriers.end()) {
      run_.refuse(place.address, stamp, {},
                  "used {element} as an mbarrier {here}, before block %llu had initialised it",
                  number_of(place.slot));
    }
    Barrier& barrier = found->second;
    if (const Stamp write = memory_.last_write(place.slot, place.address);
        !(write == barrier.init)) {
      run_.refuse(place.address, stamp, write,
                  "used the mbarrier at {element} {here}, after it was overwritten {there}");
    }
    const bool was_announced =
        barrier.announced != 0 && order_.has_seen(barrier.announced_to, barrier.announced);
    if (!was_announced && !order_.follows(barrier.init)) {
      run_.refuse(place.address, stamp, barrier.init,
                  "used the mbarrier at {element} {here}, with no barrier since it was initialised "
                  "{there}");
    }
    return barrier;
  }

  static bool is_full(const Barrier& barrier) {
    return barrier.pending == 0 && barrier.issued == barrier.expected;
  }

  /// On a card the phase could end before the last of the bytes.
  void check_bytes(const Barrier& barrier) {
    if (barrier.pending != 0 || barrier.issued <= barrier.expected) return;
    // Any read of unwritten memory so far is its effect.
    run_.finding = {};
    run_.refuse(barrier.place.address, barrier.copies.back().stamp,
                barrier.expected != 0 ? barrier.last_expectation : barrier.last_arrival,
                "has a wrong byte count: the mbarrier at {element} was told to expect %llu bytes "
                "{there}, and copies bring it %llu, the last {here}",
                barrier.expected, barrier.issued);
  }

  /// A wait names only a parity, so it must be over before the next phase can end. One thread may
  /// answer for its warpgroup, which wgmma keeps together.
  void check_phase(const Barrier& barrier) {
    if (!is_full(barrier)) return;
    uint32_t ordered_groups = 0;
    for (const auto& [thread, wait] : barrier.passed) {
      ordered_groups |= uint32_t(order_.may_hold(barrier.ledger, wait)) << thread / 128;
    }
    for (const auto& [thread, wait] : barrier.passed) {
      if (!(ordered_groups >> thread / 128 & 1)) refuse_phase(barrier, wait);
    }
  }

  [[noreturn]] void refuse_phase(const Barrier& barrier, const Stamp& wait) {
    run_.refuse(barrier.place.address, wait, barrier.last_arrival,
                "may wait for the wrong phase of the mbarrier at {element}: it waited with the "
                "parity %u {here}, and nothing keeps phase %u, whose last arrival was {there}, "
                "from ending first",
                (barrier.phase + 1) % 2, barrier.phase);
  }

  void complete(Barrier& barrier) {
    for (const Copy& copy : barrier.copies) {
      memcpy(shared_.bytes(copy.to), copy.data.data(), copy.data.size());
      order_.land(copy.stamp.time);
    }
    barrier.ended_at = order_.now(), barrier.ended_with = barrier.expected;
    barrier.ended_by = barrier.expected != 0 ? barrier.last_expectation : barrier.last_arrival;
    barrier.completed = order_.close(barrier.ledger, barrier.unit);
    barrier.passed.clear();
    for (const Stamp& wait : barrier.waiters) {
      order_.acquire(wait.slot, wait.thread, barrier.completed);
      run_.wake(wait.slot, wait.thread);
      barrier.passed[wait.thread] = wait;
    }
    barrier.copies.clear(), barrier.waiters.clear();
    ++barrier.phase, barrier.pending = barrier.arrivals, barrier.expected = barrier.issued = 0;
  }

  Run& run_;
  Order& order_;
  Memory& memory_;
  SharedMemory& shared_;
  Block blocks_[max_slots];
};

}  // namespace tilekit::checker
