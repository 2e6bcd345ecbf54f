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

enum class WgmmaType : uint8_t { f16, bf16, tf32, e4m3, e5m2, s8 };

/// One thread's part in a `wgmma.mma_async.m64nN` over 32 bytes of k.
struct WgmmaOperands {
  /// With `s8`, they hold the bits of integers.
  float* sums;
  /// Null if A is in shared memory.
  const uint32_t* a_registers;
  uint64_t a, b;
  /// `rows` is no operand: it counts the rows of A whose results the kernel will use.
  uint32_t rows, cols;
  WgmmaType type;
  bool adds, transposes_a, transposes_b;
};

}  // namespace tilekit::detail::cpu
