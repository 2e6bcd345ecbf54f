// What all parts of the core share: who is running, from where, and what has been found.
#pragma once

#include <stdio.h>

#include <unordered_map>

#include "order.hpp"
#include "sites.hpp"

namespace tilekit::checker {

/// Thrown once the finding is final.
struct Stopped {};

class Run {
 public:
  explicit Run(const Setup& setup) : setup(setup), order(setup), calls_(setup) {}

  const Setup setup;
  Order order;
  Sites sites;
  /// Whether the finding is final. A read of unwritten memory is not yet: if another thread goes on
  /// to write there, the race is the better report.
  bool stopped = false;
  Finding finding{};
  /// Something legal that is often the cause of a later race or deadlock.
  Finding hint{};
  /// For each resident block and wave, the lanes that were blocked and may go on.
  uint64_t woken[max_slots][32] = {};

  void wake(uint32_t slot, uint32_t thread) {
    woken[slot][order.wave_of(thread)] |= 1ull << thread % setup.wave_size;
  }

  uint32_t site(uint32_t slot, uint32_t thread, uintptr_t pc) {
    return sites.number(calls_.at(slot, thread).caller, pc);
  }

  /// An access by the running thread, now.
  Stamp stamp(Access access, uintptr_t pc) {
    const uint32_t slot = order.slot(), thread = order.thread();
    return {order.now(), site(slot, thread, pc), uint16_t(thread), uint8_t(slot), uint8_t(access)};
  }

  /// The same, as part of a flight.
  Stamp stamp(Access access, uintptr_t pc, uint32_t flight) {
    Stamp made = stamp(access, pc);
    made.time = flight;
    return made;
  }

  void call(uintptr_t return_address, uintptr_t stack_pointer) {
    Calls& calls = calls_[order];
    calls.caller = sites.number(calls.caller, return_address);
    calls.stack_pointers.push_back(stack_pointer);
  }

  /// Gives the address below which the thread's stack is now dead.
  uintptr_t leave() {
    Calls& calls = calls_[order];
    calls.caller = sites[calls.caller].caller;
    if (!calls.stack_pointers.empty()) calls.stack_pointers.pop_back();
    return calls.stack_pointers.empty() ? 0 : calls.stack_pointers.back();
  }

  const SiteFacts& facts(uint32_t site) {
    const auto [entry, is_new] = facts_.try_emplace(site);
    if (is_new) {
      std::vector<uintptr_t> calls;
      for (; site != 0; site = sites[site].caller) calls.push_back(sites[site].pc);
      entry->second = setup.ask(setup.context, calls.data(), calls.size());
    }
    return entry->second;
  }

  bool is_waived(const Stamp& stamp) { return setup.has_waivers && may_race(stamp, stamp); }

  /// Whether the author has said of either access that its races are meant.
  bool may_race(const Stamp& one, const Stamp& other) {
    return !one.is_async() && !other.is_async() &&
           (facts(one.site).may_race || facts(other.site).may_race);
  }

  Party party(const Stamp& stamp) const {
    if (!stamp) return {};
    return {order.block_of(stamp), stamp.thread, stamp.site, stamp.access()};
  }

  template <class... Values>
  Finding described(uintptr_t address, const Stamp& here, const Stamp& there, const char* format,
                    Values... values) const {
    Finding found{Fault::described, address, party(here), party(there)};
    // A format with no values would draw a warning.
    snprintf(found.text, sizeof(found.text), format, values..., 0);
    return found;
  }

  /// A value that nothing wrote is the likely cause of any later fault but a race.
  [[noreturn]] void stop(const Finding& found) {
    if (finding.fault == Fault::none || found.fault == Fault::race) finding = found;
    stopped = true;
    throw Stopped{};
  }

  template <class... Values>
  [[noreturn]] void refuse(uintptr_t address, const Stamp& here, const Stamp& there,
                           const char* format, Values... values) {
    stop(described(address, here, there, format, values...));
  }

 private:
  /// A thread that returns leaves these as it found them.
  struct Calls {
    /// The site that called the function that the thread is in.
    uint32_t caller = 0;
    std::vector<uintptr_t> stack_pointers;
  };

  PerThread<Calls> calls_;
  std::unordered_map<uint32_t, SiteFacts> facts_;
};

}  // namespace tilekit::checker
