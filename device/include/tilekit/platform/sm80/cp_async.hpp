// cp.async: copies from global to shared memory that pass no register, where the target has them.
#pragma once

#include "../ptx.hpp"

// Every checked device emulates them, so that a missing wait shows at either wave width.
#if TILEKIT_DETAIL_PTX_ARCH >= 800 || defined(TILEKIT_DETAIL_CPU_CHECKED)
#define TILEKIT_CP_ASYNC(emulation, otherwise, ...) TILEKIT_DETAIL_PTX(emulation, __VA_ARGS__)
#else
#define TILEKIT_CP_ASYNC(emulation, otherwise, ...) otherwise
#endif

namespace tilekit {

namespace detail {
__device__ __forceinline__ void copy_front(void* to, const void* from, unsigned bytes) {
#pragma unroll 1
  for (unsigned i = 0; i < 16; ++i) {
    static_cast<char*>(to)[i] = i < bytes ? static_cast<const char*>(from)[i] : 0;
  }
}
}  // namespace detail

/// Starts a copy of 16 aligned bytes.
__device__ __forceinline__ void copy_async(uint4* shared, const void* global) {
  TILEKIT_CP_ASYNC(
      cp_async(shared, global), *shared = *static_cast<const uint4*>(global),
      "cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(unsigned(__cvta_generic_to_shared(shared))),
      "l"(global) : "memory");
}

/// Reads only the first `bytes`, which may be none, and fills the rest with zeros.
__device__ __forceinline__ void copy_async(uint4* shared, const void* global, unsigned bytes) {
  TILEKIT_CP_ASYNC(cp_async(shared, global, bytes), detail::copy_front(shared, global, bytes),
                   "cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(
                       unsigned(__cvta_generic_to_shared(shared))),
                   "l"(global), "r"(bytes) : "memory");
}

/// Waits for this thread's copies.
__device__ __forceinline__ void await_copies() {
  TILEKIT_CP_ASYNC((execute(Opcode::cp_async_commit), execute(Opcode::cp_async_wait, 0)), ,
                   "cp.async.wait_all;" :: : "memory");
}

/// Makes a commit group of this thread's copies since the last one.
__device__ __forceinline__ void end_copy_group() {
  TILEKIT_CP_ASYNC(execute(Opcode::cp_async_commit), , "cp.async.commit_group;" :: : "memory");
}

/// Waits for all but this thread's last `Pending` groups.
template <int Pending> __device__ __forceinline__ void await_copy_groups() {
  TILEKIT_CP_ASYNC(execute(Opcode::cp_async_wait, Pending), ,
                   "cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

}  // namespace tilekit

#undef TILEKIT_CP_ASYNC
