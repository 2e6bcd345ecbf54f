// wgmma, which the 128 threads of a warpgroup issue together. Its sums reach their registers at
// the wait, and until then those and its operands are watched.
#pragma once

#include <math.h>

#include <utility>

#include "memory.hpp"
#include "wgmma_operands.hpp"

namespace tilekit::checker {

using detail::cpu::WgmmaOperands;

class Wgmma {
 public:
  Wgmma(Run& run, Memory& memory, SharedMemory& shared)
      : run_(run), order_(run.order), memory_(memory), shared_(shared), threads_(run.setup) {}

  void begin_block(uint32_t slot) { threads_.begin_block(slot), blocks_[slot].clear(); }

  /// Whether the running thread has registers in flight.
  bool is_in_flight() {
    const Thread* const self = threads_.find(order_);
    return self && !self->held.empty();
  }

  void fence() { threads_[order_].has_fenced = true; }

  Status issue(const WgmmaOperands& operands, uintptr_t pc) {
    Thread& self = threads_[order_];
    self.operands = &operands, self.issue = run_.stamp(Access::read, pc);
    if (!self.has_fenced) {
      run_.refuse(0, self.issue, {}, "issued a wgmma {here}, with no `begin_products` before it");
    }
    Warpgroup& group = blocks_[order_.slot()][order_.thread() / warpgroup_threads];
    if (++group.arrived == warpgroup_threads) group.arrived = 0, multiply(group);
    return Status::blocked;
  }

  void commit() {
    Thread& self = threads_[order_];
    self.groups.push_back(self.last_issued);
  }

  void wait(uint32_t pending) {
    Thread& self = threads_[order_];
    if (self.groups.size() <= pending) return;
    const uint32_t time = self.groups.end()[-1 - int(pending)];
    self.groups.erase(self.groups.begin(), self.groups.end() - pending);
    if (time <= self.last_awaited) return;
    self.last_awaited = time;
    Warpgroup& group = blocks_[order_.slot()][order_.thread() / warpgroup_threads];
    if (time_of(group.done.seen, group.unit) != time + 1) {
      Times times;
      raise(times, group.unit, 1, time + 1);
      group.done.seen = frozen(std::move(times));
    }
    order_.acquire(order_.slot(), order_.thread(), group.done);
    drop(self, [=](const Held& held) {
      if (held.time > time) return false;
      std::copy(held.sums.begin(), held.sums.end(), reinterpret_cast<float*>(held.begin));
      return true;
    });
  }

  /// An access to the running thread's own stack, where its registers are.
  void check_register(uintptr_t address, size_t bytes, Access access, uintptr_t pc) {
    for (const Held& held : threads_[order_].held) {
      if (address >= held.end || address + bytes <= held.begin) continue;
      if (held.sums.empty() && !writes(access)) continue;
      refuse_touch(run_.stamp(access, pc), held);
    }
  }

  /// Variables below `end` are gone with their function, and others will take their place.
  void forget_below(uintptr_t end) {
    drop(threads_[order_], [=](const Held& held) { return held.begin < end; });
  }

  void end_thread() {
    const Thread* const self = threads_.find(order_);
    if (!self || self->last_issued <= self->last_awaited) return;
    run_.refuse(0, self->issue, {}, "returned with a wgmma in flight, which it issued {here}");
  }

  bool describe_wait(uint32_t thread, Finding& found) {
    if (!threads_.at(order_.slot(), thread).operands) return false;
    found = run_.described(0, {}, {}, "at a wgmma, which %u of its warpgroup's 128 threads reach",
                           blocks_[order_.slot()][thread / warpgroup_threads].arrived);
    return true;
  }

 private:
  /// Registers of a product in flight: accumulators with what they will hold, or else A.
  struct Held {
    uintptr_t begin, end;
    uint32_t time;
    Stamp issue;
    std::vector<float> sums;
  };

  struct Thread {
    /// Set while the thread waits for the rest of its warpgroup.
    const WgmmaOperands* operands = nullptr;
    Stamp issue{};
    bool has_fenced = false;
    uint32_t last_issued = 0, last_awaited = 0;
    /// For each commit group, the time of the last product in it.
    std::vector<uint32_t> groups;
    std::vector<Held> held;
  };

