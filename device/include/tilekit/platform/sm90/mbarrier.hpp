// Hopper's mbarrier. Addresses are in shared memory.
#pragma once

#include "../ptx.hpp"

namespace tilekit::hopper {

/// The address in shared memory that a pointer stands for.
__device__ __forceinline__ unsigned shared_address(const void* pointer) {
  return unsigned(__cvta_generic_to_shared(pointer));
}

/// The same place in the cluster's block of that rank.
__device__ __forceinline__ unsigned address_in_block(unsigned address, unsigned rank) {
  unsigned there;
#ifdef TILEKIT_DETAIL_CPU_CHECKED
  there = detail::cpu::execute(detail::cpu::Opcode::mapa, rank, 0, address);
#else
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(there) : "r"(address), "r"(rank));
#endif
  return there;
}

/// An mbarrier: eight bytes that complete a phase when all arrivals, and all expected bytes, have
/// come.
struct Barrier {
  unsigned address;

  /// One thread calls it, before the block's or the cluster's barrier.
  __device__ __forceinline__ void open(unsigned arrivals) const {
    TILEKIT_DETAIL_PTX(execute(Opcode::mbarrier_init, arrivals, address),
                       "mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address),
                       "r"(arrivals) : "memory");
  }

  /// Lets the cluster and TMA see the barriers that this thread has opened.
  static __device__ __forceinline__ void publish() {
    TILEKIT_DETAIL_PTX(execute(Opcode::fence_mbarrier_init),
                       "fence.mbarrier_init.release.cluster;" :: : "memory");
  }

  __device__ __forceinline__ void arrive_expecting(unsigned bytes) const {
    TILEKIT_DETAIL_PTX(execute(Opcode::mbarrier_arrive, bytes, address),
                       "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address),
                       "r"(bytes) : "memory");
  }

  /// The same barrier in the cluster's block of that rank. It is only for `arrive`.
  __device__ __forceinline__ Barrier in_block(unsigned rank) const {
    return {address_in_block(address, rank)};
  }

  __device__ __forceinline__ void arrive(bool wanted = true) const {
    TILEKIT_DETAIL_PTX(
        wanted && execute(Opcode::mbarrier_arrive, 0, address),
        "{ .reg .pred p; setp.ne.b32 p, %1, 0; @p mbarrier.arrive.shared::cluster.b64 _, [%0]; }" ::
            "r"(address),
        "r"(unsigned(wanted)) : "memory");
  }

  /// Waits for the end of the phase of that parity.
  __device__ __forceinline__ void await(unsigned parity) const {
    TILEKIT_DETAIL_PTX(
        execute(Opcode::mbarrier_wait, parity, address),
        "{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;"
        "@!p bra again; }" ::"r"(address),
        "r"(parity) : "memory");
  }
};

}  // namespace tilekit::hopper
