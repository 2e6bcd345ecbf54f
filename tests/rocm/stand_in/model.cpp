#include "model.hpp"

#include <algorithm>
#include <cstdlib>
#include <sstream>

namespace {

std::map<std::string, size_t> calls;
long calls_until_failure = -1;
hipError_t failure;
std::string failed_function;

bool overlap(const Access& a, const Access& b) {
  const auto *first = static_cast<const char*>(a.start),
             *second = static_cast<const char*>(b.start);
  return first < second + b.bytes && second < first + a.bytes;
}

}  // namespace

const std::vector<std::string>& cards() {
  static const auto targets = [] {
    std::vector<std::string> targets;
    std::istringstream list(getenv("STAND_IN_CARDS"));
    for (std::string target; list >> target;) targets.push_back(target);
    return targets;
  }();
  return targets;
}

hipError_t planned_status(const char* function) {
  ++calls[function];
  if (calls_until_failure-- == 0) {
    failed_function = function;
    if (failure == hipErrorIllegalAddress) sticky_error = failure;
    return last_error = failure;
  }
  // Choosing a card does not involve the card.
  if (!strcmp(function, "hipGetDevice") || !strcmp(function, "hipSetDevice")) return hipSuccess;
  return sticky_error ? last_error = sticky_error : hipSuccess;
}

hipError_t break_rule(const char* function, const char* rule) {
  broken_rules += std::string(function) + ": " + rule + "\n";
  return last_error = hipErrorInvalidValue;
}

void merge(Clock& into, const Clock& from) {
  for (const auto& [queue, steps] : from) into[queue] = std::max(into[queue], steps);
}

Memory* memory_at(const void* start, size_t bytes) {
  char* const first = static_cast<char*>(const_cast<void*>(start));
  auto after = memory.upper_bound(first);
  if (after == memory.begin()) return nullptr;
  auto& [base, block] = *--after;
  return first + bytes <= base + block.bytes ? &block : nullptr;
}

hipError_t submit(const char* function, Queue& queue, Work work) {
  if (queue.captured) {
    queue.captured->push_back(std::move(work));
    return hipSuccess;
  }
  merge(queue.clock, host_clock);
  for (const Access& access : work.accesses) {
    Memory* const block = memory_at(access.start, access.bytes);
    if (!block || block->freed) return break_rule(function, "the memory is not allocated");
    if (block->kind != Memory::pinned && block->card != queue.card) {
      return break_rule(function, "the memory is another card's");
    }
    for (const Memory::Use& use : block->uses) {
      const bool conflicts = (use.access.writes || access.writes) && overlap(use.access, access);
      if (conflicts && queue.clock[use.queue] < use.step) {
        return break_rule(function, "it races with work on another stream");
      }
    }
  }
  const size_t step = ++queue.clock[&queue];
  for (const Access& access : work.accesses) {
    auto& uses = memory_at(access.start, access.bytes)->uses;
    const auto is_past = [](const Memory::Use& use) { return use.step <= host_clock[use.queue]; };
    uses.erase(std::remove_if(uses.begin(), uses.end(), is_past), uses.end());
    uses.push_back({access, &queue, step});
  }
  queue.pending.push_back(std::move(work));
  return hipSuccess;
}

void advance(Queue& queue, size_t steps) {
  for (; queue.done < steps; ++queue.done) {
    const Work work = std::move(queue.pending.front());
    queue.pending.pop_front();
    work.run();
  }
}

void finish(Queue& queue) {
  advance(queue, queue.clock[&queue]);
  merge(host_clock, queue.clock);
}

bool is_needed(const void* handle) {
  for (const Queue* queue : queues) {
    for (const Work& work : queue->pending) {
      // A card that has faulted runs nothing more.
      if (work.needs == handle && !sticky_error) return true;
    }
  }
  return false;
}

// What the tests call.
extern "C" {

/// Makes the call after the next `skipped` fail, once; none if `skipped` is negative.
void stand_in_fail(long skipped, int status) {
  LOCK;
  calls_until_failure = skipped;
  failure = hipError_t(status);
  failed_function.clear();
}

const char* stand_in_failed_function() { return failed_function.c_str(); }

size_t stand_in_calls(const char* function) {
  LOCK;
  return calls[function];
}

size_t stand_in_handles() {
  LOCK;
  return handles.size();
}

size_t stand_in_pending_steps() {
  LOCK;
  size_t steps = 0;
  for (const Queue* queue : queues) steps += queue->pending.size();
  return steps;
}

/// The rules broken since the last report, and all that has not been given back, a line each.
const char* stand_in_report() {
  LOCK;
  static std::string report;
  report = std::move(broken_rules);
  broken_rules.clear();
  for (const auto& [handle, about] : handles) report += "leaked: " + about.kind + "\n";
  for (const auto& [start, block] : memory) {
    if (!block.freed) report += "leaked: " + std::to_string(block.bytes) + " bytes\n";
  }
  if (capture_mode != hipStreamCaptureModeGlobal) report += "the thread's capture mode changed\n";
  if (last_error) report += "the thread's last error was left set\n";
  return report.c_str();
}
}
