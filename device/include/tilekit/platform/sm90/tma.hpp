// TMA, Hopper's tensor memory accelerator. Addresses are in shared memory.
#pragma once

#include "../load_hints.hpp"
#include "mbarrier.hpp"
#include "tensor_map.hpp"

namespace tilekit::hopper {

/// The coordinates at which a tile starts in a map's view. That of an axis that it lacks is 0.
struct Corner {
  int outer, inner, row, col;
};

/// Starts to fetch a map, which the first copy would else wait for.
template <class Map> __device__ __forceinline__ void prefetch(const Map& map) {
  TILEKIT_DETAIL_PTX(, "prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

/// Starts a tile's copy to shared memory. What lies outside the view arrives as zeros.
template <class T>
__device__ __forceinline__ void load_tile(unsigned to, const TensorMap<T>& map, Corner at,
                                          Barrier done) {
  TILEKIT_DETAIL_PTX(
      tma(Opcode::tma_load, 0, done.address, to, {&map, {at.col, at.row, at.inner, at.outer}}),
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(to),
      "l"(&map), "r"(at.col), "r"(at.row), "r"(at.inner), "r"(at.outer),
      "r"(done.address) : "memory");
}

template <class T>
__device__ __forceinline__ void load_tile(unsigned to, const TensorMap<T>& map, Corner at,
                                          Barrier done, Streaming) {
  TILEKIT_DETAIL_PTX(
      tma(Opcode::tma_load, 0, done.address, to, {&map, {at.col, at.row, at.inner, at.outer}}),
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".L2::cache_hint [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(to),
      "l"(&map), "r"(at.col), "r"(at.row), "r"(at.inner), "r"(at.outer), "r"(done.address),
      "l"(Streaming::policy()) : "memory");
}

/// A multicast: to the same address and barrier in each block that has its bit in `ranks`.
template <class T>
__device__ __forceinline__ void load_tile(unsigned to, const TensorMap<T>& map, Corner at,
                                          Barrier done, uint16_t ranks) {
  TILEKIT_DETAIL_PTX(tma(Opcode::tma_multicast, ranks, done.address, to,
                         {&map, {at.col, at.row, at.inner, at.outer}}),
                     "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     ".multicast::cluster [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(to),
                     "l"(&map), "r"(at.col), "r"(at.row), "r"(at.inner), "r"(at.outer),
                     "r"(done.address), "h"(ranks) : "memory");
}

/// The proxy fence, which lets TMA and wgmma see this thread's writes to shared memory.
__device__ __forceinline__ void publish_writes() {
  TILEKIT_DETAIL_PTX(execute(Opcode::fence_proxy_async),
                     "fence.proxy.async.shared::cta;" :: : "memory");
}

/// Starts a tile's copy from shared memory. Rows outside the view are dropped.
template <class T>
__device__ __forceinline__ void store_tile(const TensorMapMut<T>& map, Corner at, unsigned from) {
  TILEKIT_DETAIL_PTX(
      tma(Opcode::tma_store, 0, 0, from, {&map, {at.col, at.row, at.inner, at.outer}}),
      "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];" ::"l"(
          &map),
      "r"(at.col), "r"(at.row), "r"(at.inner), "r"(at.outer), "r"(from) : "memory");
}

/// Makes a commit group of this thread's stores since the last one.
__device__ __forceinline__ void end_store_group() {
  TILEKIT_DETAIL_PTX(execute(Opcode::tma_commit), "cp.async.bulk.commit_group;" :: : "memory");
}

/// Waits until all but this thread's last `Pending` groups have read their shared memory.
template <int Pending> __device__ __forceinline__ void await_store_groups() {
  TILEKIT_DETAIL_PTX(execute(Opcode::tma_wait, Pending),
                     "cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

}  // namespace tilekit::hopper
