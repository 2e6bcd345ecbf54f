// The rules for one access: its bounds, what has written it, and what it races with.
#pragma once

#include "regions.hpp"
#include "shadow.hpp"
#include "traffic.hpp"
#include "volatiles.hpp"

namespace tilekit::checker {

class Memory {
 public:
  explicit Memory(Run& run)
      : global(true, run.setup.memory_limit),
        traffic(run),
        run_(run),
        order_(run.order),
        volatiles_(run) {}

  Shadow global;
  TrafficCount traffic;

  void begin_block(uint32_t slot) { volatiles_.begin_block(slot); }

  void end_thread() { volatiles_.end_reads(); }

  void block_met() {
    traffic.close(0, run_.setup.threads);
    run_.stopped |= run_.finding.fault == Fault::unwritten && unwritten_is_shared_;
  }

  void finish() {
    for (const auto& [site, race] : read_races_) {
      if (seeds_.count(site) == 0) run_.stop(race);
    }
    volatiles_.finish();
  }

  /// An access by the running thread.
  void check(uintptr_t address, size_t bytes, Access access, uintptr_t pc) {
    const Stretch first = locate(run_.setup, address);
    if (first.region && first.region->space == Space::built_in && first.bytes >= bytes) return;
    const Stamp stamp = run_.stamp(access, pc);
    check(first, address, bytes, stamp, order_.slot());
    if (run_.setup.counts_traffic && bytes != 0)
      traffic.note(address, bytes, stamp, first.region->space == Space::shared);
  }

  /// An access that it has started. Shared memory is that of the block in `slot`.
  void check(uintptr_t address, size_t bytes, const Stamp& stamp, uint32_t slot) {
    check(locate(run_.setup, address), address, bytes, stamp, slot);
  }

  /// A read of shared memory that drops some bytes. Only those for `check_is_written` need a value.
  void check_partly_used(uintptr_t address, size_t bytes, const Stamp& stamp, uint32_t slot) {
    check(locate(run_.setup, address), address, bytes, stamp, slot, false);
  }

  void check_is_written(uintptr_t address, size_t bytes, const Stamp& stamp, uint32_t slot) {
    if (run_.finding.fault != Fault::none) return;
    find_unwritten(shared(slot), order_.block_start(slot), address, bytes, stamp);
  }

  /// The warps of the running thread's warpgroup must each have seen what this reads.
  void check_for_warpgroup(uintptr_t address, size_t bytes, Stamp stamp) {
    const uint32_t self = order_.thread(), slot = order_.slot();
    const auto verify = [&](uintptr_t at, Page& page, size_t index) {
      const Stamp& write = page.cells[index].write;
      if (write == verified_ && stamp.time == verified_for_) return true;
      for (stamp.thread = self / 128 * 128; stamp.thread / 128 == self / 128; stamp.thread += 32) {
        order_.enter(stamp.thread);
        check_write_is_visible(write, at, stamp, true);
      }
      order_.enter(stamp.thread = self);
      verified_ = write, verified_for_ = stamp.time;
      return true;
    };
    check(address, bytes, stamp, slot);
    shared(slot).for_each(address, bytes, order_.block_start(slot), verify);
  }

  /// The latest plain write to an address in the shared memory of a block.
  Stamp last_write(uint32_t slot, uintptr_t address) {
    const Cell* const cell = shared(slot).find(address, order_.block_start(slot));
    return cell ? cell->write : Stamp{};
  }

 private:
  /// Leaves the clock room for the ticks between two accesses.
  static constexpr uint32_t end_of_time = 0xff000000;
  /// Accesses for which a kernel may run on with a value that nothing wrote.
  static constexpr uint32_t accesses_on_credit = 1 << 24;

  Shadow& shared(uint32_t slot) {
    if (!shared_[slot]) shared_[slot] = std::make_unique<Shadow>();
    return *shared_[slot];
  }

  void check(Stretch stretch, uintptr_t address, size_t bytes, const Stamp& stamp, uint32_t slot,
             bool is_used = true) {
    while (bytes != 0) {
      if (!stretch.region) run_.stop({Fault::outside, address, run_.party(stamp)});
      const Space space = stretch.region->space;
      if (writes(stamp.access())) {
        if (space == Space::input) run_.stop({Fault::read_only, address, run_.party(stamp)});
        volatiles_.end_reads();
      }
      const size_t part = std::min(bytes, stretch.bytes);
      check_part(space, address, part, stamp, slot, is_used);
      address += part, bytes -= part;
      if (bytes != 0) stretch = locate(run_.setup, address);
    }
    if (order_.now() > end_of_time) run_.stop({Fault::exhausted});
    if (run_.finding.fault == Fault::unwritten && --credit_ == 0) run_.stop(run_.finding);
  }

