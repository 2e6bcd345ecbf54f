// The pipeline on Hopper: a ring of stages in shared memory, which single threads fill by
// TMA and which whole warps use up.
#pragma once

#include "../platform/registers.hpp"
#include "../platform/sm90/cluster.hpp"
#include "../platform/sm90/tma.hpp"

namespace tilekit::detail::sm90 {

/// Opens a `full` and an `empty` mbarrier in each 16 bytes from `address`. The block is a line of
/// threads, which all call it. A warp opens one barrier at a time, so they share the work.
__device__ __forceinline__ void open_stages(unsigned address, unsigned stages, unsigned producers,
                                            unsigned consumers) {
#pragma unroll 1
  for (unsigned i = uniform(threadIdx.x / 32); i < stages; i += (blockDim.x + 31) / 32) {
    if (lane_id() > 0) continue;
    hopper::Barrier{address + 16 * i}.open(producers);
    hopper::Barrier{address + 16 * i + 8}.open(consumers);
  }
  hopper::Barrier::publish();
  __syncwarp();
  cluster_announce(), cluster_await();
}

}  // namespace tilekit::detail::sm90

namespace tilekit::hopper {

/// A thread's place in the ring. With a cluster, a stage is free once the warps of all its blocks
/// are done with it, so one copy can fill it in several blocks.
class Ring {
 public:
  /// The barriers take 16 bytes of shared memory for each stage.
  static constexpr int max_stages = 32, barrier_bytes = 16 * max_stages;

  /// Every thread of the cluster makes one. Each of its `blocks` has so many threads that produce,
  /// and so many warps that consume.
  __device__ __forceinline__ Ring(void* barriers, unsigned stages, unsigned producers,
                                  unsigned warps, unsigned blocks)
      : barriers_(shared_address(barriers)),
        stages_(stages),
        blocks_(blocks),
        first_empty_(empty(0).in_block(min(unsigned(lane_id()), blocks - 1))) {
    detail::sm90::open_stages(barriers_, stages, producers, warps * blocks);
  }

  /// The stage that this thread is at, or was so many before.
  __device__ __forceinline__ unsigned stage(unsigned before = 0) const {
    return stage_ - before + (stage_ < before ? stages_ : 0);
  }

  /// Goes on to the next stage.
  __device__ __forceinline__ void advance() {
    if (++stage_ == stages_) stage_ = 0, lap_ ^= 1;
  }

  /// A producer waits for the stage to be free, and gets the barrier for its copies.
  __device__ __forceinline__ Barrier reserve(unsigned bytes) const {
    await_free();
    full(stage_).arrive_expecting(bytes);
    return full(stage_);
  }

  /// A producer that fills the stage by other means waits for it to be free.
  __device__ __forceinline__ void await_free() const { empty(stage_).await(lap_ ^ 1); }

  /// Its whole warp then says that it has written its part of this stage, or of one so many before.
  __device__ __forceinline__ void commit(unsigned before = 0) const {
    publish_writes();
    __syncwarp();
    full(stage(before)).arrive(lane_id() == 0);
  }

  /// A producer's last call. Its block must not end while another may still arrive in it.
  __device__ __forceinline__ void drain() {
#pragma unroll 1
    for (unsigned i = 0; blocks_ > 1 && i < stages_; ++i, advance()) await_free();
  }

  /// A consumer waits for the stage's bytes.
  __device__ __forceinline__ void await() const { full(stage_).await(lap_); }

  /// A consumer's warp is done with an earlier stage, if `wanted`.
  __device__ __forceinline__ void release(unsigned stage, bool wanted = true) const {
    Barrier{first_empty_.address + 16 * stage}.arrive(wanted && lane_id() < blocks_);
  }

 private:
  __device__ __forceinline__ Barrier full(unsigned i) const { return {barriers_ + 16 * i}; }
  __device__ __forceinline__ Barrier empty(unsigned i) const { return {barriers_ + 16 * i + 8}; }

  unsigned barriers_, stages_, blocks_, stage_ = 0, lap_ = 0;
  /// In the block that this lane tells.
  Barrier first_empty_;
};

}  // namespace tilekit::hopper
