// How far a thread has come, in the order in which a wave in lockstep would run its lanes.
//
// Words with no mask are for the lanes that are there together. A unit that has them is compiled
// with its blocks in the order of the source, and with a hook in each.
#pragma once

#include "../integers.hpp"

#define TILEKIT_INLINE __attribute__((always_inline))

namespace tilekit::detail::cpu {

/// For each call in progress: its depth, the ends of the loops that it is in, from the outermost,
/// each with its turns, and then its place. Of two trails, the one that sorts first is behind.
struct Trail {
  static constexpr uint32_t capacity = 128;

  struct Step {
    uintptr_t pc, visits;
  } steps[capacity];
  uint32_t len, first_of_call;
  /// Calls too deep to be followed.
  uint32_t skipped;
  uintptr_t last;

  TILEKIT_INLINE void clear() { len = first_of_call = skipped = last = 0; }

  TILEKIT_INLINE uintptr_t depth_of(const void* frame) const {
    return uintptr_t(this) - uintptr_t(frame);
  }

  /// Whatever lies before this place is over.
  TILEKIT_INLINE void visit(uintptr_t pc) {
    if (skipped != 0) return;
    while (len > first_of_call && steps[len - 1].pc < pc) --len;
    if (len > first_of_call && steps[len - 1].pc == pc) {
      ++steps[len - 1].visits;
    } else if (len < capacity) {
      steps[len++] = {pc, 1};
    }
    last = pc;
  }

  /// The hooks that one function calls have one `frame`. A function that touches no memory has no
  /// hook at its entry, and cannot wait either.
  TILEKIT_INLINE void enter_block(uintptr_t pc, const void* frame) {
    if (skipped != 0 || first_of_call == 0 || steps[first_of_call - 1].pc != depth_of(frame))
      return;
    if (pc <= last) visit(last);
    last = pc;
  }

  TILEKIT_INLINE void call(uintptr_t from, const void* frame) {
    visit(from);
    if (skipped != 0 || len == capacity) return void(++skipped);
    steps[len++] = {depth_of(frame), first_of_call};
    first_of_call = len, last = 0;
  }

  TILEKIT_INLINE void leave() {
    if (skipped != 0) return void(--skipped);
    len = first_of_call - 1;
    first_of_call = steps[len].visits, last = steps[len - 1].pc;
  }
};

}  // namespace tilekit::detail::cpu

#undef TILEKIT_INLINE
