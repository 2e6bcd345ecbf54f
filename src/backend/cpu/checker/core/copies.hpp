// The asynchronous copies: cp.async, st.async, and TMA's loads and stores.
#pragma once

#include <utility>

#include "mbarriers.hpp"

namespace tilekit::checker {

using detail::cpu::Instruction;
using detail::cpu::Opcode;
using detail::cpu::TmaBox;

/// One thread's flights of one kind, which it commits in groups and waits for in order.
class CommitGroups {
 public:
  /// The flight of the group that is not yet committed.
  uint32_t open(Order& order) {
    return open_ != 0 ? open_ : open_ = order.take_off(Order::no_unit);
  }

  void commit() { committed_.push_back(std::exchange(open_, 0)); }

  /// Lands all but the last `pending` groups, and gives the latest flight that has ever landed.
  uint32_t wait(Order& order, uint32_t pending) {
    const size_t count = committed_.size() - std::min<size_t>(pending, committed_.size());
    for (size_t i = 0; i != count; ++i) {
      if (committed_[i] != 0) order.land(landed_ = committed_[i]);
    }
    committed_.erase(committed_.begin(), committed_.begin() + count);
    return landed_;
  }

  bool is_in_flight(uint32_t flight) const { return flight > landed_; }

 private:
  uint32_t open_ = 0, landed_ = 0;
  /// An empty group is 0.
  std::vector<uint32_t> committed_;
};

class Copies {
 public:
  Copies(Run& run, Memory& memory, SharedMemory& shared, Mbarriers& mbarriers)
      : run_(run),
        order_(run.order),
        memory_(memory),
        shared_(shared),
        mbarriers_(mbarriers),
        threads_(run.setup) {}

  void begin_block(uint32_t slot) { threads_.begin_block(slot); }

  void cp_async(uintptr_t to, uintptr_t from, uint32_t bytes, uint32_t size, uintptr_t pc) {
    Thread& self = threads_[order_];
    Stamp stamp = run_.stamp(Access::cp_async_read, pc, self.cp_groups.open(order_));
    const Region* const target = locate(run_.setup, to).region;
    if (target && target->space != Space::shared) {
      run_.refuse(to, stamp, {}, "gave cp.async {element}, which is not shared memory, {here}");
    }
    check_alignment(from, size, "cp.async", stamp), check_alignment(to, size, "cp.async", stamp);
    if (bytes > size)
      run_.refuse(to, stamp, {}, "gave cp.async more than %u bytes to read {here}", size);
    if (bytes > 0) memory_.check(from, bytes, stamp, order_.slot());
    stamp.kind = uint8_t(Access::cp_async_write);
    memory_.check(to, size, stamp, order_.slot());
    self.chunks.push_back({stamp.time, size, to});
    memcpy(self.chunks.back().data, reinterpret_cast<const void*>(from), bytes);
  }

  void cp_async_commit() { threads_[order_].cp_groups.commit(); }

  void cp_async_wait(uint32_t pending) {
    Thread& self = threads_[order_];
    const uint32_t landed = self.cp_groups.wait(order_, pending);
    auto chunk = self.chunks.begin();
    for (; chunk != self.chunks.end() && chunk->flight <= landed; ++chunk) {
      memcpy(reinterpret_cast<void*>(chunk->to), chunk->data, chunk->size);
    }
    self.chunks.erase(self.chunks.begin(), chunk);
  }

  void st_async(const Instruction& it, uintptr_t pc) {
    const Stamp stamp = run_.stamp(Access::write, pc);
    const SharedPlace to = shared_.place_of(it.address, stamp);
    const char* const value = static_cast<const char*>(it.pointer);
    check_alignment(to.address, it.count, "st.async", stamp);
    mbarriers_.start_copy(to, it.barrier, {value, value + it.count}, Access::st_async, pc);
  }

  void tma_load(const Instruction& it, uintptr_t pc) {
    const Stamp issue = run_.stamp(Access::write, pc);
    const Box box = box_of(it, issue);
    // The source is checked before it is read, and is an input, which no flight need guard.
    const Stamp source = run_.stamp(Access::tma_read, pc, order_.take_off(Order::no_unit));
    std::vector<char> data(box.bytes());
    box.each_row(false, [&](uintptr_t global, uint32_t offset, uint32_t bytes) {
      memory_.check(global, bytes, source, order_.slot());
      box.each_chunk(offset, bytes, [&](uint32_t from_row, uint32_t in_tile, uint32_t count) {
        memcpy(data.data() + in_tile, reinterpret_cast<const char*>(global) + from_row, count);
      });
    });
    if (it.opcode == Opcode::tma_load) {
      mbarriers_.start_copy(box.tile, it.barrier, std::move(data), Access::tma_write, pc);
    }
    for (uint32_t ranks = it.count; ranks != 0; ranks &= ranks - 1) {
      const auto there = [&](uint32_t at) {
        return shared_.in_block(at, __builtin_ctz(ranks), issue);
      };
      mbarriers_.start_copy(shared_.place_of(there(it.address), issue), there(it.barrier), data,
                            Access::tma_write, pc);
    }
  }

