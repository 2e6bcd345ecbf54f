// Vector clocks over the agents of one cluster: its threads, then its asynchronous units.
#pragma once

#include <stdint.h>

#include <algorithm>
#include <memory>
#include <vector>

namespace tilekit::checker {

/// For each agent, the time before which all that it did is known. A missing one is 0.
using Times = std::vector<uint32_t>;

/// It never changes, so the threads that know the same share one. Null knows nothing.
using Clock = std::shared_ptr<const Times>;

inline uint32_t time_of(const Clock& clock, uint32_t agent) {
  return clock && agent < clock->size() ? (*clock)[agent] : 0;
}

inline void raise(Times& times, uint32_t first_agent, uint32_t count, uint32_t time) {
  if (times.size() < first_agent + count) times.resize(first_agent + count);
  for (uint32_t i = first_agent; i != first_agent + count; ++i) times[i] = std::max(times[i], time);
}

inline void raise(Times& times, const Clock& clock) {
  if (!clock) return;
  if (times.size() < clock->size()) times.resize(clock->size());
  uint32_t* __restrict const to = times.data();
  const uint32_t* __restrict const from = clock->data();
  for (size_t i = 0, end = clock->size(); i != end; ++i) to[i] = std::max(to[i], from[i]);
}

inline Clock frozen(Times times) {
  return times.empty() ? nullptr : std::make_shared<const Times>(std::move(times));
}

/// Joins clocks. It remembers the last pair, as the lanes of a wave ask for the same in turn.
class Joiner {
 public:
  void join(Clock& to, const Clock& more) {
    if (!more || to == more) return;
    if (to && (to != first_ || more != second_)) {
      Times times = *to;
      raise(times, more);
      both_ = times == *more ? more : times == *to ? to : frozen(std::move(times));
      first_ = to, second_ = more;
    }
    to = to ? both_ : more;
  }

 private:
  Clock first_, second_, both_;
};

}  // namespace tilekit::checker
