// A thread's place in the grid, barriers and fences.
#pragma once

#include "../vector_types.hpp"
#include "atomics.hpp"
#include "qualifiers.hpp"
#include "wave_size.hpp"

// Each member is a property, so that only the axes that a kernel reads cost it a register.
#define TILEKIT_AXIS(axis, read)                                                 \
  static __device__ __forceinline__ unsigned get_##axis() { return read(axis); } \
  __declspec(property(get = get_##axis)) unsigned axis;
#define TILEKIT_COORDINATES(name, Type, read)                                                 \
  namespace tilekit::detail::hip {                                                            \
  struct Type {                                                                               \
    TILEKIT_AXIS(x, read)                                                                     \
    TILEKIT_AXIS(y, read)                                                                     \
    TILEKIT_AXIS(z, read)                                                                     \
    __device__ __forceinline__ operator uint3() const { return {get_x(), get_y(), get_z()}; } \
    __device__ __forceinline__ operator dim3() const { return {get_x(), get_y(), get_z()}; }  \
  };                                                                                          \
  }                                                                                           \
  static constexpr __device__ tilekit::detail::hip::Type name{};

#define TILEKIT_THREAD(axis) __builtin_amdgcn_workitem_id_##axis()
#define TILEKIT_BLOCK(axis) __builtin_amdgcn_workgroup_id_##axis()
#define TILEKIT_THREADS(axis) __builtin_amdgcn_workgroup_size_##axis()
// AMD counts a grid in threads.
#define TILEKIT_BLOCKS(axis) __builtin_amdgcn_grid_size_##axis() / TILEKIT_THREADS(axis)

TILEKIT_COORDINATES(threadIdx, ThreadIndex, TILEKIT_THREAD)
TILEKIT_COORDINATES(blockIdx, BlockIndex, TILEKIT_BLOCK)
TILEKIT_COORDINATES(blockDim, BlockExtent, TILEKIT_THREADS)
TILEKIT_COORDINATES(gridDim, GridExtent, TILEKIT_BLOCKS)

#undef TILEKIT_BLOCKS
#undef TILEKIT_THREADS
#undef TILEKIT_BLOCK
#undef TILEKIT_THREAD
#undef TILEKIT_COORDINATES
#undef TILEKIT_AXIS

inline constexpr int warpSize = tilekit::wave_size;

__device__ __forceinline__ void __threadfence_block() {
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
}
__device__ __forceinline__ void __threadfence() {
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent");
}
__device__ __forceinline__ void __threadfence_system() {
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
}

__device__ __forceinline__ void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__device__ __forceinline__ int __syncthreads_count(int predicate) {
  __shared__ int count;
  __syncthreads();  // The call before this one may still be reading.
  // Every thread clears it, since any one of them may have returned.
  __hip_atomic_store(&count, 0, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  __syncthreads();
  if (predicate) atomicAdd(&count, 1);
  __syncthreads();
  return count;
}
__device__ __forceinline__ int __syncthreads_or(int predicate) {
  return __syncthreads_count(predicate) != 0;
}
__device__ __forceinline__ int __syncthreads_and(int predicate) {
  return __syncthreads_count(!predicate) == 0;
}
