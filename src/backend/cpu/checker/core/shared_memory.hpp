// Each resident block's own shared memory, and its addresses as PTX has them.
//
// An image's `__shared__` variables are thread-locals, so they hold one block at a time. The
// others' contents wait here.
#pragma once

#include <string.h>

#include "regions.hpp"
#include "run.hpp"

namespace tilekit::checker {

/// Bytes of the block in a slot, by the address that they have while it runs.
struct SharedPlace {
  uint32_t slot;
  uintptr_t address;
};

class SharedMemory {
 public:
  explicit SharedMemory(Run& run) : run_(run), setup_(run.setup) {}

  void begin_block(uint32_t slot) { states_[slot] = State::fresh; }
  void end_block(uint32_t slot) { states_[slot] = State::ended; }
  bool has_ended(uint32_t slot) const { return states_[slot] == State::ended; }

  void enter_block(uint32_t slot) {
    if (slot != loaded_) {
      if (states_[loaded_] == State::started) swap(loaded_, true);
      if (states_[slot] == State::started) swap(slot, false);
    }
    states_[loaded_ = slot] = State::started;
  }

  /// Where the bytes are now.
  char* bytes(SharedPlace place) {
    return place.slot == loaded_ ? reinterpret_cast<char*>(place.address)
                                 : put_aside(place.slot, place.address);
  }

  /// `cvta.to.shared`. A variable gets its place when it is first asked for, with the low bits of
  /// its pointer, which a kernel may have aligned.
  uint32_t address_of(uintptr_t pointer, const Stamp& stamp) {
    const Region* region = locate(setup_, pointer).region;
    if (!region) region = locate(setup_, pointer - 1).region;
    if (!region || region->space != Space::shared) {
      run_.refuse(pointer, stamp, {}, "took {element} for shared memory {here}");
    }
    const auto is_it = [&](const Variable& variable) { return variable.region == region; };
    auto variable = std::find_if(variables_.begin(), variables_.end(), is_it);
    if (variable == variables_.end()) {
      const uint32_t start = window_end_ + (region->begin - window_end_) % swizzle_period;
      window_end_ = start + (region->end - region->begin) + gap_bytes;
      variable = variables_.insert(variable, {region, start});
    }
    return in_block(variable->start + (pointer - region->begin), run_.order.rank(), stamp);
  }

  /// `mapa`.
  uint32_t in_block(uint32_t address, uint32_t rank, const Stamp& stamp) {
    if (rank >= setup_.cluster_blocks) {
      run_.refuse(0, stamp, {}, "named the block of rank %u in a cluster of %u {here}", rank,
                  setup_.cluster_blocks);
    }
    return rank << rank_shift | offset_of(address);
  }

  static uint32_t offset_of(uint32_t address) { return address & ((1 << rank_shift) - 1); }

  /// An address past a variable gives a place past it, which an access then reports.
  SharedPlace place_of(uint32_t address, const Stamp& stamp) {
    const uint32_t offset = offset_of(address), rank = address >> rank_shift;
    const auto starts_by = [=](const Variable& variable) { return variable.start <= offset; };
    const auto variable = std::find_if(variables_.rbegin(), variables_.rend(), starts_by);
    if (variable == variables_.rend() || rank >= setup_.cluster_blocks) {
      run_.refuse(0, stamp, {}, "used %#x, which is no address of its shared memory, {here}",
                  address);
    }
    const Order& order = run_.order;
    return {order.slot() - order.rank() + rank,
            variable->region->begin + (offset - variable->start)};
  }

  /// For an instruction that takes only the running block's memory.
  SharedPlace own_place_of(uint32_t address, const Stamp& stamp) {
    return place_of(in_block(address, run_.order.rank(), stamp), stamp);
  }

 private:
  static constexpr uint32_t rank_shift = 24, swizzle_period = 1024, gap_bytes = 16;

  enum class State { ended, fresh, started };

  struct Variable {
    const Region* region;
    uint32_t start;
  };

  char* put_aside(uint32_t slot, uintptr_t address) {
    const uintptr_t begin = setup_.block->begin, end = setup_.block[setup_.block_count - 1].end;
    if (!aside_[slot]) aside_[slot].reset(new char[end - begin]);
    return aside_[slot].get() + (address - begin);
  }

  void swap(uint32_t slot, bool out) {
    for (const Region* it = setup_.block; it != setup_.block + setup_.block_count; ++it) {
      char *const live = reinterpret_cast<char*>(it->begin), *const aside =
                                                                 put_aside(slot, it->begin);
      memcpy(out ? aside : live, out ? live : aside, it->end - it->begin);
    }
  }

  Run& run_;
  const Setup& setup_;
  State states_[max_slots] = {};
  std::unique_ptr<char[]> aside_[max_slots];
  uint32_t loaded_ = 0;
  std::vector<Variable> variables_;
  /// A card keeps the first kilobyte for itself.
  uint32_t window_end_ = 1024;
};

/// The 16-byte chunks of each row of `width` bytes change places by the bits of the address from 7.
inline uintptr_t swizzled(uintptr_t address, uint32_t width) {
  return width == 0 ? address : address ^ (address >> 7 & (width / 16 - 1)) << 4;
}

}  // namespace tilekit::checker
