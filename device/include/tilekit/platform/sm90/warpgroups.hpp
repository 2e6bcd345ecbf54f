// How warpgroups, of four warps each, share a Hopper multiprocessor. It needs the target sm_90a.
#pragma once

#include "../ptx.hpp"

namespace tilekit::hopper {

/// Waits until `Threads` have come to the named barrier of that number, from 1 to 15. Whole warps
/// call it.
template <int Threads> __device__ __forceinline__ void sync_named(int number) {
  TILEKIT_DETAIL_PTX(bar(Opcode::bar_sync, number, Threads), "bar.sync %0, %1;" ::"r"(number),
                     "n"(Threads) : "memory");
}

/// Counts among those threads, and goes on.
template <int Threads> __device__ __forceinline__ void arrive_named(int number) {
  TILEKIT_DETAIL_PTX(bar(Opcode::bar_arrive, number, Threads), "bar.arrive %0, %1;" ::"r"(number),
                     "n"(Threads) : "memory");
}

/// Ping-pong: warpgroups use the tensor cores in turn, so that the others' arithmetic fills
/// the time. It takes the block's named barriers 1 to `Groups`. All groups take as many turns.
template <int Groups> class Turns {
 public:
  __device__ __forceinline__ explicit Turns(int group)
      : own_(1 + group), next_(1 + (group + 1) % Groups) {
    if (next_ == 1) pass();
  }

  /// Waits for this group's turn.
  __device__ __forceinline__ void take() const { sync_named<256>(own_); }

  /// Gives the turn to the next group.
  __device__ __forceinline__ void pass() const { arrive_named<256>(next_); }

  /// Leaves no barrier half full.
  __device__ __forceinline__ void close() const {
    if (own_ == 1) take();
  }

 private:
  int own_, next_;
};

/// Gives up registers, so that each thread of these four warps has `Count`.
template <int Count> __device__ __forceinline__ void shrink_registers() {
  TILEKIT_DETAIL_PTX(execute(Opcode::setmaxnreg_dec, Count),
                     "setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

/// Waits for more registers, until each thread of these four warps has `Count`.
template <int Count> __device__ __forceinline__ void grow_registers() {
  TILEKIT_DETAIL_PTX(execute(Opcode::setmaxnreg_inc, Count),
                     "setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

}  // namespace tilekit::hopper