  struct Warpgroup {
    uint32_t unit = Order::no_unit, arrived = 0;
    Knowledge done;
  };

  template <class Test> static void drop(Thread& thread, Test test) {
    thread.held.erase(std::remove_if(thread.held.begin(), thread.held.end(), test),
                      thread.held.end());
  }

  [[noreturn]] void refuse_touch(const Stamp& stamp, const Held& held) {
    run_.refuse(0, stamp, held.issue,
                "%s %s while a wgmma was in flight, {here}; that was issued {there}",
                writes(stamp.access()) ? "wrote" : "read",
                held.sums.empty() ? "the registers of operand A" : "the accumulators");
  }

  void multiply(Warpgroup& group) {
    const uint32_t slot = order_.slot(), self = order_.thread();
    const uint32_t first = self / warpgroup_threads * warpgroup_threads;
    Thread* const threads = &threads_.at(slot, first);
    const WgmmaOperands& shape = *threads[0].operands;
    check_uniform(threads);
    for (uint32_t warp = 0; warp != 4; ++warp) order_.lanes_met(first / 32 + warp, ~0ull);
    if (group.unit == Order::no_unit) group.unit = order_.new_unit();
    // It is over for whoever knows this time of the unit, which only a wait teaches.
    const uint32_t time = order_.tick(), flight = order_.take_off(group.unit);
    order_.land(flight);
    const auto read_by = [&](uint32_t thread) {
      order_.enter(first + thread);
      Stamp stamp = threads[thread].issue;
      stamp.time = flight, stamp.kind = uint8_t(Access::wgmma_read);
      return stamp;
    };

    if (shape.a_registers) {
      gather_a(threads);
    } else {
      std::fill(&a_[0][0], &a_[0][0] + wgmma_rows * 2 * wgmma_depth, NAN);
      for (uint32_t row = 0; row < std::min<uint32_t>(shape.rows, wgmma_rows); row += 16) {
        load(MatrixDescriptor(shape.a, shape.transposes_a), row, row + 16, shape, read_by(2 * row),
             false);
      }
      // A card reads the rows that are dropped too.
      const Stamp stamp = read_by(0);
      MatrixDescriptor(shape.a, shape.transposes_a)
          .each_chunk(wgmma_rows - 8, wgmma_rows, [&](uint32_t address, Element, Element) {
            if (locate(run_.setup, shared_.own_place_of(address, stamp).address).region) return;
            run_.refuse(0, stamp, {},
                        "gave wgmma an A whose 64 rows go past its shared memory {here}");
          });
    }
    load(MatrixDescriptor(shape.b, shape.transposes_b), 0, shape.cols, shape, read_by(0), true);
    if (!has_bytes(shape.type)) compute(shape.cols);

    for (uint32_t thread = 0; thread != warpgroup_threads; ++thread) {
      hold(threads[thread], thread, time);
      run_.wake(slot, first + thread);
    }
    order_.enter(self);
  }

  void check_uniform(const Thread* threads) {
    const auto key = [](const WgmmaOperands& it) {
      return std::tuple(it.a, it.b, it.cols, it.type, it.adds, it.transposes_a, it.transposes_b);
    };
    for (int thread = 1; thread != warpgroup_threads; ++thread) {
      if (key(*threads[thread].operands) == key(*threads[0].operands)) continue;
      run_.refuse(0, threads[thread].issue, threads[0].issue,
                  "gave one wgmma different operands in its warpgroup: {here}, and {there}");
    }
  }

  void gather_a(const Thread* threads) {
    for (int thread = 0; thread != warpgroup_threads; ++thread) {
      const WgmmaOperands& operands = *threads[thread].operands;
      for (int i = 0; i != 8; ++i) {
        const auto [row, k] = fragment_element(thread, i);
        a_[row][k] =
            widen(operands.a_registers[i / 2] >> 16 * (i % 2), operands.type == WgmmaType::bf16);
      }
    }
  }

