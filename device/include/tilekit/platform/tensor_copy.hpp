// Hopper's copy engine, and the barriers that count its bytes. Addresses are in shared memory.
#pragma once

#include "tensor_map.hpp"

namespace tilekit::hopper {

/// The address in shared memory that a pointer stands for.
__device__ __forceinline__ unsigned shared_address(const void* pointer) {
  return unsigned(__cvta_generic_to_shared(pointer));
}

/// Eight bytes that complete a phase when all arrivals, and all expected bytes, have come.
struct Barrier {
  unsigned address;

  /// One thread calls it, before the cluster's barrier.
  __device__ __forceinline__ void open(unsigned arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals)
                 : "memory");
  }

  /// Lets the cluster and the copy engine see the barriers that this thread has opened.
  static __device__ __forceinline__ void publish() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }

  __device__ __forceinline__ void arrive_expecting(unsigned bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }

  /// The same barrier in the cluster's block of that rank. It is only for `arrive`.
  __device__ __forceinline__ Barrier in_block(unsigned rank) const {
    Barrier there;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(there.address) : "r"(address), "r"(rank));
    return there;
  }

  __device__ __forceinline__ void arrive(bool wanted = true) const {
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %1, 0; @p mbarrier.arrive.shared::cluster.b64 _, [%0]; }" ::
            "r"(address),
        "r"(unsigned(wanted))
        : "memory");
  }

  /// Waits for the end of the phase of that parity.
  __device__ __forceinline__ void await(unsigned parity) const {
    asm volatile(
        "{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;"
        "@!p bra again; }" ::"r"(address),
        "r"(parity)
        : "memory");
  }
};

/// Where a tile starts in a map's view. The index of an axis that it lacks is 0.
struct Corner {
  int outer, inner, row, col;
};

/// Starts to fetch a map, which the first copy would else wait for.
template <class Map> __device__ __forceinline__ void prefetch(const Map& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

/// Starts a tile's copy to shared memory. What lies outside the view arrives as zeros.
template <class T>
__device__ __forceinline__ void load_tile(unsigned to, const TensorMap<T>& map, Corner at,
                                          Barrier done) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(to),
      "l"(&map), "r"(at.col), "r"(at.row), "r"(at.inner), "r"(at.outer), "r"(done.address)
      : "memory");
}

/// The same, to the same address and barrier in each block that has its bit in `ranks`.
template <class T>
__device__ __forceinline__ void load_tile(unsigned to, const TensorMap<T>& map, Corner at,
                                          Barrier done, uint16_t ranks) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(to),
      "l"(&map), "r"(at.col), "r"(at.row), "r"(at.inner), "r"(at.outer), "r"(done.address),
      "h"(ranks)
      : "memory");
}

/// Lets the copy engine see this thread's writes to shared memory.
__device__ __forceinline__ void publish_writes() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// Starts a tile's copy from shared memory. Rows outside the view are dropped.
template <class T>
__device__ __forceinline__ void store_tile(const TensorMapMut<T>& map, Corner at, unsigned from) {
  asm volatile(
      "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];" ::"l"(
          &map),
      "r"(at.col), "r"(at.row), "r"(at.inner), "r"(at.outer), "r"(from)
      : "memory");
}

/// Makes a group of this thread's stores since the last one.
__device__ __forceinline__ void end_store_group() {
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

/// Waits until all but this thread's last `Pending` groups have read their shared memory.
template <int Pending> __device__ __forceinline__ void await_store_groups() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

}  // namespace tilekit::hopper
