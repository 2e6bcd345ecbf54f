// A stand-in for HIP's runtime: its state, and how it runs work.
//
// Work runs as late as HIP's rules allow: only when the host waits for it, or for something after
// it. Each stream also carries a vector clock, so two conflicting uses of memory with no order
// between them are reported whichever happens to run first.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

/// For each stream, how many of its steps are known to have run.
using Clock = std::map<const struct Queue*, size_t>;

struct Access {
  const void* start;
  size_t bytes;
  bool writes;
};

struct Work {
  std::vector<Access> accesses;
  std::function<void()> run;
  /// A module or graph that must outlive the work.
  const void* needs = nullptr;
};

struct Queue {
  int card;
  std::deque<Work> pending;
  size_t done = 0;
  Clock clock;
  std::unique_ptr<std::vector<Work>> captured;
  bool destroyed = false;
};

struct Memory {
  struct Use {
    Access access;
    const Queue* queue;
    size_t step;
  };
  enum Kind { plain, pooled, pinned } kind;
  int card;
  size_t bytes;
  bool freed = false;
  std::vector<Use> uses;
  /// The streams that the pool would give it to, while its free is still queued.
  std::set<const Queue*> safe_for;
  size_t frees = 0;
};

struct Handle {
  std::string kind;
  int card;
};

constexpr size_t card_bytes = 256 << 20;

inline std::recursive_mutex mutex;
inline thread_local int current_card = 0;
inline thread_local hipError_t last_error = hipSuccess;
inline thread_local hipStreamCaptureMode capture_mode = hipStreamCaptureModeGlobal;
/// A stream whose capture, in the global mode, forbids other threads some calls.
inline const Queue* global_capture = nullptr;
inline std::map<const void*, Handle> handles;
inline std::map<char*, Memory> memory;
inline std::vector<Queue*> queues;
inline Clock host_clock;
inline std::string broken_rules;
inline hipError_t sticky_error = hipSuccess;

const std::vector<std::string>& cards();
/// Counts a call, and says what it is to fail with.
hipError_t planned_status(const char* function);
hipError_t break_rule(const char* function, const char* rule);

void merge(Clock& into, const Clock& from);
hipError_t submit(const char* function, Queue& queue, Work work);
/// Runs a stream's first `steps` steps, and what they wait for.
void advance(Queue& queue, size_t steps);
void finish(Queue& queue);
bool is_needed(const void* handle);
/// The block that holds a whole range, or null.
Memory* memory_at(const void* start, size_t bytes);

template <class T> T* open_handle(const char* kind, T* object) {
  handles[object] = {kind, current_card};
  return object;
}

#define LOCK const std::lock_guard lock(mutex)
#define ENTER \
  LOCK;       \
  if (const hipError_t planned = planned_status(__func__)) return planned
// A call that gives something back does so even when it reports a failure, so that whatever is
// left at the end is the caller's leak.
#define ENTER_RELEASE \
  LOCK;               \
  const hipError_t planned = planned_status(__func__)
#define REQUIRE(condition, rule) \
  if (!(condition)) return break_rule(__func__, rule)
#define REQUIRE_HANDLE(handle, expected)                                                   \
  REQUIRE(handles.count(handle) && handles[handle].kind == expected, "no such " expected); \
  REQUIRE(handles[handle].card == current_card, "the " expected "'s card is not the current one")
#define REQUIRE_NO_GLOBAL_CAPTURE                                         \
  REQUIRE(!global_capture || capture_mode == hipStreamCaptureModeRelaxed, \
          "it ruins another library's capture")

struct ihipStream_t : Queue {};
