// The rules for one access. This is C++ so that it is optimised whatever cargo's profile.

#include <map>
#include <new>
#include <set>

#include "regions.hpp"
#include "shadow.hpp"
#include "sites.hpp"

namespace tilekit::checker {

/// Leaves the clock room for the ticks between two accesses.
constexpr uint32_t end_of_time = 0xff000000;
/// Accesses for which a kernel may run on with a value that nothing wrote.
constexpr uint32_t accesses_on_credit = 1 << 24;

class Core : public detail::cpu::Checker {
 public:
  explicit Core(const Setup& setup)
      : Checker{on_access, on_fence, on_call, on_leave},
        order(setup.threads, setup.wave_size),
        setup_(setup),
        callers_(setup.threads) {}

  Order order;
  Sites sites;
  Shadow global;
  /// Whether the finding is final. A read of unwritten memory is not yet: if another thread goes on
  /// to write there, the race is the better report.
  bool stopped = false;
  Finding finding{};

  uint32_t site(uint32_t thread, uintptr_t pc) { return sites.number(callers_[thread], pc); }

  void block_met() {
    order.block_met();
    stopped |= finding.fault == Fault::unwritten && unwritten_is_shared_;
  }

  void finish() {
    for (const auto& [site, race] : read_races_) {
      if (seeds_.count(site) == 0 && !stopped) stop(race);
    }
    stopped = finding.fault != Fault::none;
  }

 private:
  static bool on_access(Checker* self, uintptr_t address, size_t bytes, Access access,
                        uintptr_t pc) {
    Core& core = *static_cast<Core*>(self);
    try {
      return core.check(address, bytes, access, pc);
    } catch (const std::bad_alloc&) {
      return core.stop({Fault::exhausted});
    }
  }

  static void on_fence(Checker* self, bool device_wide) {
    static_cast<Core*>(self)->order.fence(device_wide);
  }

  static void on_call(Checker* self, uintptr_t return_address) {
    Core& core = *static_cast<Core*>(self);
    core.callers_[core.order.thread()] = core.site(core.order.thread(), return_address);
  }

  static void on_leave(Checker* self) {
    Core& core = *static_cast<Core*>(self);
    uint32_t& caller = core.callers_[core.order.thread()];
    caller = core.sites[caller].caller;
  }

  static bool writes(Access access) {
    return access != Access::read && access != Access::atomic_read && access != Access::compare;
  }

  static bool uses_old_value(Access access) {
    return !writes(access) || access == Access::atomic_update;
  }

  bool check(uintptr_t address, size_t bytes, Access access, uintptr_t pc) {
    while (bytes != 0) {
      const auto [region, left] = locate(setup_, address);
      if (region && region->space == Space::built_in && left >= bytes) return true;
      const Stamp stamp{order.now(), site(order.thread(), pc), uint16_t(order.thread()),
                        uint8_t(access)};
      if (!region) return stop({Fault::outside, address, party(stamp)});
      if (region->space == Space::input && writes(access)) {
        return stop({Fault::read_only, address, party(stamp)});
      }
      const size_t part = std::min(bytes, left);
      if (!check_part(region->space, address, part, stamp)) return false;
      address += part, bytes -= part;
    }
    if (order.now() > end_of_time) return stop({Fault::exhausted});
    stopped |= finding.fault == Fault::unwritten && --credit_ == 0;
    return !stopped;
  }

  bool check_part(Space space, uintptr_t address, size_t bytes, const Stamp& stamp) {
    const bool is_shared = space == Space::shared;
    Shadow& shadow = is_shared ? shared_ : global;
    const uint32_t fresh_since = is_shared ? order.block_start() : 0;
    if (uses_old_value(Access(stamp.access)) && finding.fault == Fault::none &&
        (is_shared || began_unwritten(setup_, address, bytes))) {
      const auto is_written = [](uintptr_t, const Cell& cell) { return cell.is_written(); };
      if (space == Space::input || !shadow.for_each(address, bytes, fresh_since, is_written)) {
        find_unwritten(is_shared, address, bytes, stamp);
      }
    }
    // Nothing writes an input, so nothing can race on it.
    return space == Space::input ||
           shadow.for_each(address, bytes, fresh_since, [&](uintptr_t at, Cell& cell) {
             return record(cell, at, stamp, is_shared);
           });
  }

