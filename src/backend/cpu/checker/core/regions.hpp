// Which region an address belongs to.
#pragma once

#include <algorithm>

#include "interface.hpp"

namespace tilekit::checker {

/// The bytes from `offset` to the end of its run, or 0 if it is in a gap. The axes from `axis` on
/// span `extent` bytes. More than one index needs trying only where a view overlaps itself.
inline size_t run_left(const Region& region, uint32_t axis, size_t offset, size_t extent) {
  if (axis == region.rank) return offset < region.run ? region.run - offset : 0;
  const auto [count, step] = region.axes[axis];
  const size_t inner = extent - (count - 1) * step;
  for (size_t index = std::min(offset / step, count - 1); offset - index * step < inner; --index) {
    if (const size_t left = run_left(region, axis + 1, offset - index * step, inner)) return left;
    if (index == 0) break;
  }
  return 0;
}

/// A region, and how many bytes from some address on belong to it.
struct Stretch {
  const Region* region;
  size_t bytes;
};

inline Stretch locate(const Setup& setup, uintptr_t address) {
  const Region* const block_end = setup.block + setup.block_count;
  if (address >= setup.block->begin && address < block_end[-1].end) {
    const Region* region = std::partition_point(
        setup.block, block_end, [=](const Region& region) { return region.end <= address; });
    return address >= region->begin ? Stretch{region, region->end - address} : Stretch{};
  }
  for (const Region* region = setup.global; region != setup.global + setup.global_count; ++region) {
    if (address < region->begin || address >= region->end) continue;
    const size_t left = run_left(*region, 0, address - region->begin, region->end - region->begin);
    if (left != 0) return {region, left};
  }
  return {};
}

/// Whether any of these bytes was unwritten when the launch began.
inline bool began_unwritten(const Setup& setup, uintptr_t address, size_t bytes) {
  const Range* const end = setup.unwritten + setup.unwritten_count;
  const Range* range = std::partition_point(
      setup.unwritten, end, [=](const Range& range) { return range.end <= address; });
  return range != end && range->begin < address + bytes;
}

}  // namespace tilekit::checker