  void check_part(Space space, uintptr_t address, size_t bytes, const Stamp& stamp, uint32_t slot,
                  bool is_used) {
    const bool is_shared = space == Space::shared;
    Shadow& shadow = is_shared ? shared(slot) : global;
    const uint32_t fresh_since = is_shared ? order_.block_start(slot) : 0;
    const bool uses_old_value = !writes(stamp.access()) || stamp.access() == Access::atomic_update;
    if (is_used && uses_old_value && run_.finding.fault == Fault::none &&
        (is_shared || began_unwritten(run_.setup, address, bytes))) {
      const auto is_written = [](uintptr_t, Page& page, size_t index) {
        return page.cells[index].is_written();
      };
      if (space == Space::input || !shadow.for_each(address, bytes, fresh_since, is_written)) {
        find_unwritten(shadow, fresh_since, address, bytes, stamp);
      }
    }
    // Nothing writes an input, so nothing can race on it.
    if (space == Space::input) return;
    shadow.for_each(address, bytes, fresh_since, [&](uintptr_t at, Page& page, size_t index) {
      record(page, index, at, stamp, is_shared);
      return true;
    });
  }

  /// A copy of a struct reads its padding, which is never at the start and seldom 8 bytes long.
  void find_unwritten(const Shadow& shadow, uint32_t fresh_since, uintptr_t address, size_t bytes,
                      const Stamp& stamp) {
    const bool is_shared = &shadow != &global;
    for (size_t offset = 0, run = 0; offset != bytes; ++offset) {
      const uintptr_t at = address + offset;
      const Cell* const cell = shadow.find(at, fresh_since);
      const bool unwritten =
          !(cell && cell->is_written()) && (is_shared || began_unwritten(run_.setup, at, 1));
      run = unwritten ? run + 1 : 0;
      if (run == 8 || (run == 1 && offset == 0)) {
        run_.finding = {Fault::unwritten, at + 1 - run, run_.party(stamp)};
        unwritten_is_shared_ = is_shared;
        return;
      }
    }
  }

  Finding race(uintptr_t address, const Stamp& stamp, const Stamp& past) const {
    return {Fault::race, address, run_.party(stamp), run_.party(past)};
  }

  void check_follows(const Stamp& past, uintptr_t address, const Stamp& stamp) {
    if (!order_.follows(past) && !run_.may_race(stamp, past)) run_.stop(race(address, stamp, past));
  }

  void check_write_is_visible(const Stamp& write, uintptr_t address, const Stamp& stamp,
                              bool is_shared) {
    check_follows(write, address, stamp);
    if (stamp.uses_async_proxy() && is_shared) check_proxy_fence(write, address, stamp);
  }

  void check_proxy_fence(const Stamp& write, uintptr_t address, const Stamp& stamp) {
    if (!write || write.uses_async_proxy() || order_.is_proxied(write)) return;
    const Access access = stamp.access();
    run_.refuse(address, stamp, write,
                "lacks a proxy fence: it wrote {element} {there}, and %s it {here}, with no "
                "`publish_writes` (fence.proxy.async) between them",
                access == Access::wgmma_read ? "a wgmma read"
                : access == Access::tma_read ? "a TMA store read"
                                             : "a TMA load overwrote");
  }

