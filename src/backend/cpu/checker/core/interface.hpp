// What the checker's core and the back end pass each other. ../ffi.rs is its twin.
#pragma once

#include <tilekit/platform/cpu/instructions.hpp>

namespace tilekit::checker {

using detail::cpu::Access;
using detail::cpu::Status;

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

/// Each resident block has a slot, and those of a cluster are neighbours in the order of their
/// ranks.
inline constexpr uint32_t max_slots = 8;

/// What only the line table can tell of a site.
struct SiteFacts {
  /// The same for sites that come from one expression of the source.
  uint64_t expression;
  bool may_race;
};

/// The requests that warps made from one site, the transactions that they took, and the fewest
/// that could have moved their bytes.
struct Traffic {
  uint32_t site;
  bool is_shared, writes;
  uint64_t requests, transactions, fewest;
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
  /// The most that the record of global memory may take.
  size_t memory_limit;
  uint32_t threads, wave_size, cluster_blocks;
  /// Whether threads can order their work by more than barriers and flags, as on sm_90.
  bool has_mbarriers;
  /// What shuffles take from absent lanes: `filler` at `filled_pc`, or everywhere if that is 0.
  uint8_t filler;
  uintptr_t filled_pc;
  bool counts_traffic, has_waivers;
  /// It is given a site's return addresses, from the innermost.
  SiteFacts (*ask)(const void* context, const uintptr_t* calls, size_t count);
  const void* context;
};

/// What the posing device writes in place of a `CUtensorMap`. The fastest axis comes first.
struct TensorMap {
  uint64_t seal;
  uintptr_t address;
  uint64_t shape[4], stride_bytes[4];
  uint32_t box[2], element_bytes, swizzle_bytes;
};

inline constexpr uint64_t tensor_map_seal = 0x70616d2d656c6974;

enum class Fault : uint32_t { none, outside, read_only, race, unwritten, exhausted, described };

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
  /// For `described`, a sentence. `{element}` stands for the address, `{here}` for the party's
  /// whereabouts and `{there}` for the other's.
  char text[320];
};

/// A place in the code, and the site that called its function; site 0 is the entry.
struct Site {
  uintptr_t pc;
  uint32_t caller;
};

}  // namespace tilekit::checker
