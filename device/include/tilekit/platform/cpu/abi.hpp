// What an image, the scheduler and the checker pass each other. src/backend/cpu/abi.rs is its twin.
// Users may keep images, so what is new goes at the end of a type.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace tilekit::detail::cpu {

/// Each thread's stack lies in an aligned slot of this size.
inline constexpr uintptr_t stack_slot_bytes = 1 << 20;

/// The bottom of a slot: its guard, and room for the checker and the C library, which cannot be
/// abandoned half way.
inline constexpr uintptr_t stack_reserve_bytes = 128 << 10;

/// Atomics that change nothing, before the next thread gets a turn.
inline constexpr uint32_t polls_per_turn = 32;

enum class Reason : uint32_t {
  barrier,        // value: the predicate
  shuffle,        // mask, resolve, data; value: the width
  vote,           // mask, resolve, data
  poll,           // address: what was polled, if anything; value: whether memory has changed
  trap,           // file; value: the line; text: the function that would end the process, if any
  assertion,      // text, file; value: the line
  division,       // file; value: the line
  out_of_bounds,  // text: the array's type; value: the index
  misaligned,     // address; value: the alignment
  refused,        // the checker holds the finding
  blocked,        // the checker says when it may go on
  overflow,       // its stack is full
  crash,          // address; value: the signal
  gather,  // resolve, data; value: whether it orders memory; address, mask: its trail, and words
  saturation,     // file; value: the line; text: the integer's type
  uncooperative,  // a grid's barrier, in a launch that has none
};

/// Why a thread hands control back to the scheduler.
struct Wait {
  Reason reason;
  uint32_t thread;
  uint64_t block;
  uintptr_t pc;
  uint64_t value;
  uintptr_t address;
  uint64_t mask;
  /// Runs once all lanes have come, with the wave's waits by lane and the lanes that take part.
  void (*resolve)(Wait* const* lanes, uint64_t present);
  void* data;
  const char* text;
  const char* file;
};

/// The threads that took part in the latest barrier, and those whose predicate held.
struct Tally {
  uint32_t arrived, agreed;
};

enum class Access : uint32_t {
  read,
  write,
  atomic_read,
  atomic_write,
  atomic_update,
  exchange,
  compare,
  volatile_read,
  volatile_write,
  mbarrier_init,
  // The rest are asynchronous, and the last three go through the async proxy.
  cp_async_read,
  cp_async_write,
  st_async,
  tma_read,
  tma_write,
  wgmma_read,
};

/// See instructions.hpp.
struct Instruction;

enum class Status : uint32_t { done, blocked, refused };

/// The checker, as an image sees it.
struct Checker {
  /// Whether the access may happen.
  bool (*access)(Checker*, uintptr_t address, size_t bytes, Access, uintptr_t pc);
  void (*fence)(Checker*, bool device_wide);
  void (*call)(Checker*, uintptr_t return_address, uintptr_t stack_pointer);
  void (*leave)(Checker*);
  /// What each byte is of a value that a shuffle takes from an absent lane.
  uint8_t (*undefined_byte)(Checker*, uint32_t lane, uintptr_t pc);
  Status (*execute)(Checker*, Instruction*, uintptr_t pc);
  /// As `access`, for the thread's own stack, which matters only while `watches_registers`.
  bool (*access_register)(Checker*, uintptr_t address, size_t bytes, Access, uintptr_t pc);
  bool watches_registers;
};

struct Extent {
  uint32_t x, y, z;
};

struct Launch {
  Extent grid, block;
  const void* const* parameters;
  Tally (*suspend)(const void* fiber, Wait*);
  Checker* checker;
  /// Null unless it is cooperative. It counts all arrivals at the grid's barrier.
  uint64_t* arrivals;
};

/// Some threads of some blocks, by linear index.
struct Span {
  uint64_t first_block, end_block;
  uint32_t first_thread, end_thread;
};

struct Entry {
  /// Runs the span's threads in order, and stops after the first that had to wait.
  void (*run)(const Launch*, const Span*, const void* fiber);
  uint32_t max_threads;
  uint32_t parameter_count;
  const size_t* parameter_sizes;
};

/// What a system thread is running.
struct Current {
  const Launch* launch;
  const void* fiber;
  uint64_t block;
  uint32_t idle_polls;
  bool changed_memory;
  /// Null unless the unit is traced and a thread is running.
  struct Trail* trail;
};

}  // namespace tilekit::detail::cpu
