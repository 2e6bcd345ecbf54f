// Blocks of a cluster, which write each other's shared memory. Only sm_90 and later have them.
#pragma once

#include "platform.hpp"

namespace tilekit::detail {

#if defined(TILEKIT_PLATFORM_CUDA) && __CUDA_ARCH__ >= 900
inline constexpr bool has_clusters = true;

/// Counts the bytes that arrive in a block's shared memory. A barrier of the whole cluster would
/// also fence global memory and empty the first-level cache, each time.
class Inbox {
 public:
  /// One thread of the block calls it, before `cluster_announce`.
  __device__ __forceinline__ void open() {
    asm volatile(
        "mbarrier.init.shared::cta.b64 [%0], 1; fence.mbarrier_init.release.cluster;" ::"r"(
            address(this))
        : "memory");
  }

  /// One thread of the block calls it in each round.
  __device__ __forceinline__ void expect(unsigned bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address(this)),
                 "r"(bytes)
                 : "memory");
  }

  /// Stores to the same shared variable in the block of that rank, and counts it there.
  template <class T> __device__ __forceinline__ void send(unsigned rank, T* slot, T value) {
    const unsigned to = in_block(slot, rank), inbox = in_block(this, rank);
    if constexpr (!has_st_async) {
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
    } else if constexpr (is_same<T, float>) {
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
  }

  /// Waits for all the bytes of a round.
  __device__ __forceinline__ void await(unsigned round) {
    for (unsigned done = 0; !done;) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, "
          "0, p; }"
          : "=r"(done)
          : "r"(address(this)), "r"(round % 2)
          : "memory");
    }
    if constexpr (!has_st_async) asm volatile("fence.acq_rel.cluster;" ::: "memory");
  }

 private:
  /// CUDA 12.0 lacks it. There a plain store is counted apart, between a release and an acquire.
  static constexpr bool has_st_async = __CUDACC_VER_MAJOR__ > 12 || __CUDACC_VER_MINOR__ > 0;

  static __device__ __forceinline__ unsigned address(const void* shared) {
    return unsigned(__cvta_generic_to_shared(shared));
  }

  static __device__ __forceinline__ unsigned in_block(const void* shared, unsigned rank) {
    unsigned there;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(there) : "r"(address(shared)), "r"(rank));
    return there;
  }

  uint64_t state_;
};

/// Says that this thread has started. A block's memory may be written only after that.
__device__ __forceinline__ void cluster_announce() {
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}

/// Waits until every thread of the cluster has announced itself.
__device__ __forceinline__ void cluster_await() {
  asm volatile("barrier.cluster.wait;" ::: "memory");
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
__device__ __forceinline__ void cluster_await() {}
#endif

}  // namespace tilekit::detail