  /// A copy of a struct reads its padding, which is never at the start and seldom 8 bytes long.
  void find_unwritten(bool is_shared, uintptr_t address, size_t bytes, const Stamp& stamp) {
    for (size_t offset = 0, run = 0; offset != bytes; ++offset) {
      const uintptr_t at = address + offset;
      const bool unwritten = is_shared ? !shared_.is_written(at)
                                       : began_unwritten(setup_, at, 1) && !global.is_written(at);
      run = unwritten ? run + 1 : 0;
      if (run == 8 || (run == 1 && offset == 0)) {
        finding = {Fault::unwritten, at + 1 - run, party(stamp)};
        unwritten_is_shared_ = is_shared;
        return;
      }
    }
  }

  bool record(Cell& cell, uintptr_t address, const Stamp& stamp, bool is_shared) {
    const auto race = [&](const Stamp& past) {
      return Finding{Fault::race, address, party(stamp), party(past)};
    };
    if (!order.follows(cell.write)) return stop(race(cell.write));
    const Access access = Access(stamp.access);
    switch (access) {
      case Access::read:
        if (!follows_update(cell)) read_races_.try_emplace(stamp.site, race(cell.update));
        remember_read(cell, stamp);
        return true;

      case Access::write:
        for (const Stamp& past : {cell.reads[0], cell.reads[1], cell.poll}) {
          if (!order.follows(past)) return stop(race(past));
        }
        if (!follows_update(cell)) return stop(race(cell.update));
        cell = {stamp};
        return true;

      case Access::compare:
        for (Stamp& read : cell.reads) {
          if (read && order.distance(read, stamp) == Distance::same_thread) {
            seeds_.insert(read.site);
            read = {};
          }
        }
        [[fallthrough]];
      case Access::atomic_read:
        order.acquire(cell.released);
        cell.poll = stamp;
        return true;

      case Access::atomic_write:
      case Access::exchange:
      case Access::atomic_update:
        for (const Stamp& read : cell.reads) {
          if (!order.follows(read)) read_races_.try_emplace(read.site, race(read));
        }
        if (access == Access::atomic_write) cell.released = 0;
        order.acquire(cell.released);
        if (const Order::Grant grant = order.release(!is_shared)) cell.released = grant;
        cell.update = stamp;
        cell.poll = {};
        return true;
    }
    return true;
  }

  /// An atomic write is also behind anyone who follows a thread that saw it.
  bool follows_update(const Cell& cell) {
    return order.follows(cell.update) || (cell.poll && order.follows(cell.poll));
  }

  void remember_read(Cell& cell, const Stamp& stamp) {
    auto& [first, second] = cell.reads;
    if (!first || order.plainly_follows(first)) {
      first = stamp;
    } else if (!second || order.plainly_follows(second) ||
               order.distance(first, stamp) >= order.distance(first, second)) {
      second = stamp;
    }
  }

  Party party(const Stamp& stamp) const {
    return {order.block_at(stamp.time), stamp.thread, stamp.site, Access(stamp.access)};
  }

  /// A value that nothing wrote is the likely cause of any later fault but a race.
  bool stop(const Finding& found) {
    if (finding.fault == Fault::none || found.fault == Fault::race) finding = found;
    stopped = true;
    return false;
  }

  const Setup setup_;
  Shadow shared_;
  /// For each thread, the site that called the function that it is in.
  std::vector<uint32_t> callers_;
  bool unwritten_is_shared_ = false;
  uint32_t credit_ = accesses_on_credit;
  /// Races of a plain read with an atomic write, by the read's site. They stand unless that site
  /// turns out to seed a compare-and-swap loop, where a stale value does no harm.
  std::map<uint32_t, Finding> read_races_;
  std::set<uint32_t> seeds_;
};

extern "C" {

Core* tilekit_checker_new(const Setup* setup) { return new Core(*setup); }
void tilekit_checker_delete(Core* core) { delete core; }
void tilekit_checker_begin_block(Core* core) { core->order.begin_block(); }
void tilekit_checker_enter(Core* core, uint32_t thread) { core->order.enter(thread); }

void tilekit_checker_lanes_met(Core* core, uint32_t wave, uint64_t lanes) {
  core->order.lanes_met(wave, lanes);
}

bool tilekit_checker_block_met(Core* core) {
  core->block_met();
  return !core->stopped;
}

void tilekit_checker_finish(Core* core) { core->finish(); }
Finding tilekit_checker_finding(const Core* core) { return core->finding; }

uint32_t tilekit_checker_site_of(Core* core, uint32_t thread, uintptr_t pc) {
  return core->site(thread, pc);
}

Site tilekit_checker_site(const Core* core, uint32_t site) { return core->sites[site]; }

void tilekit_checker_written(const Core* core, void (*visit)(void*, Range), void* context) {
  core->global.for_each_written([=](Range range) { visit(context, range); });
}

}  // extern "C"

}  // namespace tilekit::checker
