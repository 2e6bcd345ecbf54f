// Tells a `volatile` flag from `volatile` data, between the threads of a block.
//
// `volatile` orders nothing, so an unordered read and write are a race, unless the read polls or
// the write is a flag behind a fence. Lanes that all run both the read and the write count on
// lockstep, which no fence gives them.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "run.hpp"

namespace tilekit::checker {

class Volatiles {
 public:
  explicit Volatiles(Run& run) : run_(run), polls_(run.setup) {}

  void begin_block(uint32_t slot) { polls_.begin_block(slot); }

  /// The running thread writes, meets its block or returns. It was polling if it read something
  /// over and over, and stopped once it saw a change. A compiler may copy a loop's first turn, so
  /// all sites that read that address count.
  void end_reads() {
    std::vector<Read>* const reads = polls_.find(run_.order);
    if (!reads || reads->empty()) return;
    if (std::any_of(reads->begin(), reads->end(), [](const Read& it) { return it.saw_change; })) {
      for (const Read& polled : *reads) {
        for (const Read& read : *reads) {
          if (polled.repeats && read.address == polled.address) polling_sites_.insert(read.site);
        }
      }
    }
    reads->clear();
  }

  /// `update` is the latest atomic write to the cell.
  void read(uintptr_t address, const Stamp& stamp, const Stamp& update, bool is_fenced) {
    note_read(address, stamp, update);
    if (is_unordered(update, Access::volatile_write)) suspect(address, stamp, update, is_fenced);
  }

  /// `poll` is the latest atomic read of the cell.
  void write(uintptr_t address, const Stamp& stamp, const Stamp& poll, bool is_fenced) {
    writers_.emplace(stamp.site, stamp.thread);
    if (is_unordered(poll, Access::volatile_read)) suspect(address, stamp, poll, is_fenced);
  }

  /// Only the whole launch shows which reads poll.
  void finish() {
    const Suspect* first = nullptr;
    for (const auto& [key, suspect] : suspects_) {
      const auto [read_site, write_site, is_fenced, same_wave] = key;
      const bool in_lockstep = same_wave && writers_.count({write_site, suspect.reader}) != 0;
      if (polling_sites_.count(read_site) != 0 || (is_fenced && !in_lockstep)) continue;
      if (!first || suspect.number < first->number) first = &suspect;
    }
    if (first) run_.stop(first->race);
  }

 private:
  static constexpr size_t remembered_reads = 64;

  struct Read {
    uintptr_t address;
    uint32_t site, time;
    /// The write that its latest read saw, and whether the read before that saw another.
    Stamp seen;
    bool saw_change, repeats;
  };

  struct Suspect {
    size_t number;
    uint32_t reader;
    Finding race;
  };

  bool is_unordered(const Stamp& past, Access access) {
    return past && past.access() == access && run_.order.is_of_this_block(past) &&
           !run_.order.follows(past);
  }

  void note_read(uintptr_t address, const Stamp& stamp, const Stamp& update) {
    std::vector<Read>& reads = polls_[run_.order];
    if (!reads.empty() && reads.back().time < run_.order.barrier_time()) end_reads();
    Read* own = nullptr;
    bool saw_change = false;
    for (Read& read : reads) {
      if (read.address != address) continue;
      saw_change |= !(read.seen == update), read.seen = update;
      if (read.site == stamp.site) own = &read;
    }
    if (own) {
      own->saw_change = saw_change, own->repeats = true;
      return;
    }
    // The first stay, so that a loop over many flags is seen when it comes round. The change
    // may be among those that are forgotten.
    if (reads.size() == remembered_reads) reads.pop_back(), saw_change = true;
    reads.push_back({address, stamp.site, stamp.time, update, saw_change, false});
  }

  void suspect(uintptr_t address, const Stamp& now, const Stamp& past, bool is_fenced) {
    const bool reads = now.access() == Access::volatile_read;
    const Stamp &read = reads ? now : past, &write = reads ? past : now;
    const bool same_wave = run_.order.distance(past, now) == Distance::same_wave;
    const Key key{read.site, write.site, is_fenced, same_wave};
    if (suspects_.count(key) != 0 || run_.may_race(now, past)) return;
    const Finding race{Fault::race, address, run_.party(now), run_.party(past)};
    suspects_.emplace(key, Suspect{suspects_.size(), read.thread, race});
  }

  using Key = std::tuple<uint32_t, uint32_t, bool, bool>;

  Run& run_;
  /// Each thread's volatile reads since it last wrote or met its block.
  PerThread<std::vector<Read>> polls_;
  std::set<uint32_t> polling_sites_;
  /// Each site of a volatile write, with each thread that has run it.
  std::set<std::pair<uint32_t, uint32_t>> writers_;
  std::map<Key, Suspect> suspects_;
};

}  // namespace tilekit::checker
