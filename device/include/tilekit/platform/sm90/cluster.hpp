// Blocks of a cluster, which write each other's shared memory. Only sm_90 and later have them.
#pragma once

#include "../ptx.hpp"

#if TILEKIT_DETAIL_PTX_ARCH >= 900
#include "mbarrier.hpp"
#endif

namespace tilekit::detail {

#if TILEKIT_DETAIL_PTX_ARCH >= 900
inline constexpr bool has_clusters = true;

// CUDA 12.0. There a plain store is counted apart, between a release and an acquire.
#if defined(TILEKIT_PLATFORM_CUDA) && __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ == 0
#define TILEKIT_LACKS_ST_ASYNC
#endif

/// Counts the bytes that arrive in a block's shared memory. A barrier of the whole cluster would
/// also fence global memory and empty the first-level cache, each time.
class Inbox {
 public:
  /// One thread of the block calls it, before `cluster_announce`.
  __device__ __forceinline__ void open() { barrier().open(1), hopper::Barrier::publish(); }

  /// One thread of the block calls it in each round.
  __device__ __forceinline__ void expect(unsigned bytes) { barrier().arrive_expecting(bytes); }

  /// Stores to the same shared variable in the block of that rank, and counts it there.
  template <class T> __device__ __forceinline__ void send(unsigned rank, T* slot, T value) {
    const unsigned to = hopper::address_in_block(hopper::shared_address(slot), rank);
    const unsigned inbox = barrier().in_block(rank).address;
#ifdef TILEKIT_DETAIL_CPU_CHECKED
    cpu::execute(cpu::Opcode::st_async, sizeof(T), inbox, to, &value);
#elif defined(TILEKIT_LACKS_ST_ASYNC)
    if constexpr (is_same<T, float>) {
      asm volatile("st.shared::cluster.f32 [%0], %1;" ::"r"(to), "f"(value) : "memory");
    } else {
      asm volatile("st.shared::cluster.f64 [%0], %1;" ::"r"(to), "d"(value) : "memory");
    }
    asm volatile(
        "fence.acq_rel.cluster;"
        "mbarrier.complete_tx.relaxed.cluster.shared::cluster.b64 [%0], %1;" ::"r"(inbox),
        "n"(sizeof(T))
        : "memory");
#else
    if constexpr (is_same<T, float>) {
      asm volatile(
          "st.async.shared::cluster.mbarrier::complete_tx::bytes.f32 [%0], %1, [%2];" ::"r"(to),
          "f"(value), "r"(inbox)
          : "memory");
    } else {
      asm volatile(
          "st.async.shared::cluster.mbarrier::complete_tx::bytes.f64 [%0], %1, [%2];" ::"r"(to),
          "d"(value), "r"(inbox)
          : "memory");
    }
#endif
  }

  /// Waits for all the bytes of a round.
  __device__ __forceinline__ void await(unsigned round) {
    barrier().await(round % 2);
#ifdef TILEKIT_LACKS_ST_ASYNC
    asm volatile("fence.acq_rel.cluster;" ::: "memory");
#endif
  }

 private:
  __device__ __forceinline__ hopper::Barrier barrier() const {
    return {hopper::shared_address(this)};
  }

  uint64_t state_;
};

#undef TILEKIT_LACKS_ST_ASYNC

/// Says that this thread has started. A block's memory may be written only after that.
__device__ __forceinline__ void cluster_announce() {
  TILEKIT_DETAIL_PTX(execute(Opcode::cluster_arrive, false),
                     "barrier.cluster.arrive.relaxed;" :: : "memory");
}

/// The same, and the others then see what this thread has written.
__device__ __forceinline__ void cluster_release() {
  TILEKIT_DETAIL_PTX(execute(Opcode::cluster_arrive, true),
                     "barrier.cluster.arrive;" :: : "memory");
}

/// Waits until every thread of the cluster has announced itself.
__device__ __forceinline__ void cluster_await() {
  TILEKIT_DETAIL_PTX(execute(Opcode::cluster_wait), "barrier.cluster.wait;" :: : "memory");
}
#else
inline constexpr bool has_clusters = false;

struct Inbox {
  __device__ void open() {}
  __device__ void expect(unsigned) {}
  template <class T> __device__ void send(unsigned, T*, T) {}
  __device__ void await(unsigned) {}
};

__device__ __forceinline__ void cluster_announce() {}
__device__ __forceinline__ void cluster_release() {}
__device__ __forceinline__ void cluster_await() {}
#endif

}  // namespace tilekit::detail

namespace tilekit::hopper {

/// `__syncthreads` for the whole cluster.
__device__ __forceinline__ void sync_cluster() {
  detail::cluster_release(), detail::cluster_await();
}

}  // namespace tilekit::hopper
