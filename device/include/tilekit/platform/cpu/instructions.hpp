// The PTX instructions that a checked image hands to the checker, which emulates them.
#pragma once

#include "abi.hpp"

namespace tilekit::detail::cpu {

/// Each names the fields of an `Instruction` that it reads.
enum class Opcode : uint32_t {
  cvta_to_shared,  // pointer; the result goes to address
  mapa,            // address; count: the rank; the result goes to address
  cp_async,  // pointer: to two, the target and the source; count: the bytes to read; barrier: to
             // write
  cp_async_commit,      //
  cp_async_wait,        // count: the groups that may stay in flight
  mbarrier_init,        // barrier; count: the arrivals of a phase
  fence_mbarrier_init,  //
  mbarrier_arrive,      // barrier; count: the bytes to expect
  mbarrier_wait,        // barrier; count: the parity
  st_async,             // address, barrier, pointer; count: the bytes
  fence_proxy_async,    //
  tma_load,             // address, barrier; pointer: a TmaBox
  tma_multicast,        // the same; count: a bit for each rank
  tma_store,            // address; pointer: a TmaBox
  tma_commit,           //
  tma_wait,             // count: the groups that may stay in flight
  bar_arrive,      // barrier: its number; count: its threads; address: how many this stands for
  bar_sync,        // the same
  cluster_arrive,  // count: whether it releases
  cluster_wait,    //
  setmaxnreg_dec,  // count
  setmaxnreg_inc,  // count
  wgmma_fence,     //
  wgmma,           // pointer: a WgmmaOperands
  wgmma_commit,    //
  wgmma_wait,      // count: the groups that may stay in flight
};

/// `address` and `barrier` are in the window of shared memory, with a block's rank from bit 24.
struct Instruction {
  Opcode opcode;
  uint32_t address, barrier, count;
  const void* pointer;
};

/// Coordinates start with the fastest axis.
struct TmaBox {
  const void* map;
  int32_t coordinates[4];
};

/// One thread's part in `wgmma.mma_async.m64nNk16`, or of `k8` with TF32.
struct WgmmaOperands {
  float* sums;
  /// Null if A is in shared memory.
  const uint32_t* a_registers;
  uint64_t a, b;
  /// `rows` is no operand: it counts the rows of A whose results the kernel will use.
  uint32_t rows, cols;
  bool is_bf16, adds, transposes_a, transposes_b, is_tf32;
};

}  // namespace tilekit::detail::cpu
