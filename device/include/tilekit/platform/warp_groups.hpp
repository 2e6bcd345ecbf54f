// How groups of four warps share a Hopper multiprocessor. It needs the target sm_90a.
#pragma once

#include "platform.hpp"

namespace tilekit::hopper {

/// Groups of four warps that use the matrix units in turn, so that the others' arithmetic fills
/// the time. It takes the block's barriers 1 to `Groups`. All groups take as many turns.
template <int Groups> class Turns {
 public:
  __device__ __forceinline__ explicit Turns(int group)
      : own_(1 + group), next_(1 + (group + 1) % Groups) {
    if (next_ == 1) pass();
  }

  /// Waits for this group's turn.
  __device__ __forceinline__ void take() const {
    asm volatile("bar.sync %0, 256;" ::"r"(own_) : "memory");
  }

  /// Gives the turn to the next group.
  __device__ __forceinline__ void pass() const {
    asm volatile("bar.arrive %0, 256;" ::"r"(next_) : "memory");
  }

  /// Leaves no barrier half full.
  __device__ __forceinline__ void close() const {
    if (own_ == 1) take();
  }

 private:
  int own_, next_;
};

/// Gives up registers, so that each thread of these four warps has `Count`.
template <int Count> __device__ __forceinline__ void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

/// Waits for more registers, until each thread of these four warps has `Count`.
template <int Count> __device__ __forceinline__ void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

}  // namespace tilekit::hopper
