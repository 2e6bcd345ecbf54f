// The latest accesses to each piece of memory that the launch has touched.
#pragma once

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "order.hpp"

namespace tilekit::checker {

struct Cell {
  Stamp write;
  /// Of the reads since, the two that lie furthest apart: a writer that races with any read races
  /// with one of these.
  Stamp reads[2];
  /// The latest atomic write since, and an atomic read that saw it.
  Stamp update, poll;
  Order::Grant released;

  bool is_written() const { return write || update; }
};

class Shadow {
 public:
  /// Calls `visit(address, cell)` for the cells that make up these bytes, while it returns true.
  /// Cells that were made before `fresh_since` start again.
  template <class Visit>
  bool for_each(uintptr_t address, size_t bytes, uint32_t fresh_since, Visit visit) {
    for (const uintptr_t end = address + bytes; address != end;) {
      const uintptr_t stop = std::min(end, (address | (page_bytes - 1)) + 1);
      Page& page = page_at(address / page_bytes);
      if (page.made < fresh_since) page.cells.clear(), page.made = fresh_since;
      page.refine(__builtin_ctzll(address | stop | widest_cell));
      for (; address != stop; address += 1 << page.shift) {
        if (!visit(address, page.cells[address % page_bytes >> page.shift])) return false;
      }
    }
    return true;
  }

  bool is_written(uintptr_t address) const {
    const auto found = pages_.find(address / page_bytes);
    if (found == pages_.end()) return false;
    const Page& page = found->second;
    return page.cells[address % page_bytes >> page.shift].is_written();
  }

  /// Calls `visit(range)` for each stretch of written bytes.
  template <class Visit> void for_each_written(Visit visit) const {
    std::vector<uintptr_t> numbers;
    for (const auto& entry : pages_) numbers.push_back(entry.first);
    std::sort(numbers.begin(), numbers.end());
    Range run{};
    for (const uintptr_t number : numbers) {
      const Page& page = pages_.at(number);
      uintptr_t address = number * page_bytes;
      for (const Cell& cell : page.cells) {
        if (cell.is_written()) {
          if (run.end != address && run.end != 0) visit(run);
          run = {run.end == address ? run.begin : address, address + (1 << page.shift)};
        }
        address += 1 << page.shift;
      }
    }
    if (run.end != 0) visit(run);
  }

 private:
  static constexpr uintptr_t page_bytes = 128, widest_cell = 16;

  /// Its cells are as wide as the narrowest access to it so far.
  struct Page {
    std::vector<Cell> cells;
    uint32_t shift = 0, made = 0;

    void refine(uint32_t wanted) {
      if (cells.empty()) {
        cells.resize(page_bytes >> (shift = wanted));
      } else if (wanted < shift) {
        std::vector<Cell> finer(page_bytes >> wanted);
        for (size_t i = 0; i != finer.size(); ++i) finer[i] = cells[i >> (shift - wanted)];
        cells = std::move(finer), shift = wanted;
      }
    }
  };

  Page& page_at(uintptr_t number) {
    auto& [recent_number, page] = recent_[number % std::size(recent_)];
    if (recent_number != number) page = &pages_[number], recent_number = number;
    return *page;
  }

  std::unordered_map<uintptr_t, Page> pages_;
  std::pair<uintptr_t, Page*> recent_[1024] = {};
};

}  // namespace tilekit::checker
