// The latest accesses to each piece of memory that the launch has touched.
#pragma once

#include <string.h>

#include <new>
#include <unordered_map>

#include "grants.hpp"
#include "stamp.hpp"

namespace tilekit::checker {

struct Cell {
  Stamp write;
  /// Of the reads since, the two that lie furthest apart: where only barriers make order, a writer
  /// that races with any read races with one of these.
  Stamp reads[2];
  /// The latest atomic write since, and an atomic read that saw it.
  Stamp update, poll;
  Grant released;

  bool is_written() const { return write || update; }
};

/// The cells of some bytes. They are as wide as the narrowest access to these so far.
struct Page {
  static constexpr uintptr_t bytes = 128, widest_cell = 16;

  std::vector<Cell> cells;
  /// Empty, or for each cell the reads that it has no room for.
  std::vector<std::vector<Stamp>> more_reads;
  uint32_t shift = 0, made = 0;
  /// What global memory held before the launch.
  char original[bytes];

  void refine(uint32_t wanted) {
    if (cells.empty()) return cells.resize(bytes >> (shift = wanted));
    if (wanted >= shift) return;
    split(cells, shift - wanted), split(more_reads, shift - wanted);
    shift = wanted;
  }

 private:
  template <class Item> static void split(std::vector<Item>& items, uint32_t steps) {
    std::vector<Item> finer(items.size() << steps);
    for (size_t i = 0; i != finer.size(); ++i) finer[i] = items[i >> steps];
    items = std::move(finer);
  }
};

class Shadow {
 public:
  /// One of global memory keeps what it held, and throws `bad_alloc` rather than pass the limit.
  explicit Shadow(bool is_global = false, size_t limit = ~size_t(0))
      : is_global_(is_global), room_(limit) {}

  /// Calls `visit(address, page, index)` for the cells that make up these bytes, while it returns
  /// true. Cells that were made before `fresh_since` start again.
  template <class Visit>
  bool for_each(uintptr_t address, size_t bytes, uint32_t fresh_since, Visit visit) {
    for (const uintptr_t end = address + bytes; address != end;) {
      const uintptr_t stop = std::min(end, (address | (Page::bytes - 1)) + 1);
      Page& page = page_at(address / Page::bytes);
      if (page.made < fresh_since) {
        page.cells.clear(), page.more_reads.clear(), page.made = fresh_since;
      }
      const uint32_t shift = __builtin_ctzll(address | stop | Page::widest_cell);
      if (page.cells.empty() || shift < page.shift) refine(page, address, shift);
      for (; address != stop; address += 1 << page.shift) {
        if (!visit(address, page, address % Page::bytes >> page.shift)) return false;
      }
    }
    return true;
  }

  /// Null if nothing has touched the address since then.
  const Cell* find(uintptr_t address, uint32_t fresh_since) const {
    const auto found = pages_.find(address / Page::bytes);
    if (found == pages_.end() || found->second.made < fresh_since) return nullptr;
    return &found->second.cells[address % Page::bytes >> found->second.shift];
  }

  /// Calls `visit(range, original)` for each stretch of written bytes within a page, in any order.
  template <class Visit> void for_each_written(Visit visit) const {
    for (const auto& [number, page] : pages_) {
      for (size_t first = 0, end; first < page.cells.size(); first = end + 1) {
        for (end = first; end != page.cells.size() && page.cells[end].is_written();) ++end;
        const uintptr_t start = number * Page::bytes, offset = first << page.shift;
        if (end == first) continue;
        visit(Range{start + offset, start + (end << page.shift)}, page.original + offset);
      }
    }
  }

  void clear() {
    pages_.clear();
    std::fill(std::begin(recent_), std::end(recent_), Recent{});
  }

 private:
  using Recent = std::pair<uintptr_t, Page*>;

  Page& page_at(uintptr_t number) {
    auto& [recent_number, page] = recent_[number % std::size(recent_)];
    if (recent_number != number) page = &pages_[number], recent_number = number;
    return *page;
  }

  void refine(Page& page, uintptr_t address, uint32_t shift) {
    if (is_global_) {
      const bool is_new = page.cells.empty();
      const size_t more = ((Page::bytes >> shift) - page.cells.size()) * sizeof(Cell);
      if (__builtin_sub_overflow(room_, more + is_new * sizeof(Page), &room_)) {
        throw std::bad_alloc();
      }
      // A page lies within one of the system's, so all of it can be read.
      if (is_new) memcpy(page.original, (const void*)(address & -Page::bytes), Page::bytes);
    }
    page.refine(shift);
  }

  const bool is_global_;
  size_t room_;
  std::unordered_map<uintptr_t, Page> pages_;
  Recent recent_[1024] = {};
};

}  // namespace tilekit::checker
