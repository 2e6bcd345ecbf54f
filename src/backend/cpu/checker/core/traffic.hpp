// Counts what a card's memory would do for each warp's accesses: turns of the 32 banks of shared
// memory, and sectors of global memory.
//
// Threads run one after another here. So the nth access of each lane from one site, since its warp
// last met, is taken as one request.
#pragma once

#include <map>
#include <tuple>
#include <utility>

#include "run.hpp"

namespace tilekit::checker {

class TrafficCount {
 public:
  explicit TrafficCount(Run& run) : run_(run) {}

  /// By site, then by whether it is in shared memory.
  std::map<std::pair<uint32_t, bool>, Traffic> totals;

  /// The host's compiler may have cut a vector into its lanes, which are joined again.
  void note(uintptr_t address, size_t bytes, const Stamp& stamp, bool is_shared) {
    const Stamp& first = held_.stamp;
    const bool goes_on = held_.bytes != 0 && held_.bytes + bytes <= widest &&
                         address == held_.address + held_.bytes && stamp.slot == first.slot &&
                         stamp.thread == first.thread && stamp.kind == first.kind &&
                         stamp.site != first.site &&
                         run_.facts(stamp.site).expression == run_.facts(first.site).expression;
    if (goes_on) {
      held_.bytes += bytes;
    } else {
      file_held(), held_ = {address, bytes, stamp, is_shared};
    }
  }

  /// These threads of the running block have met.
  void close(uint32_t first_thread, uint32_t end_thread) {
    if (!run_.setup.counts_traffic) return;
    file_held();
    const auto start = [&](uint32_t thread) {
      return open_.lower_bound(
          {run_.order.slot(), (thread + lanes - 1) / lanes, 0, 0, false, false});
    };
    const auto first = start(first_thread), end = start(end_thread);
    for (auto it = first; it != end; ++it) {
      const auto [slot, warp, site, bytes, is_shared, writes] = it->first;
      Traffic& total =
          totals.try_emplace({site, is_shared}, Traffic{site, is_shared, writes}).first->second;
      for (const Request& request : it->second.requests) {
        ++total.requests;
        is_shared ? count_turns(request, bytes, total) : count_sectors(request, bytes, total);
      }
    }
    open_.erase(first, end);
  }

 private:
  static constexpr uint32_t lanes = 32, banks = 32, bank_bytes = 4, sector_bytes = 32, widest = 16;

  /// Each lane's address, or 0.
  struct Request {
    uintptr_t addresses[lanes] = {};
  };

  struct Series {
    uint32_t made[lanes] = {};
    std::vector<Request> requests;
  };

  struct Held {
    uintptr_t address;
    size_t bytes;
    Stamp stamp;
    bool is_shared;
  };

  void file_held() {
    const auto [address, bytes, stamp, is_shared] = std::exchange(held_, {});
    const uint32_t lane = stamp.thread % lanes,
                   unit = 1 << __builtin_ctzll(address | bytes | widest);
    for (size_t offset = 0; offset < bytes; offset += unit) {
      Series& series = open_[{stamp.slot, stamp.thread / lanes, stamp.site, unit, is_shared,
                              writes(stamp.access())}];
      if (series.made[lane] == series.requests.size()) series.requests.emplace_back();
      series.requests[series.made[lane]++].addresses[lane] = address + offset;
    }
  }

  /// The pieces of a size that these lanes touch, each once.
  static std::vector<uintptr_t> pieces(const uintptr_t* addresses, uint32_t count, uint32_t bytes,
                                       uint32_t size) {
    std::vector<uintptr_t> all;
    for (const uintptr_t* at = addresses; at != addresses + count; ++at) {
      for (uint32_t offset = 0; *at != 0 && offset < bytes; offset += size)
        all.push_back((*at + offset) / size);
    }
    std::sort(all.begin(), all.end());
    all.erase(std::unique(all.begin(), all.end()), all.end());
    return all;
  }

  /// Wide accesses are served for a half or a quarter of the warp at a time.
  static void count_turns(const Request& request, uint32_t bytes, Traffic& total) {
    const uint32_t at_once = banks * bank_bytes / std::max(bytes, bank_bytes);
    for (uint32_t first = 0; first < lanes; first += at_once) {
      uint32_t wanted[banks] = {}, turns = 0;
      for (const uintptr_t word : pieces(request.addresses + first, at_once, bytes, bank_bytes)) {
        turns = std::max(turns, ++wanted[word % banks]);
      }
      total.transactions += turns, total.fewest += turns != 0;
    }
  }

  static void count_sectors(const Request& request, uint32_t bytes, Traffic& total) {
    total.transactions += pieces(request.addresses, lanes, bytes, sector_bytes).size();
    total.fewest +=
        (pieces(request.addresses, lanes, bytes, bytes).size() * bytes + sector_bytes - 1) /
        sector_bytes;
  }

  /// The slot, the warp, the site, the bytes of a lane, whether it is shared, and whether it
  /// writes.
  using Key = std::tuple<uint32_t, uint32_t, uint32_t, uint32_t, bool, bool>;

  Run& run_;
  Held held_{};
  std::map<Key, Series> open_;
};

}  // namespace tilekit::checker