  /// A warp reads its own rows of A, and all of B.
  void load(const MatrixDescriptor& matrix, int first, int end, const WgmmaOperands& shape,
            const Stamp& stamp, bool is_b) {
    matrix.each_chunk(first, end, [&](uint32_t address, Element at, Element step) {
      const SharedPlace place = shared_.own_place_of(address, stamp);
      if (is_b) memory_.check_for_warpgroup(place.address, 16, stamp);
      if (!is_b) memory_.check(place.address, 16, stamp, place.slot);
      if (has_bytes(shape.type)) {
        const auto* const bytes = reinterpret_cast<const uint8_t*>(shared_.bytes(place));
        float* const line = (is_b ? columns_ : a_)[at.row] + 2 * at.col;
        for (int i = 0; i != 16; ++i) line[i] = widen_byte(bytes[i], shape.type);
        return;
      }
      uint16_t halves[8];
      memcpy(halves, shared_.bytes(place), 16);
      for (int i = 0; i != 8; ++i) {
        // A TF32 element takes the place of two, of which the other is 0.
        (is_b ? b_[at.col][at.row] : a_[at.row][at.col]) =
            shape.type != WgmmaType::tf32 ? widen(halves[i], shape.type == WgmmaType::bf16)
            : i % 2 == 0 ? from_bits(uint32_t(halves[i + 1]) << 16 | (halves[i] & 0xe000))
                         : 0;
        at.row += step.row, at.col += step.col;
      }
    });
  }

  void compute(uint32_t cols) {
    for (int row = 0; row != wgmma_rows; ++row) {
      for (uint32_t left = 0; left != cols; left += 8) {
        float sums[8] = {};
        for (int k = 0; k != wgmma_depth; ++k) {
          for (int i = 0; i != 8; ++i) sums[i] += a_[row][k] * b_[k][left + i];
        }
        std::copy(sums, sums + 8, &product_[row][left]);
      }
    }
  }

  /// Products of one shape may follow each other into the same accumulators, with no wait.
  void hold(Thread& thread, int place, uint32_t time) {
    const WgmmaOperands& operands = *std::exchange(thread.operands, nullptr);
    const uint32_t len = operands.cols / 2;
    const uintptr_t begin = uintptr_t(operands.sums), end = begin + len * sizeof(float);
    const uintptr_t a = uintptr_t(operands.a_registers);
    drop(thread, [=](const Held& held) { return held.begin == a && held.sums.empty(); });
    if (a != 0) thread.held.push_back({a, a + 16, time, thread.issue});
    const auto meets = [=](const Held& held) { return begin < held.end && held.begin < end; };
    auto held = std::find_if(thread.held.begin(), thread.held.end(), meets);
    if (held == thread.held.end()) {
      held = thread.held.insert(held, {begin, end, 0, {}, {operands.sums, operands.sums + len}});
    } else if (held->begin != begin || held->sums.size() != len) {
      refuse_touch(thread.issue, *held);
    }
    held->time = thread.last_issued = time, held->issue = thread.issue;
    for (uint32_t i = 0; i != len; ++i) {
      const auto [row, col] = fragment_element(place, i);
      float& sum = held->sums[i];
      if (has_bytes(operands.type)) {
        sum = add_bytes(operands.adds ? sum : 0, row, col, operands.type);
      } else {
        sum = operands.adds ? sum + product_[row][col] : product_[row][col];
      }
    }
  }

  float add_bytes(float sum, int row, int col, WgmmaType type) const {
    if (type != WgmmaType::s8) return add_coarsely(sum, a_[row], columns_[col]);
    // A float holds these 32 products exactly. A row that is dropped has NaNs.
    float product = 0;
    for (int k = 0; k != 2 * wgmma_depth; ++k) product += a_[row][k] * columns_[col][k];
    uint32_t bits;
    memcpy(&bits, &sum, 4);
    return from_bits(bits + (product == product ? uint32_t(int(product)) : 0x7badbad));
  }

  Run& run_;
  Order& order_;
  Memory& memory_;
  SharedMemory& shared_;
  PerThread<Thread> threads_;
  std::map<uint32_t, Warpgroup> blocks_[max_slots];
  float a_[wgmma_rows][2 * wgmma_depth], b_[wgmma_depth][256], product_[wgmma_rows][256];
  /// B, if it has bytes.
  float columns_[256][2 * wgmma_depth];
};

}  // namespace tilekit::checker
