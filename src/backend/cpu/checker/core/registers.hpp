// `setmaxnreg`: the warpgroups of a block share one file of registers.
#pragma once

#include "run.hpp"

namespace tilekit::checker {

/// Only the assembler knows what a warpgroup starts with, so one that has set nothing counts as
/// having the least.
class RegisterFile {
 public:
  explicit RegisterFile(Run& run) : run_(run), order_(run.order) {}

  void begin_block(uint32_t slot) { blocks_[slot] = {}; }

  Status set(uint32_t count, bool grows, uintptr_t pc) {
    Block& block = blocks_[order_.slot()];
    const Request request{run_.stamp(Access::read, pc), count};
    ++block.calls[request.stamp.thread / 128],
        block.last[request.stamp.thread / 128] = request.stamp;
    if (grows) {
      block.waiting.push_back(request);
    } else if (!grant(block, request)) {
      run_.refuse(0, request.stamp, block.last_growth,
                  "kept %u registers {here}, which leaves too few for what it took {there}; the "
                  "warpgroups of a block have 512 for each thread between them",
                  count);
    }
    const auto is_granted = [&](const Request& waiting) {
      if (!grant(block, waiting)) return false;
      block.last_growth = waiting.stamp;
      run_.wake(order_.slot(), waiting.stamp.thread);
      return true;
    };
    // Those that wait already can go on only after a release.
    const auto first = grows ? block.waiting.end() - 1 : block.waiting.begin();
    block.waiting.erase(std::remove_if(first, block.waiting.end(), is_granted),
                        block.waiting.end());
    return grows ? Status::blocked : Status::done;
  }

  void end_block() {
    const Block& block = blocks_[order_.slot()];
    for (uint32_t group = 0; group < 8; ++group) {
      if (block.calls[group] % 128 == 0) continue;
      run_.refuse(
          0, block.last[group], {},
          "changed its number of registers {here}, in only %u of its warpgroup's 128 threads",
          block.calls[group] % 128);
    }
  }

  bool describe_wait(uint32_t thread, Finding& found) const {
    for (const Request& request : blocks_[order_.slot()].waiting) {
      if (request.stamp.thread != thread) continue;
      found =
          run_.described(0, {}, {}, "for %u registers, which no warpgroup gives up", request.count);
      return true;
    }
    return false;
  }

 private:
  static constexpr uint32_t least = 24, for_each_thread = 65536 / 128;

  struct Request {
    Stamp stamp;
    uint32_t count;
  };

  struct Block {
    uint32_t counts[8] = {}, calls[8] = {};
    Stamp last[8] = {}, last_growth{};
    std::vector<Request> waiting;
  };

  bool grant(Block& block, const Request& request) const {
    const uint32_t own = request.stamp.thread / 128;
    uint32_t total = request.count;
    for (uint32_t group = 0; group * 128 < run_.setup.threads; ++group) {
      total += group == own ? 0 : std::max(least, block.counts[group]);
    }
    if (total <= for_each_thread) block.counts[own] = request.count;
    return total <= for_each_thread;
  }

  Run& run_;
  Order& order_;
  Block blocks_[max_slots];
};

}  // namespace tilekit::checker