  /// A wait covers only the read of shared memory, so the write is in flight until the kernel ends.
  void tma_store(const Instruction& it, uintptr_t pc) {
    Thread& self = threads_[order_];
    const Stamp read = run_.stamp(Access::tma_read, pc, self.tma_groups.open(order_));
    const Stamp write = run_.stamp(Access::tma_write, pc, order_.take_off(Order::no_unit));
    const Box box = box_of(it, read);
    if (*std::min_element(box.at, box.at + 4) < 0) {
      run_.refuse(0, read, {}, "gave a TMA store a negative coordinate {here}");
    }
    memory_.check_partly_used(box.tile.address, box.bytes(), read, order_.slot());
    const char* const tile = shared_.bytes({order_.slot(), box.tile.address});
    box.each_row(true, [&](uintptr_t global, uint32_t offset, uint32_t bytes) {
      memory_.check(global, bytes, write, order_.slot());
      box.each_chunk(offset, bytes, [&](uint32_t from_row, uint32_t in_tile, uint32_t count) {
        memory_.check_is_written(box.tile.address + in_tile, count, read, order_.slot());
        memcpy(reinterpret_cast<char*>(global) + from_row, tile + in_tile, count);
      });
    });
    self.last_store = read, self.last_stored = box.tile.address;
  }

  void tma_commit() { threads_[order_].tma_groups.commit(); }
  void tma_wait(uint32_t pending) { threads_[order_].tma_groups.wait(order_, pending); }

  void end_thread() {
    const Thread* const self = threads_.find(order_);
    if (!self || !self->tma_groups.is_in_flight(self->last_store.time)) return;
    run_.refuse(self->last_stored, self->last_store, {},
                "let a block exit while its shared memory was in use: it never waited for the TMA "
                "store from {element} {here}");
  }

 private:
  struct Chunk {
    uint32_t flight, size;
    uintptr_t to;
    char data[16];
  };

  struct Thread {
    CommitGroups cp_groups, tma_groups;
    std::vector<Chunk> chunks;
    Stamp last_store{};
    uintptr_t last_stored = 0;
  };

  /// A tile of a tensor, and its place in shared memory.
  struct Box {
    const TensorMap& map;
    const int32_t* at;
    SharedPlace tile;

    uint32_t row_bytes() const { return map.box[0] * map.element_bytes; }
    uint32_t bytes() const { return map.box[1] * row_bytes(); }

    /// Calls `visit(global, offset, bytes)` for what lies inside the tensor of each row.
    template <class Visit> void each_row(bool in_whole_chunks, Visit visit) const {
      const auto is_inside = [&](int axis, int64_t index) {
        return uint64_t(index) < map.shape[axis];
      };
      const int64_t left = int64_t(at[0]) * map.element_bytes, first = std::max<int64_t>(left, 0);
      int64_t end = std::min<int64_t>(left + row_bytes(), map.shape[0] * map.element_bytes);
      if (in_whole_chunks) end = (end + 15) / 16 * 16;
      if (first >= end || !is_inside(2, at[2]) || !is_inside(3, at[3])) return;
      const uintptr_t matrix =
          map.address + at[2] * map.stride_bytes[2] + at[3] * map.stride_bytes[3];
      for (int64_t row = 0; row != map.box[1]; ++row) {
        if (!is_inside(1, at[1] + row)) continue;
        visit(matrix + (at[1] + row) * map.stride_bytes[1] + first,
              row * row_bytes() + (first - left), end - first);
      }
    }

    /// Calls `visit(from_row, in_tile, bytes)` for each 16 bytes of such a row.
    template <class Visit> void each_chunk(uint32_t offset, uint32_t bytes, Visit visit) const {
      for (uint32_t done = 0; done < bytes; done += 16) {
        const uintptr_t chunk = swizzled(tile.address + offset + done, map.swizzle_bytes);
        visit(done, chunk - tile.address, std::min(16u, bytes - done));
      }
    }
  };

  Box box_of(const Instruction& it, const Stamp& stamp) {
    const TmaBox& box = *static_cast<const TmaBox*>(it.pointer);
    const TensorMap& map = *static_cast<const TensorMap*>(box.map);
    if (map.seal != tensor_map_seal) {
      run_.refuse(0, stamp, {}, "gave TMA something that is no tensor map {here}");
    }
    if (int64_t(box.coordinates[0]) * map.element_bytes % 16 != 0) {
      run_.refuse(0, stamp, {},
                  "gave TMA the column %d {here}; a tile must start at a multiple of 16 bytes",
                  box.coordinates[0]);
    }
    const SharedPlace tile = shared_.place_of(it.address, stamp);
    check_alignment(tile.address, 128, "TMA", stamp);
    return {map, box.coordinates, tile};
  }

  void check_alignment(uintptr_t address, uint32_t bytes, const char* by, const Stamp& stamp) {
    if (address % bytes == 0) return;
    run_.refuse(address, stamp, {},
                "made a misaligned access to {element}: %s needs a multiple of %u bytes, and the "
                "address is %u past one, {here}",
                by, bytes, unsigned(address % bytes));
  }

  Run& run_;
  Order& order_;
  Memory& memory_;
  SharedMemory& shared_;
  Mbarriers& mbarriers_;
  PerThread<Thread> threads_;
};

}  // namespace tilekit::checker
