// What the checker's core and the back end pass each other. ../ffi.rs is its twin.
#pragma once

#include <tilekit/platform/cpu/abi.hpp>

namespace tilekit::checker {

using detail::cpu::Access;

enum class Space : uint32_t {
  output,  // global memory that may be written
  input,   // global memory that may only be read
  shared,
  built_in,  // `threadIdx` and its kin
};

struct Axis {
  size_t count, step;
};

/// Memory that the kernel may touch: runs of bytes, repeated along some axes.
struct Region {
  uintptr_t begin, end;
  Space space;
  uint32_t rank;
  size_t run;
  /// Steps are in bytes, and the longest comes first.
  Axis axes[8];
};

struct Range {
  uintptr_t begin, end;
};

struct Setup {
  /// Those that may be written come first.
  const Region* global;
  size_t global_count;
  /// The image's thread-locals, by address.
  const Region* block;
  size_t block_count;
  /// Global memory that nothing has written, by address.
  const Range* unwritten;
  size_t unwritten_count;
  uint32_t threads, wave_size;
};

enum class Fault : uint32_t { none, outside, read_only, race, unwritten, exhausted };

/// Who made an access, and where in the code.
struct Party {
  uint64_t block;
  uint32_t thread, site;
  Access access;
};

struct Finding {
  Fault fault;
  uintptr_t address;
  Party party;
  /// The earlier access of a race.
  Party other;
};

/// A place in the code, and the site that called its function; site 0 is the entry.
struct Site {
  uintptr_t pc;
  uint32_t caller;
};

}  // namespace tilekit::checker