  void record(Page& page, size_t index, uintptr_t address, const Stamp& stamp, bool is_shared) {
    Cell& cell = page.cells[index];
    check_write_is_visible(cell.write, address, stamp, is_shared);
    if (stamp.uses_async_proxy() && is_shared) check_proxy_fence(cell.update, address, stamp);
    const Access access = stamp.access();
    if (access <= Access::write && run_.is_waived(stamp)) {
      // It must not displace the accesses whose races still count.
      if (access == Access::write && !cell.is_written()) cell.write = stamp;
      return;
    }
    switch (access) {
      case Access::read:
      case Access::cp_async_read:
      case Access::tma_read:
      case Access::wgmma_read:
        if (!follows_update(cell) && read_races_.count(stamp.site) == 0 &&
            !run_.may_race(stamp, cell.update)) {
          read_races_.emplace(stamp.site, race(address, stamp, cell.update));
        }
        return remember_read(page, index, stamp, is_shared && run_.setup.has_mbarriers);

      case Access::write:
      case Access::mbarrier_init:
      case Access::cp_async_write:
      case Access::st_async:
      case Access::tma_write:
        each_read(page, index, [&](const Stamp& read) { check_follows(read, address, stamp); });
        check_follows(cell.poll, address, stamp);
        if (!follows_update(cell) && !run_.may_race(stamp, cell.update))
          run_.stop(race(address, stamp, cell.update));
        cell = {stamp};
        if (!page.more_reads.empty()) page.more_reads[index].clear();
        return;

      case Access::compare:
        each_read(page, index, [&](Stamp& read) {
          if (order_.distance(read, stamp) != Distance::same_thread) return;
          seeds_.insert(read.site);
          read = {};
        });
        [[fallthrough]];
      case Access::volatile_read:
      case Access::atomic_read:
        if (access == Access::volatile_read) {
          volatiles_.read(address, stamp, cell.update, cell.released != 0);
        }
        order_.acquire(cell.released);
        cell.poll = stamp;
        return;

      case Access::volatile_write:
      case Access::atomic_write:
      case Access::exchange:
      case Access::atomic_update:
        each_read(page, index, [&](const Stamp& read) {
          if (order_.follows(read) || read_races_.count(read.site) != 0 ||
              run_.may_race(stamp, read))
            return;
          read_races_.emplace(read.site, race(address, stamp, read));
        });
        if (access == Access::atomic_write || access == Access::volatile_write) cell.released = 0;
        order_.acquire(cell.released);
        if (const Grant grant = order_.release()) cell.released = grant;
        if (access == Access::volatile_write) {
          volatiles_.write(address, stamp, cell.poll, cell.released != 0);
        }
        cell.update = stamp;
        cell.poll = {};
        return;
    }
  }

  /// An atomic write is also behind anyone who follows a thread that saw it.
  bool follows_update(const Cell& cell) {
    return order_.follows(cell.update) || (cell.poll && order_.follows(cell.poll));
  }

  template <class Visit> static void each_read(Page& page, size_t index, Visit visit) {
    for (Stamp& read : page.cells[index].reads) {
      if (read) visit(read);
    }
    if (page.more_reads.empty()) return;
    for (Stamp& read : page.more_reads[index]) {
      if (read) visit(read);
    }
  }

  /// With `keeps_all`, as any one warp may release a stage too soon.
  void remember_read(Page& page, size_t index, const Stamp& stamp, bool keeps_all) {
    auto& [first, second] = page.cells[index].reads;
    const auto gives_way = [&](const Stamp& read) {
      return !read || order_.plainly_follows(read) || (read.is_async() && same_reader(read, stamp));
    };
    if (gives_way(first)) {
      first = stamp;
    } else if (gives_way(second)) {
      second = stamp;
    } else if (keeps_all) {
      page.more_reads.resize(page.cells.size());
      std::vector<Stamp>& reads = page.more_reads[index];
      if (!reads.empty() && gives_way(reads.back())) reads.pop_back();
      if (reads.size() == reads.capacity() && reads.size() >= 64) keep_each_readers_last(reads);
      reads.push_back(stamp);
    } else if (order_.distance(first, stamp) >= order_.distance(first, second)) {
      second = stamp;
    }
  }

  /// One thread's asynchronous reads of one kind end in the order of their issue.
  bool same_reader(const Stamp& earlier, const Stamp& later) const {
    return earlier.kind == later.kind && order_.distance(earlier, later) == Distance::same_thread;
  }

  static void keep_each_readers_last(std::vector<Stamp>& reads) {
    std::set<std::pair<uint16_t, uint8_t>> readers;
    const auto is_outdated = [&](const Stamp& read) {
      return !readers.emplace(read.thread, read.kind).second;
    };
    reads.erase(reads.begin(), std::remove_if(reads.rbegin(), reads.rend(), is_outdated).base());
    reads.reserve(2 * reads.size());
  }

  Run& run_;
  Order& order_;
  Volatiles volatiles_;
  std::unique_ptr<Shadow> shared_[max_slots];
  bool unwritten_is_shared_ = false;
  uint32_t credit_ = accesses_on_credit;
  /// Races of a plain read with an atomic write, by the read's site. They stand unless that site
  /// turns out to seed a compare-and-swap loop, where a stale value does no harm.
  std::map<uint32_t, Finding> read_races_;
  std::set<uint32_t> seeds_;
  /// The write that a warpgroup's flight was last found to follow.
  Stamp verified_{};
  uint32_t verified_for_ = 0;
};

}  // namespace tilekit::checker
